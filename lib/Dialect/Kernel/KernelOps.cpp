//===- KernelOps.cpp - Sums of products -----------------------------------===//

#include "aten-aot/Dialect/Kernel/KernelOps.h"

#include "aten-aot/Dialect/Kernel/Attention.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

#define GET_OP_CLASSES
#include "aten-aot/Dialect/Kernel/KernelOps.cpp.inc"

void KernelDialect::addContractionOps() {
  addOperations<
#define GET_OP_LIST
#include "aten-aot/Dialect/Kernel/KernelOps.cpp.inc"
      >();
}

ArrayRef<int64_t> ComputeOp::getStaticSizes() const {
  return getAttention() ? getAttention().getStaticSizes()
                        : getContraction().getStaticSizes();
}

SmallVector<OpFoldResult> ComputeOp::getMixedSizes() const {
  return getAttention() ? getAttention().getMixedSizes()
                        : getContraction().getMixedSizes();
}

ArrayRef<int64_t> ComputeOp::getResultLoops() const {
  return getAttention() ? getAttention().getResultLoops()
                        : getContraction().getResultLoops();
}

template <typename Op>
static LogicalResult verifyShape(Op op) {
  ArrayRef<int64_t> sizes = op.getStaticSizes();
  if (failed(verifyListOfOperandsOrIntegers(op, "size", sizes.size(), sizes,
                                            op.getSizes())))
    return failure();
  auto isOne = [](int64_t size) { return size == 1; };
  if (sizes.size() <= kFirstReduced ||
      llvm::all_of(sizes.drop_front(kFirstReduced), isOne) ||
      llvm::any_of(sizes, [](int64_t size) {
        return size <= 0 && ShapedType::isStatic(size);
      }))
    return op.emitOpError("expected positive sizes of a batch, a row, a column "
                          "and then more than one term");

  SmallVector<int64_t> shape, others(sizes.take_front(kFirstReduced));
  llvm::SmallDenseSet<int64_t> seen;
  for (int64_t loop : op.getResultLoops()) {
    if (loop < 0 || loop >= kFirstReduced || !seen.insert(loop).second)
      return op.emitOpError("expected result_loops to be some of 0, 1 and 2");
    shape.push_back(std::exchange(others[loop], 1));
  }
  if (!llvm::all_of(others, isOne) ||
      op.getType().getShape() != ArrayRef(shape))
    return op.emitOpError("expected a result with the sizes of the parallel "
                          "loops, got ")
           << op.getType();
  return success();
}

/// `number` is null, or the type of an argument after the loops.
static LogicalResult verifyBlock(Operation *op, Region &region, StringRef name,
                                 size_t loops, Type number = nullptr) {
  SmallVector<Type> types(loops, IndexType::get(op->getContext()));
  if (number)
    types.push_back(number);
  if (!llvm::equal(region.getArgumentTypes(), types))
    return op->emitOpError("expected the ")
           << name << " to take " << loops << " indices"
           << (number ? " and a sum" : "");
  if (!isa<YieldOp>(region.front().back()))
    return op->emitOpError("expected the ")
           << name << " to end in kernel.yield";
  return success();
}

static LogicalResult verifyRegion(ContractOp op, Region &region, StringRef name,
                                  size_t loops) {
  if (failed(verifyBlock(op, region, name, loops)))
    return failure();
  YieldOp yield = getYield(region);
  if (yield.getPresent() && &region != &op.getLhs())
    return yield.emitOpError("expected a condition only in the lhs");
  for (Operation &nested : region.front())
    if (!isMemoryEffectFree(&nested))
      return nested.emitError("expected no effect in a contraction, got ")
             << nested.getName();

  Type held = yield.getValue().getType(), type = getFactorType(region);
  if (type != held && (!held.isInteger() || type.getIntOrFloatBitWidth() >
                                                held.getIntOrFloatBitWidth()))
    return yield.emitOpError(
        "expected a range only for an integer that holds it");
  if (&region == &op.getMask())
    return held.isInteger(1)
               ? success()
               : yield.emitOpError("expected the mask to be an i1");
  if (&region == &op.getScale())
    return type.isF32() && op.getSumType().isF32()
               ? success()
               : yield.emitOpError("expected the scale and the sums to be f32");
  if (!holdsExactly(op.getSumType(), type) ||
      type.getIntOrFloatBitWidth() < (type.isInteger() ? 2 : 16))
    return yield.emitOpError("expected a factor that widens to ")
           << op.getSumType() << ", got " << type;
  return success();
}

LogicalResult ContractOp::verifyRegions() {
  size_t loops = getStaticSizes().size();
  if (failed(verifyShape(*this)) ||
      failed(verifyRegion(*this, getLhs(), "lhs", loops)) ||
      failed(verifyRegion(*this, getRhs(), "rhs", loops)) ||
      (!getMask().empty() &&
       failed(verifyRegion(*this, getMask(), "mask", kColumn))))
    return failure();
  if (!getScale().empty())
    return verifyRegion(*this, getScale(), "scale", loops);
  if (getProductType(*this) != getSumType())
    return emitOpError("expected sums in i32 of two integers, or a scale");
  return success();
}

static LogicalResult verifyRegion(AttentionOp op, Region &region,
                                  StringRef name) {
  bool takesSum = &region == &op.getScore() || &region == &op.getSlope();
  if (failed(verifyBlock(op, region, name, kAttentionLoops,
                         takesSum ? op.getSumType() : nullptr)))
    return failure();
  YieldOp yield = getYield(region);
  Type type = yield.getValue().getType();
  if (yield.getPresent() || yield.getRange())
    return yield.emitOpError("expected no condition or range in an attention");
  if (&region == &op.getVisible())
    return type.isInteger(1)
               ? success()
               : yield.emitOpError("expected visible to be an i1");
  if (type == op.getSumType() ||
      (!takesSum && !type.isInteger() && type.getIntOrFloatBitWidth() >= 16 &&
       holdsExactly(op.getSumType(), type)))
    return success();
  return yield.emitOpError("expected the ")
         << name << (takesSum ? " to be " : " to widen to ") << op.getSumType()
         << ", got " << type;
}

LogicalResult AttentionOp::verifyRegions() {
  if (getStaticSizes().size() != kAttentionLoops)
    return emitOpError("expected the sizes of a batch, a row, a column, the "
                       "queries, the keys and a depth");
  if (failed(verifyShape(*this)))
    return failure();
  constexpr std::array<StringLiteral, 7> kNames = {
      "query", "key", "value", "score", "visible", "gradient", "slope"};
  for (auto [region, name] : llvm::zip_equal((*this)->getRegions(), kNames))
    if (!region.empty() && failed(verifyRegion(*this, region, name)))
      return failure();
  if (getGradient().empty() != getSlope().empty() ||
      (isBackward() && !getParts()))
    return emitOpError("expected a gradient, a slope and parts together");
  IndexContext context;
  return Attention::describe(context, *this).verifySizes(*this);
}

bool aten_aot::holdsExactly(Type wide, Type narrow) {
  if (auto real = dyn_cast<FloatType>(narrow))
    return isa<FloatType>(wide) &&
           APFloat::isRepresentableBy(
               real.getFloatSemantics(),
               cast<FloatType>(wide).getFloatSemantics());
  auto countDigits = [](Type type) {
    if (auto real = dyn_cast<FloatType>(type))
      return real.getFPMantissaWidth();
    return type.getIntOrFloatBitWidth() - (type.isUnsignedInteger() ? 0 : 1);
  };
  return countDigits(narrow) <= countDigits(wide) &&
         (narrow.isUnsignedInteger() || !wide.isUnsignedInteger());
}
