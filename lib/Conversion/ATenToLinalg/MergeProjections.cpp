//===- MergeProjections.cpp - One matmul for those that share an input ----===//

#include "Calls.h"
#include "Fallbacks.h"
#include "Libraries.h"
#include "Rules/Rule.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

using namespace mlir;
using namespace aten_aot::lowering;

namespace aten_aot {

#define GEN_PASS_DEF_MERGEATENPROJECTIONSPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

/// Fused attention kernels need rows that begin at multiples of this.
static constexpr int64_t kAlignmentBytes = 16;

static constexpr StringLiteral kFastPath = "merged projections";

namespace {
/// A product of an input and a constant weight, with or without a bias.
struct Projection {
  Operation *op;
  Value input, weight, bias;

  RankedTensorType getType() const {
    return cast<RankedTensorType>(op->getResult(0).getType());
  }
  int64_t getWidth() const { return getType().getShape().back(); }
};

using Group = SmallVector<Projection, 3>;
} // namespace

static std::optional<Projection> match(Operation *op) {
  if (!isa<aten::Operator>(op))
    return std::nullopt;
  aten::Invocation call(op);
  auto take = [&](StringRef input, StringRef weight, StringRef bias) {
    return Projection{op, call[input].getValue(), call[weight].getValue(),
                      call[bias] ? call[bias].getValue() : Value()};
  };
  if (call.getName() == "linear" && call["weight"].getRank() == 2)
    return take("input", "weight", "bias");
  if (call.getName() == "mm")
    return take("self", "mat2", "bias");
  if (call.getName() == "addmm" && call["alpha"].getNumber() == 1 &&
      call["beta"].getNumber() == 1)
    return take("mat1", "mat2", "self");
  return std::nullopt;
}

/// Moves a constant, and what it is a view of, to the builder's place.
static void moveUp(OpBuilder &builder, Value constant) {
  Operation *op = constant.getDefiningOp();
  for (Value source : op->getOperands())
    moveUp(builder, source);
  op->moveBefore(builder.getBlock(), builder.getInsertionPoint());
}

static Value concatenate(OpBuilder &builder, ArrayRef<Projection> group,
                         Value Projection::*member, int64_t dim) {
  SmallVector<Value> pieces;
  SmallVector<Attribute> items;
  auto type = cast<RankedTensorType>((group.front().*member).getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[dim] = 0;
  for (const Projection &projection : group) {
    moveUp(builder, projection.*member);
    items.push_back(builder.getAttr<aten::OperandAttr>(pieces.size()));
    pieces.push_back(projection.*member);
    shape[dim] += projection.getWidth();
  }
  return buildOperator(
      builder, group.front().op->getLoc(), "aten.cat", pieces,
      type.clone(shape),
      {builder.getNamedAttr("tensors", builder.getArrayAttr(items)),
       builder.getNamedAttr("dim", builder.getI64IntegerAttr(dim))});
}

static Value buildProduct(OpBuilder &builder, ArrayRef<Projection> group) {
  const Projection &first = group.front();
  int64_t dim = aten::Invocation(first.op).getName() == "linear" ? 0 : 1;
  Value weight = concatenate(builder, group, &Projection::weight, dim);
  Value bias =
      first.bias ? concatenate(builder, group, &Projection::bias, 0) : Value();
  Operation *product = builder.clone(*first.op);
  product->setLoc(builder.getFusedLoc(llvm::map_to_vector(
      group, [](const Projection &each) { return each.op->getLoc(); })));
  product->replaceUsesOfWith(first.weight, weight);
  if (bias)
    product->replaceUsesOfWith(first.bias, bias);
  SmallVector<int64_t> shape(first.getType().getShape());
  shape.back() = cast<RankedTensorType>(weight.getType()).getDimSize(dim);
  product->getResult(0).setType(first.getType().clone(shape));
  return product->getResult(0);
}

static void merge(ArrayRef<Projection> group) {
  Operation *first = group.front().op;
  OpBuilder builder(first);
  Value whole = buildProduct(builder, group);
  // The dynamic sizes are those of any one product.
  auto bind = dyn_cast<aten::BindSizesOp>(*first->user_begin());
  if (bind && first->hasOneUse() && bind->isBeforeInBlock(group[1].op)) {
    builder.setInsertionPoint(bind);
    whole = aten::BindSizesOp::create(builder, bind.getLoc(), whole,
                                      bind.getSizes());
  }

  auto integer = [&](StringRef name, int64_t value) {
    return builder.getNamedAttr(name, builder.getI64IntegerAttr(value));
  };
  int64_t start = 0;
  for (const Projection &projection : group) {
    int64_t end = start + projection.getWidth();
    Value slice =
        buildOperator(builder, projection.op->getLoc(), "aten.slice", whole,
                      projection.getType(),
                      {nameOperand(builder, "self", 0), integer("dim", -1),
                       integer("start", start), integer("end", end)});
    projection.op->getResult(0).replaceAllUsesWith(slice);
    start = end;
  }
  for (const Projection &projection : group)
    projection.op->erase();
}

/// The globals that the group's weights and biases are views of.
static SmallVector<StringRef> getGlobals(ArrayRef<Projection> group) {
  SmallVector<StringRef> globals;
  for (const Projection &projection : group) {
    for (Value constant : {projection.weight, projection.bias}) {
      if (!constant)
        continue;
      while (!constant.getDefiningOp<aten::LoadOp>())
        constant = constant.getDefiningOp()->getOperand(0);
      globals.push_back(constant.getDefiningOp<aten::LoadOp>().getGlobal());
    }
  }
  return globals;
}

namespace {
struct MergeATenProjectionsPass
    : impl::MergeATenProjectionsPassBase<MergeATenProjectionsPass> {
  using Base::Base;

  void runOnOperation() override;

private:
  bool isLibraryCall(Operation *op) const;
  bool isCompiled(Operation *op) const;
  bool isOwnConstant(Value tensor) const;
  bool isReadInPlace(Value tensor, bool hasNoEpilogue) const;
  aten::Objection findObjection(const Projection &projection) const;
  SmallVector<Group> findGroups(func::FuncOp function) const;

  /// The number of loads of each global that never changes.
  llvm::StringMap<unsigned> loadCounts;
};
} // namespace

bool MergeATenProjectionsPass::isLibraryCall(Operation *op) const {
  return Target::of(op).getCUDA() && belongsToLibrary(op) &&
         chooseLibrary(op, libraries).usesLibrary;
}

bool MergeATenProjectionsPass::isCompiled(Operation *op) const {
  if (!isa<aten::Operator>(op))
    return false;
  if (isLibraryCall(op))
    return !isForced(op, forceFallback) && !aten::Invocation(op).findOddity();
  return !findFallbackReason(op, forceFallback);
}

/// A weight that something else reads too would be in memory twice.
bool MergeATenProjectionsPass::isOwnConstant(Value tensor) const {
  Operation *op = tensor.getDefiningOp();
  if (!op || !tensor.hasOneUse() ||
      !cast<RankedTensorType>(tensor.getType()).hasStaticShape())
    return false;
  if (auto load = dyn_cast<aten::LoadOp>(op))
    return loadCounts.contains(load.getGlobal());
  return isCompiled(op) && getRule(aten::Invocation(op)).isView &&
         op->getNumOperands() == 1 && op->getNumResults() == 1 &&
         isOwnConstant(op->getOperand(0));
}

/// Whether each reader takes a slice as readily as a whole tensor. One that
/// follows the product directly is better off as its epilogue, which a library
/// call does not have, nor a result that is transposed first.
bool MergeATenProjectionsPass::isReadInPlace(Value tensor,
                                             bool hasNoEpilogue) const {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    if (isa<aten::SymSizeOp>(user))
      return true;
    bool transposes = false;
    if (!isa<aten::BindSizesOp>(user)) {
      if (!isCompiled(user))
        return false;
      aten::Invocation reader(user);
      if (!getRule(reader).isView)
        return hasNoEpilogue || getRule(reader).isContraction;
      transposes = llvm::is_contained<ArrayRef<StringRef>>(
          {"t", "transpose", "permute"}, reader.getName());
    }
    return llvm::all_of(user->getResults(), [&](Value view) {
      return isReadInPlace(view, hasNoEpilogue || transposes);
    });
  });
}

aten::Objection
MergeATenProjectionsPass::findObjection(const Projection &projection) const {
  // Merging adds these two, and must not add a fallback.
  if (llvm::any_of(forceFallback, [](StringRef name) {
        return name.starts_with("aten.cat") || name.starts_with("aten.slice");
      }))
    return "aten.cat or aten.slice is listed in force-fallback";
  if (!isCompiled(projection.op))
    return "it runs in eager";
  if (!isOwnConstant(projection.weight))
    return "its weight is not a constant that only it reads";
  Type dtype = projection.getType().getElementType();
  int64_t width = projection.getWidth();
  int64_t bytes = width * dtype.getIntOrFloatBitWidth() / 8;
  if (bytes <= 0 || bytes % kAlignmentBytes != 0)
    return "the rows of its result are not a multiple of " +
           std::to_string(kAlignmentBytes) + " bytes";
  if (getElementTypeOrSelf(projection.weight) != dtype)
    return "its weight has another dtype than its result";
  if (Value bias = projection.bias;
      bias && (bias.getType() != RankedTensorType::get(width, dtype) ||
               !isOwnConstant(bias)))
    return "its bias is not a constant vector that only it reads";
  if (!isReadInPlace(projection.op->getResult(0), isLibraryCall(projection.op)))
    return "a reader of its result needs a whole tensor, or can be its "
           "epilogue";
  return std::nullopt;
}

/// Returns the groups that can be merged, and says why others that share an
/// input stay apart.
SmallVector<Group>
MergeATenProjectionsPass::findGroups(func::FuncOp function) const {
  llvm::MapVector<Value, Group> byInput;
  for (Operation &op : function.getOps())
    if (std::optional<Projection> found = match(&op))
      byInput[found->input].push_back(*found);

  SmallVector<Group> groups;
  for (const Group &siblings : llvm::make_second_range(byInput)) {
    if (siblings.size() < 2)
      continue;
    llvm::MapVector<std::pair<OperationName, unsigned>, Group> byForm;
    for (const Projection &projection : siblings) {
      Operation *op = projection.op;
      if (aten::Objection objection = findObjection(projection))
        declined(op, kFastPath) << *objection;
      else
        byForm[{op->getName(), op->getNumOperands()}].push_back(projection);
    }
    for (const Group &group : llvm::make_second_range(byForm)) {
      if (group.size() > 1)
        groups.push_back(group);
      else
        declined(group.front().op, kFastPath)
            << (byForm.size() > 1
                    ? "the others differ in their operator or in having a bias"
                    : "no other projection of its input qualifies");
    }
  }
  return groups;
}

void MergeATenProjectionsPass::runOnOperation() {
  loadCounts.clear();
  auto functions = getOperation().getOps<func::FuncOp>();
  SymbolTable symbols(getOperation());
  for (func::FuncOp function : functions) {
    for (Block &block : function.getBody())
      eraseDeadOperators(block);
    for (aten::LoadOp load : function.getOps<aten::LoadOp>())
      if (!symbols.lookup<aten::GlobalOp>(load.getGlobal()).getIsMutable())
        ++loadCounts[load.getGlobal()];
  }

  SmallVector<Group> candidates;
  std::map<SmallVector<StringRef>, unsigned> occurrences;
  for (func::FuncOp function : functions)
    llvm::append_range(candidates, findGroups(function));
  for (const Group &group : candidates)
    ++occurrences[getGlobals(group)];

  // Entry points share the joined weight, if all that load it join it alike.
  for (ArrayRef<Projection> group : candidates) {
    SmallVector<StringRef> globals = getGlobals(group);
    if (llvm::any_of(globals, [&](StringRef global) {
          return loadCounts.lookup(global) != occurrences[globals];
        })) {
      for (const Projection &projection : group)
        declined(projection.op, kFastPath)
            << "the weights are also read apart, as by another entry point";
      continue;
    }
    merge(group);
  }
}

} // namespace aten_aot
