//===- Repeats.cpp - Tensors that repeat their slices ---------------------===//

#include "Repeats.h"

#include "Copies.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"

using namespace aten_aot;
using namespace mlir;

IndexExpr aten_aot::countRepeats(IndexContext &context, IndexRange indices,
                                 const IndexExpr &loop) {
  if (!loop.getAtom())
    return 1;
  const IndexExpr &size = loop.getAtom()->lhs;
  if (!variesAlong(indices, loop))
    return size;

  int64_t most = 1;
  auto consider = [&](const Atom *atom) {
    int64_t count = atom->rhs.getConstant().value_or(0);
    if (atom->kind != Atom::FloorDiv || count <= most ||
        !variesAlong(atom->lhs, loop))
      return;
    std::optional<IndexExpr> groups = exactDiv(size, count);
    if (!groups)
      return;
    IndexExpr member = context.createLoop(count);
    IndexExpr split = context.createLoop(*groups) * count + member;
    if (llvm::none_of(indices, [&](const IndexExpr &index) {
          return variesAlong(index.substitute({{loop.getAtom(), split}}),
                             member);
        }))
      most = count;
  };
  for (const IndexExpr &index : indices)
    index.walk(consider);
  return most;
}

Source::Source(IndexContext &context, Value tensor)
    : context(context), loops(context.createLoops(getShape(context, tensor))),
      read(lookThroughCopies(context, {tensor, loops})) {}

Read Source::find(IndexRange at) const {
  Substitution point = pairLoops(loops, at);
  Read found = read;
  for (IndexExpr &index : found.indices)
    index = index.substitute(point);
  return found;
}

Value Source::view(TensorBuilder &builder, IndexRange shape,
                   Locator locate) const {
  return builder.view(read.tensor, shape,
                      [&](IndexRange at) { return find(locate(at)).indices; });
}

bool aten_aot::isLibraryCall(aten::CallOp call, StringRef callee) {
  return call->hasAttr(aten::kLibraryAttr) && call.getCallee() == callee &&
         !call.getEffectful() && call->getNumResults() == 1;
}

OpOperand *aten_aot::findOperand(aten::CallOp call, StringRef name) {
  auto operand = call.getArguments().getAs<aten::OperandAttr>(name);
  return operand ? &call->getOpOperand(operand.getIndex()) : nullptr;
}

Value aten_aot::getSizedResult(IndexContext &context, aten::CallOp call) {
  Value result = call->getResult(0);
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type)
    return {};
  if (!type.hasStaticShape()) {
    if (!result.hasOneUse() || !isa<aten::BindSizesOp>(*result.user_begin()))
      return {};
    result = result.user_begin()->getResult(0);
  }
  // A generic's size is static exactly if it is a constant.
  for (auto [size, declared] :
       llvm::zip_equal(getShape(context, result), type.getShape()))
    if (size == 0 ||
        size.getConstant().value_or(ShapedType::kDynamic) != declared)
      return {};
  return result;
}

void aten_aot::rearrangeResult(IndexContext &context, aten::CallOp call,
                               IndexRange shape, ArrayRef<int64_t> order,
                               Locator locate) {
  OpResult result = call->getResult(0);
  Value old = getSizedResult(context, call);
  Shape oldShape = getShape(context, old);
  SmallVector<int64_t> oldOrder = aten::getResultDimOrder(result);
  auto uses = llvm::to_vector(llvm::make_pointer_range(old.getUses()));

  TensorBuilder builder(call, context);
  builder.setInsertionPointAfterValue(old);
  auto [sizes, dynamicSizes] =
      decomposeMixedValues(buildMixedIndices(builder, call.getLoc(), shape));
  Type dtype = getElementTypeOrSelf(result);
  result.setType(RankedTensorType::get(sizes, dtype));
  call.setDimOrdersAttr(builder.getArrayAttr(builder.getI64ArrayAttr(order)));
  Value sized = result;
  if (!dynamicSizes.empty())
    sized = aten::BindSizesOp::create(builder, result, dynamicSizes);

  // An eager call or the caller must still see eager's strides.
  Indices loops = context.createLoops(oldShape);
  Value restored;
  if (dot(locate(loops), getDenseStrides(shape, order)) ==
      dot(loops, getDenseStrides(oldShape, oldOrder))) {
    restored = builder.view(sized, oldShape, locate);
  } else {
    restored = builder.map(oldShape, dtype, [&](Body &body, IndexRange at) {
      return body.read(sized, locate(at));
    });
    setDimOrder(restored, oldOrder);
  }
  for (OpOperand *use : uses)
    use->set(restored);
  if (old != result)
    old.getDefiningOp()->erase();
}
