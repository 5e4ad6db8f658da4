//===- OutlineKernel.cpp - Turn a group into a function -------------------===//

#include "OutlineKernel.h"

#include "aten-aot/Dialect/Kernel/Attention.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;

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
  /// The values of a member's own loops, from those of the group.
  Indices getOwnLoops(const KernelGroup::Member &member, IndexRange loops);
  ComputeOp buildGeneric(const KernelGroup::Member &member);
  ComputeOp buildContraction(const KernelGroup::Member &member);
  ComputeOp buildAttention(const KernelGroup::Member &member);
  void buildMember(const KernelGroup::Member &member);
  void passScalars();

  IndexContext &context;
  const KernelGroup &group;
  OutlinedKernel kernel;
  TensorBuilder builder;
  Block *block;
  /// The kernel's op for each member.
  DenseMap<Value, ComputeOp> built;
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
  if (ComputeOp member = built.lookup(tensor))
    return readAt(member.getResult(), getKernelResultLoops(member));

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

Indices Outliner::getOwnLoops(const KernelGroup::Member &member,
                              IndexRange loops) {
  Substitution renaming;
  for (auto [loop, renamed] : llvm::zip(group.getLoops(), loops))
    renaming[loop] = renamed;
  return llvm::map_to_vector<4>(member.loops, [&](const IndexExpr &value) {
    return value.substitute(renaming);
  });
}

ComputeOp Outliner::buildGeneric(const KernelGroup::Member &member) {
  Shape sizes;
  for (const Atom *loop : group.getLoops())
    if (!group.isReduced(loop) || group.spansReducedLoops(member))
      sizes.push_back(loop->lhs);
  auto element = [&](Body &body, IndexRange loops) {
    return body.inlineElement(member.op, getOwnLoops(member, loops),
                              [&](Value tensor, IndexRange at) {
                                return read(body, loops, tensor, at);
                              });
  };
  return builder.generic(sizes, getStoredLoops(member, sizes.size()),
                         getCombiner(member.op),
                         getElementTypeOrSelf(member.write.tensor), element);
}

/// It keeps a batch, a row and a column, even where the group has no such loop.
ComputeOp Outliner::buildContraction(const KernelGroup::Member &member) {
  Shape sizes;
  // For each of the group's loops, its number in the new op.
  SmallVector<unsigned> numbers;
  auto add = [&](const Atom *loop) {
    if (loop)
      numbers.push_back(sizes.size());
    sizes.push_back(loop ? loop->lhs : 1);
  };
  for (const IndexExpr &loop :
       IndexRange(member.loops).take_front(kFirstReduced))
    add(loop.getAtom());
  llvm::for_each(group.getLoops().drop_front(numbers.size()), add);

  auto getOldLoops = [&](IndexRange loops) {
    return getOwnLoops(member,
                       llvm::map_to_vector<4>(numbers, [&](unsigned number) {
                         return loops[number];
                       }));
  };
  ContractionChange change{sizes, getOldLoops,
                           getStoredLoops(member, numbers.size())};
  for (unsigned &loop : change.resultLoops)
    loop = numbers[loop];
  return copyContraction(
      builder, member.op.getContraction(), change,
      [&](Body &body, Region &, IndexRange, const Read &read) {
        return body.extract(getArgument(read.tensor, ShapedType::kDynamic),
                            getOffset(context, read));
      });
}

ComputeOp Outliner::buildAttention(const KernelGroup::Member &member) {
  auto parallel = llvm::to_vector(llvm::seq<unsigned>(kFirstReduced));
  llvm::erase_if(parallel,
                 [&](unsigned loop) { return member.loops[loop] == 0; });
  SmallVector<unsigned> resultLoops = getStoredLoops(member, parallel.size());
  for (unsigned &loop : resultLoops)
    loop = parallel[loop];
  auto read = [&](Body &body, Region &, const Read &read) {
    return body.extract(getArgument(read.tensor, ShapedType::kDynamic),
                        getOffset(context, read));
  };
  return Attention::describe(context, member.op.getAttention(), read)
      .build(builder, resultLoops);
}

void Outliner::buildMember(const KernelGroup::Member &member) {
  Value result = member.write.tensor;
  builder.setLoc(result.getLoc());
  ComputeOp stage = member.op.getGeneric()     ? buildGeneric(member)
                    : member.op.getAttention() ? buildAttention(member)
                                               : buildContraction(member);
  built[result] = stage;
  if (member.op->hasAttr(kStreamedAttr))
    stage->setAttr(kStreamedAttr, builder.getUnitAttr());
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
      results.push_back(built[member.write.tensor].getResult());
    }
  }
  func::ReturnOp::create(builder, results);
  passScalars();
  kernel.function.setType(builder.getFunctionType(
      block->getArgumentTypes(), ValueRange(results).getTypes()));
  for (auto [number, scalar] : llvm::enumerate(kernel.scalars))
    if (scalar.getType().isIndex())
      kernel.function.setArgAttr(
          kernel.inputs.size() + number, kEstimateAttr,
          builder.getI64IntegerAttr(std::llround(std::clamp(
              parseIndex(context, scalar).estimate(), 1.0, 0x1p62))));
  return kernel;
}

OutlinedKernel aten_aot::outlineKernel(IndexContext &context,
                                       const KernelGroup &group, Location loc,
                                       StringRef name) {
  return Outliner(context, group, loc, name).run();
}
