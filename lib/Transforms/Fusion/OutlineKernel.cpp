//===- OutlineKernel.cpp - Turn a group into a function -------------------===//

#include "OutlineKernel.h"

#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "llvm/ADT/MapVector.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

namespace {
class Outliner {
public:
  Outliner(IndexContext &context, const KernelGroup &group, Location loc,
           StringRef name);
  OutlinedKernel run();

private:
  Value getArgument(Value tensor, ArrayRef<int64_t> shape);
  Value read(Body &body, IndexRange loops, Value tensor, IndexRange indices);
  SmallVector<unsigned> getStoredLoops(const KernelGroup::Member &member,
                                       size_t loopCount);
  void buildMember(const KernelGroup::Member &member);
  void passScalars();

  IndexContext &context;
  const KernelGroup &group;
  OutlinedKernel kernel;
  TensorBuilder builder;
  Block *block;
  /// The kernel's op for each member.
  DenseMap<Value, GenericOp> built;
};
} // namespace

Outliner::Outliner(IndexContext &context, const KernelGroup &group,
                   Location loc, StringRef name)
    : context(context), group(group),
      builder(loc, OpBuilder(loc.getContext()), context) {
  kernel.function =
      func::FuncOp::create(loc, name, builder.getFunctionType({}, {}));
  kernel.function.setPrivate();
  kernel.function->setAttr(plan::kKernelAttr, builder.getUnitAttr());
  block = kernel.function.addEntryBlock();
  builder.setInsertionPointToEnd(block);
}

Value Outliner::getArgument(Value tensor, ArrayRef<int64_t> shape) {
  auto type = RankedTensorType::get(shape, getElementTypeOrSelf(tensor));
  for (auto [input, argument] : llvm::zip(kernel.inputs, block->getArguments()))
    if (input == tensor && argument.getType() == type)
      return argument;
  kernel.inputs.push_back(tensor);
  return block->addArgument(type, tensor.getLoc());
}

Value Outliner::read(Body &body, IndexRange loops, Value tensor,
                     IndexRange indices) {
  auto readAt = [&](Value operand, ArrayRef<unsigned> positions) {
    return body.readOperand(
        operand, AffineMap::getMultiDimMapWithTargets(loops.size(), positions,
                                                      body.getContext()));
  };
  if (GenericOp member = built.lookup(tensor))
    return readAt(member.getResult(0), getResultLoops(member));

  // An `ins` operand is read at every point, so it cannot be conditional.
  IndexExpr offset = dot(indices, getStrides(context, tensor));
  auto dense = body.isConditional() ? std::nullopt : getDenseLoops(offset);
  if (!dense)
    return body.extract(getArgument(tensor, ShapedType::kDynamic), offset);
  SmallVector<unsigned> positions;
  SmallVector<int64_t> shape;
  for (const Atom *loop : llvm::reverse(*dense)) {
    positions.push_back(llvm::find(loops, IndexExpr(loop)) - loops.begin());
    shape.push_back(loop->lhs.getConstant().value_or(ShapedType::kDynamic));
  }
  return readAt(getArgument(tensor, shape), positions);
}

/// The loops that index a member's result, outermost in memory first.
SmallVector<unsigned>
Outliner::getStoredLoops(const KernelGroup::Member &member, size_t loopCount) {
  ArrayRef<const Atom *> loops = group.getLoops().take_front(loopCount);
  SmallVector<unsigned> positions;
  if (group.isStored(member)) {
    std::optional<KernelGroup::Loops> dense =
        getDenseLoops(member.write.offset);
    if (!dense)
      llvm::reportFatalInternalError("a kernel's result is not dense");
    for (const Atom *loop : llvm::reverse(*dense))
      positions.push_back(llvm::find(loops, loop) - loops.begin());
    return positions;
  }
  for (auto [position, loop] : llvm::enumerate(loops))
    if (!getCombiner(member.op) || !group.isReduced(loop))
      positions.push_back(position);
  return positions;
}

void Outliner::buildMember(const KernelGroup::Member &member) {
  Shape sizes;
  for (const Atom *loop : group.getLoops())
    if (!group.isReduced(loop) || group.spansReducedLoops(member))
      sizes.push_back(loop->lhs);

  auto element = [&](Body &body, IndexRange loops) {
    Substitution renaming;
    for (auto [loop, renamed] : llvm::zip(group.getLoops(), loops))
      renaming[loop] = renamed;
    Indices own = llvm::map_to_vector<4>(member.loops, [&](const IndexExpr &e) {
      return e.substitute(renaming);
    });
    return body.inlineElement(member.op, own, [&](Value tensor, IndexRange at) {
      // Tiles find their own way to the factors.
      if (isContraction(member.op))
        return body.extract(getArgument(tensor, ShapedType::kDynamic),
                            dot(at, getStrides(context, tensor)));
      return read(body, loops, tensor, at);
    });
  };
  Value result = member.write.tensor;
  builder.setLoc(result.getLoc());
  built[result] = builder.generic(sizes, getStoredLoops(member, sizes.size()),
                                  getCombiner(member.op),
                                  getElementTypeOrSelf(result), element);
  for (StringRef name : {kPanelAttr, kPairsAttr})
    if (Attribute value = member.op->getAttr(name))
      built[result]->setAttr(name, value);
  // Without its number, so that the kernels of equal chains are equal.
  if (group.getChain())
    built[result]->setAttr(kChainAttr, builder.getI64IntegerAttr(0));
}

void Outliner::passScalars() {
  // All kernels may use one size, so its list of uses is too long to search.
  llvm::MapVector<Value, SmallVector<OpOperand *>> captured;
  kernel.function.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (!kernel.function.getBody().isAncestor(use.get().getParentRegion()))
        captured[use.get()].push_back(&use);
  });
  builder.setInsertionPointToStart(block);
  for (auto &[scalar, uses] : captured) {
    bool isSigned = scalar.getType().isIndex() &&
                    !isKnownNonNegative(parseIndex(context, scalar));
    Value argument = block->addArgument(
        isSigned ? builder.getI64Type() : scalar.getType(), scalar.getLoc());
    if (isSigned)
      argument =
          arith::IndexCastOp::create(builder, scalar.getType(), argument);
    for (OpOperand *use : uses)
      use->set(argument);
    kernel.scalars.push_back(scalar);
  }
}

OutlinedKernel Outliner::run() {
  SmallVector<Value> results;
  for (const KernelGroup::Member &member : group.getMembers()) {
    buildMember(member);
    if (group.isStored(member)) {
      kernel.outputs.push_back(member.write.tensor);
      results.push_back(built[member.write.tensor].getResult(0));
    }
  }
  func::ReturnOp::create(builder, results);
  passScalars();
  kernel.function.setType(builder.getFunctionType(
      block->getArgumentTypes(), ValueRange(results).getTypes()));
  return kernel;
}

OutlinedKernel aten_aot::outlineKernel(IndexContext &context,
                                       const KernelGroup &group, Location loc,
                                       StringRef name) {
  return Outliner(context, group, loc, name).run();
}
