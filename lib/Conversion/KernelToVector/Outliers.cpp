//===- Outliers.cpp - Exact products of bytes with vpmaddubsw -------------===//
//
// vpmaddubsw adds two products in 16 bits, and saturates. It cannot if the two
// unsigned bytes sum to at most 255, as nearly all activations do. So a staged
// line is cut down to such bytes, and what was cut goes to a list:
//
//   terms  3 200   90 -7   140 160
//   bytes  3 200   90  0   140 115     list  (3, -7), (5, 45)
//
// The products are exact for any data. Only the time depends on it.
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace aten_aot::kernel;
using namespace mlir;

/// An outlier has the number of its term in its low bits, and above those what
/// the staged byte lacks. The stack's limit keeps lines short enough.
static constexpr int64_t kTermBits = 16;

/// The nearest bytes to `terms` whose pairs sum to at most 255.
static Value limitPairs(LaneBuilder &builder, Value terms) {
  auto number = [&](Value like, int64_t value) {
    return builder.constant(like.getType(), value);
  };
  Type bytes = withLanesOf(builder.getI8Type(), terms);
  if (terms.getType() != bytes)
    terms =
        builder.resize(builder.combine(Combiner::mins,
                                       builder.combine(Combiner::maxs, terms,
                                                       number(terms, 0)),
                                       number(terms, UINT8_MAX)),
                       8);
  Value pairs = vector::BitCastOp::create(
      builder, VectorType::get(getWidth(terms) / 2, builder.getI16Type()),
      terms);
  // 255 for the first of a pair, and what that leaves for the second.
  Value limits = arith::XOrIOp::create(
      builder, arith::ShLIOp::create(builder, pairs, number(pairs, 8)),
      number(pairs, -1));
  return builder.combine(Combiner::minu, terms,
                         vector::BitCastOp::create(builder, bytes, limits));
}

void TileEmitter::listOutliers(const Buffer &from, const IndexExpr &count,
                               const Scratch &to, const IndexExpr &line) {
  int64_t width = product->target.getCPU().getVectorBits() / 8;
  Type i32 = builder.getI32Type(), bits = builder.getIntegerType(width);
  if (!exactDiv(count, width)) {
    Lanes lanes = builder.createLanes(width);
    builder.store(
        builder.constant(builder.getRegisterType(from.elementType), 0), from,
        count + lanes.getIndex(), lanes);
  }
  IndexExpr start = line * to.pitch;
  auto append = [&](const IndexExpr &term, Value length) -> Value {
    auto get = [&](const Buffer &buffer, const IndexExpr &offset) {
      return widenTo(builder.load(buffer, offset, {}), buffer.elementType, i32);
    };
    Value excess = arith::SubIOp::create(builder, get(from, term),
                                         get(to.buffer, start + term));
    Value entry = arith::OrIOp::create(
        builder,
        arith::ShLIOp::create(builder, excess,
                              builder.constant(i32, kTermBits)),
        builder.resize(builder.index(term), 32));
    builder.store(entry, to.outliers,
                  start + builder.createVariable(to.pitch, length), {});
    return arith::AddIOp::create(builder, length, builder.index(1));
  };
  auto addVector = [&](const IndexExpr &vector,
                       const Values &length) -> Values {
    Lanes lanes = builder.createLanes(width);
    Value terms = builder.load(from, vector * width + lanes.getIndex(), lanes);
    Value bytes = limitPairs(builder, terms);
    builder.store(bytes, to.buffer, start + vector * width + lanes.getIndex(),
                  lanes);
    Value differ = LLVM::BitcastOp::create(
        builder, bits,
        arith::CmpIOp::create(
            builder, arith::CmpIPredicate::ne, terms,
            widenTo(bytes, to.buffer.elementType, from.elementType)));
    auto toIndex = [&](Value value, int64_t limit) {
      return builder.createVariable(limit, builder.resize(value, 64));
    };
    return {builder.forEach(
        toIndex(math::CtPopOp::create(builder, differ), width + 1),
        {length[0], differ},
        [&](const IndexExpr &, const Values &state) -> Values {
          Value left = state[1];
          IndexExpr lane =
              toIndex(math::CountTrailingZerosOp::create(builder, left), width);
          Value below =
              arith::SubIOp::create(builder, left, builder.constant(bits, 1));
          return {append(vector * width + lane, state[0]),
                  arith::AndIOp::create(builder, left, below)};
        })[0]};
  };
  Value length =
      builder.forEach(ceilDiv(count, width), {builder.index(0)}, addVector)[0];
  builder.store(builder.resize(length, 32), to.counts, line, {});
}

TileEmitter::Values TileEmitter::addOutliers(ProductOp op, Values sums) {
  auto lhs = op.getLhs().getDefiningOp<FactorOp>();
  Scratch staged = scratch.at(lhs.getBuffer());
  ContractionPoint corner = getCorner(op.getRhs().getDefiningOp<FactorOp>());
  int64_t lanes = getWidth(sums.front()), inner = lhs.getType().getDimSize(2);
  int64_t vectors = op.getType().getDimSize(1) / lanes;
  int64_t terms = lhs.getType().getDimSize(1) * inner;
  Type i32 = builder.getI32Type();
  auto addEntry = [&](Value entry, Values row) {
    IndexExpr term = builder.createVariable(
        terms, builder.resize(arith::AndIOp::create(
                                  builder, entry,
                                  builder.constant(i32, (1 << kTermBits) - 1)),
                              64));
    Value excess =
        builder.spread(arith::ShRSIOp::create(builder, entry,
                                              builder.constant(i32, kTermBits)),
                       lanes);
    for (int64_t vector : llvm::seq(vectors)) {
      auto [start, active] = getColumns(corner.column, vector, vectors,
                                        builder.createLanes(lanes));
      Indices loops = product->getLoops({corner.batch, corner.row,
                                         start + active.getIndex(),
                                         corner.outer + floorDiv(term, inner),
                                         corner.inner + floorMod(term, inner)});
      row[vector] = builder.multiplyAdd(
          excess,
          builder.spread(emitFactor(*product->stage, product->op.getRhs(),
                                    {loops, active}),
                         lanes),
          row[vector]);
    }
    return row;
  };
  Values totals;
  for (int64_t row : llvm::seq(op.getType().getDimSize(0))) {
    IndexExpr line = getIndex(lhs.getFirstLine()) + row;
    IndexExpr count = builder.createVariable(
        terms + 1, builder.resize(builder.load(staged.counts, line, {}), 64));
    totals.append(builder.forEach(
        count, Values(ArrayRef(sums).slice(row * vectors, vectors)),
        [&](const IndexExpr &number, Values values) {
          return addEntry(
              builder.load(staged.outliers, line * staged.pitch + number, {}),
              std::move(values));
        }));
  }
  return totals;
}
