//===- SortedKeys.cpp - Sort and search a tensor of integers --------------===//
//
// The generated sort merges up to 32 runs at a time. A key's place in the
// merged run is the number of smaller keys in all of them, which takes one
// binary search in each. So a pass is a reduction and a permutation, and no
// thread waits for another.
//
//===----------------------------------------------------------------------===//

#include "SortedKeys.h"

#include "Plan/Buffers.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;

/// A pass merges up to 2 to this power runs.
static constexpr int64_t kMaxWayBits = 5;
/// The passes are fixed at compile time, and the last merges all runs that are
/// left. So they are planned for this many times a dynamic count's estimate.
static constexpr double kGrowth = 32;

static IndexExpr clamp(const IndexExpr &index, const IndexExpr &size) {
  return minOf(maxOf(index, 0), size - 1);
}

IndexExpr aten_aot::asIndexBelow(Body &body, Value value,
                                 const IndexExpr &size) {
  return size == 1 ? 0 : clamp(body.asIndex(value), size);
}

IndexExpr aten_aot::asOwnPlace(Body &body, Value value, const IndexExpr &size,
                               const IndexExpr &loop) {
  Value distance = arith::SubIOp::create(body, value, body.integer(loop));
  return clamp(loop + body.asIndex(distance), size);
}

/// Searches the run that begins at `first`, and has `length` keys unless the
/// tensor ends before.
static Value countLessInRun(Body &body, Value keys, const IndexExpr &first,
                            const IndexExpr &length, Value key) {
  IndexExpr count = getShape(body.getIndexContext(), keys).front();
  int64_t steps = length.getConstant()
                      ? llvm::bit_width<uint64_t>(*length.getConstant())
                      : kCountBits;
  Value start = body.integer(first - 1);
  Value limit = body.integer(minOf(length, count - first));
  Value longest = body.integer(int64_t{1} << (steps - 1));
  auto probe = [&](Value iteration, Value found) -> Value {
    Value next = arith::AddIOp::create(
        body, found, arith::ShRUIOp::create(body, longest, iteration));
    Value other = body.read(
        keys,
        asIndexBelow(body, arith::AddIOp::create(body, start, next), count));
    Value isLess =
        arith::CmpIOp::create(body, arith::CmpIPredicate::slt, other, key);
    Value isInRun =
        arith::CmpIOp::create(body, arith::CmpIPredicate::sle, next, limit);
    return arith::SelectOp::create(body, body.both(isLess, isInRun), next,
                                   found);
  };
  Value iterations = body.integer(minOf(length, 1) * steps);
  return repeat(body, iterations, body.integer(0), probe);
}

Value aten_aot::countLess(Body &body, Value sorted, Value key) {
  return countLessInRun(body, sorted, 0,
                        getShape(body.getIndexContext(), sorted).front(), key);
}

/// Merges each `ways` sorted runs of `length` keys, or without `ways` all.
static Value mergeRuns(TensorBuilder &builder, Value keys, int64_t length,
                       std::optional<int64_t> ways) {
  IndexExpr count = builder.shapeOf(keys).front();
  Type i64 = builder.getI64Type();
  auto getStart = [&](const IndexExpr &position) {
    return ways ? floorDiv(position, *ways * length) * (*ways * length) : 0;
  };
  Value ranks = builder.reduce(
      count, ways ? *ways : ceilDiv(count, length), Combiner::addi, i64,
      [&](Body &body, IndexRange at, IndexRange run) {
        return countLessInRun(body, keys, getStart(at[0]) + run[0] * length,
                              length, body.read(keys, at));
      });
  // Every element is replaced. This content needs no kernel of its own.
  Value base = builder.map(count, i64, [&](Body &body, IndexRange at) {
    return body.read(ranks, at);
  });
  setDimOrder(base, {});
  Value moved = builder.map(count, i64, [&](Body &body, IndexRange at) {
    Value rank = body.read(ranks, at);
    Value place =
        arith::AddIOp::create(body, rank, body.integer(getStart(at[0])));
    Value offset = body.index(asOwnPlace(body, place, count, at[0]));
    plan::ReplaceOp::create(body, i64, offset, body.boolean(true));
    return body.read(keys, at);
  });
  return plan::ScatterOp::create(builder, base.getType(), moved, base,
                                 ArrayRef<int64_t>{0});
}

Value aten_aot::sortByMerging(TensorBuilder &builder, Value keys) {
  IndexExpr count = builder.shapeOf(keys).front();
  double planned = count.estimate() * (count.getConstant() ? 1 : kGrowth);
  auto bits = std::clamp<int64_t>(std::ceil(std::log2(std::max(planned, 2.0))),
                                  1, kCountBits);
  int64_t length = 1;
  for (int64_t passes = llvm::divideCeilSigned(bits, kMaxWayBits); passes > 1;
       --passes) {
    int64_t taken = llvm::divideCeilSigned(bits, passes);
    keys = mergeRuns(builder, keys, length, int64_t{1} << taken);
    length <<= taken;
    bits -= taken;
  }
  return mergeRuns(builder, keys, length, std::nullopt);
}

Value aten_aot::sortByLibrary(TensorBuilder &builder, Value keys) {
  Type type = keys.getType();
  auto call = aten::CallOp::create(
      builder, TypeRange{type, type},
      builder.getStringAttr("aten.sort.default"),
      builder.getDictionaryAttr(
          builder.getNamedAttr("self", builder.getAttr<aten::OperandAttr>(0))),
      keys, /*decomposition=*/nullptr, /*effectful=*/nullptr,
      /*mutated=*/nullptr, /*dim_orders=*/nullptr, /*reason=*/nullptr);
  call->setAttr(aten::kLibraryAttr, builder.getUnitAttr());
  return buildStrided<plan::ConformOp>(builder, type, builder.shapeOf(keys),
                                       IndexExpr(1), call.getResult(0));
}
