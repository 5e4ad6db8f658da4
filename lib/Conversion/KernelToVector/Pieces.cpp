//===- Pieces.cpp - Work on a vector a few lanes at a time ----------------===//

#include "Pieces.h"

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace mlir;

/// The lanes [start, start + count) of `value`, repeated where it has fewer.
static Value takeLanes(ImplicitLocOpBuilder &builder, Value value,
                       int64_t start, int64_t count) {
  if (!isa<VectorType>(value.getType()))
    return vector::BroadcastOp::create(
        builder, VectorType::get(count, value.getType()), value);
  if (getWidth(value) == count)
    return value;
  SmallVector<int64_t> lanes;
  for (int64_t lane : llvm::seq(count))
    lanes.push_back((start + lane) % getWidth(value));
  return vector::ShuffleOp::create(builder, value, value, lanes);
}

Value cpu::mapPieces(ImplicitLocOpBuilder &builder, ValueRange operands,
                     int64_t lanes, function_ref<Value(ValueRange)> function) {
  int64_t width = getWidth(operands.front());
  SmallVector<Value> pieces;
  for (int64_t start = 0; start < width; start += lanes)
    pieces.push_back(function(llvm::map_to_vector(operands, [&](Value operand) {
      return takeLanes(builder, operand, start, lanes);
    })));
  for (size_t next = 0; next + 1 < pieces.size(); next += 2)
    pieces.push_back(vector::ShuffleOp::create(
        builder, pieces[next], pieces[next + 1],
        llvm::to_vector(llvm::seq(2 * getWidth(pieces[next])))));
  if (!isa<VectorType>(operands.front().getType()))
    return vector::ExtractOp::create(builder, pieces.back(), 0);
  return takeLanes(builder, pieces.back(), 0, width);
}

/// Shuffles are cheapest within 128 bits, or of whole such lanes. So the small
/// squares are transposed first, by interleaving, and then trade places.
void cpu::transposeVectors(ImplicitLocOpBuilder &builder,
                           SmallVectorImpl<Value> &rows) {
  int64_t size = std::ssize(rows);
  int64_t side = std::min<int64_t>(
      size, 128 / getElementTypeOrSelf(rows.front()).getIntOrFloatBitWidth());
  for (int64_t round = 1; round < size; round *= 2) {
    SmallVector<Value> next;
    for (int64_t row : llvm::seq(size)) {
      bool interleaves = round < side;
      int64_t first =
          interleaves ? row - row % side + row % side / 2 : row & ~round;
      SmallVector<int64_t> mask;
      for (int64_t lane : llvm::seq(size))
        mask.push_back(interleaves ? lane - lane % side + row % 2 * side / 2 +
                                         lane % side / 2 + lane % 2 * size
                                   : ((lane & ~round) | (row & round)) +
                                         (lane & round ? size : 0));
      next.push_back(vector::ShuffleOp::create(
          builder, rows[first], rows[first + (interleaves ? side / 2 : round)],
          mask));
    }
    rows = next;
  }
}
