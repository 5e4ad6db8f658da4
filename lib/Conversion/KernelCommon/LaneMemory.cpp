//===- LaneMemory.cpp - Loads and stores, by lanes ------------------------===//

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace aten_aot;
using namespace mlir;

Type LaneBuilder::getMemoryType(Type elementType) {
  return elementType.isInteger(1) ? getI8Type() : getRegisterType(elementType);
}

Value LaneBuilder::getAddress(const Buffer &buffer, const IndexExpr &offset) {
  // The constant is added last, so that neighbouring accesses share one base.
  IndexExpr displacement;
  if (!offset.getTerms().empty() && offset.getTerms().back().factors.empty())
    displacement = IndexExpr(offset.getTerms().back());
  Value address = buffer.pointer;
  for (const IndexExpr &part : {offset - displacement, displacement})
    if (part != 0)
      address = LLVM::GEPOp::create(*this, address.getType(),
                                    getMemoryType(buffer.elementType), address,
                                    ValueRange{index(part)});
  return address;
}

Value LaneBuilder::getLaneAddresses(const Buffer &buffer,
                                    const IndexExpr &offset,
                                    const Lanes &lanes) {
  auto [shared, rest] = splitByLane(offset, lanes);
  Value base = getAddress(buffer, shared);
  return LLVM::GEPOp::create(*this,
                             VectorType::get(lanes.getWidth(), base.getType()),
                             getMemoryType(buffer.elementType), base,
                             ValueRange{buildLaneIndex(rest, lanes)});
}

unsigned LaneBuilder::getAlignment(const Buffer &buffer,
                                   const IndexExpr &offset) {
  int64_t bytes = getElementBytes(buffer.elementType);
  int64_t alignment = std::max<int64_t>(buffer.alignment, bytes);
  for (const IndexExpr::Term &term : offset.getTerms()) {
    int64_t known = std::gcd(alignment, term.coefficient % alignment * bytes);
    for (const Multiple &multiple : multiples)
      if (exactDiv(IndexExpr(term), multiple.size))
        known = std::max(known, std::gcd(alignment, multiple.factor * bytes));
    alignment = known;
  }
  return alignment;
}

Value LaneBuilder::loadAdjacent(const Buffer &buffer, const IndexExpr &offset,
                                int64_t count, Value mask) {
  Type type = getMemoryType(buffer.elementType);
  if (count > 1)
    type = VectorType::get(count, type);
  Value address = getAddress(buffer, offset);
  unsigned alignment = getAlignment(buffer, offset);
  if (mask)
    return LLVM::MaskedLoadOp::create(*this, type, address, mask,
                                      constant(type, 0), alignment);
  return LLVM::LoadOp::create(*this, type, address, alignment,
                              /*isVolatile=*/false, /*isNonTemporal=*/false,
                              buffer.invariant);
}

/// Reads the range that the lanes lie in, if it is short. Otherwise gives null.
Value LaneBuilder::loadShuffled(const Buffer &buffer, const IndexExpr &base,
                                ArrayRef<int64_t> pattern, Value mask) {
  auto width = static_cast<int64_t>(pattern.size());
  auto [lowest, highest] = std::ranges::minmax(pattern);
  int64_t span = highest - lowest + 1;
  if (span > std::max<int64_t>(maxShuffleSpan, 1) * width || span == 1)
    return {};
  auto count = static_cast<int64_t>(llvm::PowerOf2Ceil(span));
  auto positions = llvm::map_to_vector(
      pattern, [lowest](int64_t offset) { return offset - lowest; });

  Value loadMask;
  if (mask) {
    // Each element is read if its lane is active, so it can have only one.
    SmallVector<int64_t> laneOf(count, width);
    for (auto [lane, position] : llvm::enumerate(positions))
      if (std::exchange(laneOf[position], lane) != width)
        return {};
    loadMask = vector::ShuffleOp::create(*this, mask,
                                         constant(mask.getType(), 0), laneOf);
  } else if (count != span) {
    SmallVector<bool> inRange(count, false);
    std::fill_n(inRange.begin(), span, true);
    loadMask = arith::ConstantOp::create(*this, getBoolVectorAttr(inRange));
  }
  if (loadMask && maxShuffleSpan == 0)
    return {};
  Value range = loadAdjacent(buffer, base + lowest, count, loadMask);
  return vector::ShuffleOp::create(*this, range, range, positions);
}

Value LaneBuilder::loadRaw(const Buffer &buffer, const IndexExpr &offset,
                           const Lanes &lanes) {
  auto [shared, rest] = splitByLane(offset, lanes);
  if (rest == 0)
    return loadAdjacent(buffer, offset, 1, {});
  int64_t width = lanes.getWidth();
  if (rest == lanes.getIndex())
    return loadAdjacent(buffer, shared, width, lanes.mask);
  if (auto pattern = getPattern(rest, lanes))
    if (Value shuffled = loadShuffled(buffer, shared, *pattern, lanes.mask))
      return shuffled;

  auto type = VectorType::get(width, getMemoryType(buffer.elementType));
  Value mask = lanes.mask ? lanes.mask : constant(type.clone(getI1Type()), 1);
  Value addresses = getLaneAddresses(buffer, offset, lanes);
  return LLVM::masked_gather::create(*this, type, addresses, mask,
                                     constant(type, 0),
                                     getElementBytes(buffer.elementType));
}

Value LaneBuilder::load(const Buffer &buffer, const IndexExpr &offset,
                        const Lanes &lanes) {
  Value value = loadRaw(buffer, offset, lanes);
  if (!buffer.elementType.isInteger(1))
    return value;
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, value,
                               constant(value.getType(), 0));
}

void LaneBuilder::store(Value value, const Buffer &buffer,
                        const IndexExpr &offset, const Lanes &lanes) {
  if (buffer.elementType.isInteger(1))
    value =
        arith::ExtUIOp::create(*this, withLanesOf(getI8Type(), value), value);
  value = spread(value, lanes.getWidth());
  auto [shared, rest] = splitByLane(offset, lanes);
  if (rest != lanes.getIndex()) {
    Value mask =
        lanes.mask ? lanes.mask : constant(withLanesOf(getI1Type(), value), 1);
    LLVM::masked_scatter::create(*this, value,
                                 getLaneAddresses(buffer, offset, lanes), mask,
                                 getElementBytes(buffer.elementType));
    return;
  }
  Value address = getAddress(buffer, shared);
  unsigned alignment = getAlignment(buffer, shared);
  if (lanes.mask) {
    LLVM::MaskedStoreOp::create(*this, value, address, lanes.mask, alignment);
    return;
  }
  // Streaming pays only for whole cache lines, so stores must be aligned and at
  // least half a line wide.
  constexpr unsigned kMinStreamedBytes = 32;
  bool streams = buffer.streaming && alignment >= kMinStreamedBytes &&
                 lanes.getWidth() * getElementBytes(buffer.elementType) >=
                     kMinStreamedBytes;
  LLVM::StoreOp::create(*this, value, address, alignment, /*isVolatile=*/false,
                        streams);
}
