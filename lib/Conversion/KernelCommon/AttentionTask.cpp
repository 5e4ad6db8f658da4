//===- AttentionTask.cpp - Attention by blocks of keys --------------------===//
//
// Forward, a task keeps each query's largest score so far, and its sums
// relative to that. When a block of keys raises the maximum, the sums are
// scaled down.
//
// Backward, it keeps the gradients of one block of keys and values while all
// queries pass, and adds to its part's share of the queries' gradient in
// memory. No two tasks write one element, so results do not depend on the
// threads.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Conversion/KernelCommon/MatrixEmitter.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace mlir;
using kernel::Side;
using Values = LaneBuilder::Values;

namespace {
/// Some consecutive queries or keys.
struct Lines : Extent {
  IndexExpr begin;
};

/// A factor for some queries or keys.
struct Tile {
  Matrix matrix;
  /// Whether the matrix has a row for each of those, or for each depth.
  bool isByLines;
};

class AttentionTask {
public:
  AttentionTask(MatrixEmitter &matrices, StageEmitter &stages,
                LaneBuilder &builder, const AttentionKernel &attention,
                kernel::KeyBlocksAttr schedule, IndexRange task)
      : matrices(matrices), stages(stages), builder(builder),
        attention(attention), op(attention.op), schedule(schedule),
        factorType(Instruction::getType(
            op.getContext(), findInstruction(schedule.getInstruction())->lhs)),
        batch(task[0]), part(task[1]) {}

  void emitForward(const IndexExpr &queryBlock);
  void emitBackward();

private:
  //===--- Blocks ---------------------------------------------------------===//
  Lines getBlock(const IndexExpr &size, int64_t block, const IndexExpr &number);
  void forEachKeyBlock(function_ref<void(const Lines &)> body);
  /// How many keys there are up to the last cell that any query sees.
  IndexExpr countVisible(const Lines &queries, const Lines &keys);
  void whenAny(const IndexExpr &count, function_ref<void()> body);

  //===--- Factors --------------------------------------------------------===//
  Value evaluate(Region &region, const AttentionPoint &at, const Lanes &lanes,
                 Value sum = nullptr);
  /// How many keys ahead to prefetch, or 0 for none.
  IndexExpr getPrefetchDistance(const Lines &queries, const Lines &keys);
  void prefetch(Region &region, const AttentionPoint &at);
  Tile getTile(Region &region, const Lines &lines, int64_t width,
               const IndexExpr &ahead = 0);
  /// For a product whose terms are the depth, or else the tile's lines.
  Operand prepare(Tile &tile, Side side, bool sumsOverDepth);
  Matrix allocateWeights(const Lines &queries, const Lines &keys,
                         const Sums &source);
  void storeWeights(Value value, const Matrix &weights, const Position &row,
                    const Position &columns);

  //===--- Sums -----------------------------------------------------------===//
  Value splat(double number);
  Value load(const Sums &sums, const Position &row, const Position &columns);
  void store(Value value, const Sums &sums, const Position &row,
             const Position &columns);
  Position getOnlyVector();
  void forEachVector(const Extent &columns,
                     function_ref<void(const Position &)> body);
  void forEachSum(const Extent &rows, int64_t width,
                  function_ref<void(const Position &, const Position &)> body);
  /// Runs `body` at the point of the result, where that exists.
  void atResult(const IndexExpr &firstRow, const Position &row,
                const Position &columns,
                function_ref<void(const Point &)> body);
  void storeResult(const IndexExpr &firstRow, const Position &row,
                   const Position &columns, Value value);

  //===--- The two passes -------------------------------------------------===//
  void addToSoftmax(const Lines &queries, const Lines &keys,
                    const Matrix &weights, const Position &row);
  void finishRow(const Lines &queries, const Position &row);
  void addGradients(const Lines &queries, const Lines &keys,
                    ArrayRef<Operand> ofKeys);

  MatrixEmitter &matrices;
  StageEmitter &stages;
  LaneBuilder &builder;
  const AttentionKernel &attention;
  kernel::AttentionOp op;
  kernel::KeyBlocksAttr schedule;
  Type factorType;
  IndexExpr batch, part;
  /// Forward: each query's output, largest score and sum of weights so far.
  Sums scores = {}, outputs = {}, peaks = {}, divisors = {};
  /// Backward: those of a block of keys.
  Sums keyGradients = {}, valueGradients = {};
};
} // namespace

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

Lines AttentionTask::getBlock(const IndexExpr &size, int64_t block,
                              const IndexExpr &number) {
  if (size.getConstant().value_or(INT64_MAX) <= block)
    return {{size, block}, 0};
  Piece piece =
      getPiece(size, block, number, 1,
               [&](const IndexExpr &value, const IndexExpr &limit) {
                 return builder.createVariable(limit, builder.index(value));
               });
  return {{piece.count, block}, piece.begin};
}

/// The parts take turns, so they share the keys evenly wherever those are
/// visible.
void AttentionTask::forEachKeyBlock(function_ref<void(const Lines &)> body) {
  IndexExpr blocks = asSize(ceilDiv(attention.keys, schedule.getKeys()));
  int64_t parts = attention.parts.value_or(1);
  builder.forEach(ceilDiv(blocks - part, parts), [&](const IndexExpr &turn) {
    IndexExpr number =
        builder.createVariable(blocks, builder.index(turn * parts + part));
    body(getBlock(attention.keys, schedule.getKeys(), number));
  });
}

IndexExpr AttentionTask::countVisible(const Lines &queries, const Lines &keys) {
  if (op.getVisible().empty())
    return keys.count;
  Value count = builder.index(0);
  for (int64_t key = 0; key < keys.most; key += kCellKeys) {
    auto addCell = [&](const IndexExpr &cell, const Values &any) {
      AttentionPoint at{batch, queries.begin + cell * kCellQueries,
                        keys.begin + minOf(key, keys.count - 1)};
      return Values{builder.combine(Combiner::ori, any[0],
                                    evaluate(op.getVisible(), at, {}))};
    };
    Value isVisible =
        builder.forEach(ceilDiv(queries.count, kCellQueries),
                        {builder.constant(builder.getI1Type(), 0)}, addCell)[0];
    count = arith::SelectOp::create(
        builder, isVisible, builder.index(minOf(key + kCellKeys, keys.count)),
        count);
  }
  if (!exactDiv(keys.count, kCellKeys))
    return builder.createVariable(keys.most + 1, count);
  return builder.createVariable(
             keys.most / kCellKeys + 1,
             arith::DivUIOp::create(builder, count, builder.index(kCellKeys))) *
         kCellKeys;
}

void AttentionTask::whenAny(const IndexExpr &count, function_ref<void()> body) {
  builder.when(builder.isNegative(-count), {}, [&] {
    body();
    return Values();
  });
}

//===----------------------------------------------------------------------===//
// Factors
//===----------------------------------------------------------------------===//

Value AttentionTask::evaluate(Region &region, const AttentionPoint &at,
                              const Lanes &lanes, Value sum) {
  return builder.spread(stages.emitAttentionRegion(
                            *attention.stage, region,
                            {attention.getKernelLoops(at.getLoops()), lanes},
                            sum),
                        lanes.getWidth());
}

/// With few queries a task is bound by memory, so a CPU prefetches the next
/// block of its part, if that is visible.
IndexExpr AttentionTask::getPrefetchDistance(const Lines &queries,
                                             const Lines &keys) {
  int64_t step = attention.parts.value_or(1) * schedule.getKeys();
  if (!attention.target.getCPU() ||
      !isKnownLess(attention.queries, kFewQueries + 1) ||
      isKnownLess(attention.keys, step + 1))
    return 0;
  Lines next{{1, 1}, minOf(keys.begin + step, attention.keys - 1)};
  return countVisible(queries, next) * step;
}

void AttentionTask::prefetch(Region &region, const AttentionPoint &at) {
  for (const Read &read :
       getIndexUses(builder.getIndexContext(), region, at.getLoops()).reads)
    if (!dependsOnData(read.indices.front()))
      matrices.prefetchInput(read.tensor, read.indices.front());
}

Tile AttentionTask::getTile(Region &region, const Lines &lines, int64_t width,
                            const IndexExpr &ahead) {
  IndexContext &context = builder.getIndexContext();
  IndexExpr line = context.createLoop(lines.most),
            depth = context.createLoop(width);
  bool isByLines = llvm::none_of(
      getIndexUses(context, region,
                   AttentionPoint{0, line, line, depth}.getLoops())
          .reads,
      [&](const Read &read) {
        return read.indices.front().getCoefficient(line.getAtom()) ==
                   IndexExpr(1) &&
               width > 1;
      });
  auto read = [=, this, &region](const IndexExpr &row, const IndexExpr &column,
                                 const Lanes &lanes) {
    IndexExpr at = lines.begin + (isByLines ? row : column);
    if (isByLines && ahead != 0)
      prefetch(region,
               {batch, 0, at + ahead, column.substitute({{lanes.lane, 0}})});
    Value element =
        evaluate(region, {batch, at, at, isByLines ? column : row}, lanes);
    return stages.widenTo(element, getFactorType(region), factorType);
  };
  Extent depths{width, width};
  return {isByLines ? Matrix{lines, depths, read} : Matrix{depths, lines, read},
          isByLines};
}

Operand AttentionTask::prepare(Tile &tile, Side side, bool sumsOverDepth) {
  return matrices.prepare(tile.matrix, side, tile.isByLines == sumsOverDepth);
}

Matrix AttentionTask::allocateWeights(const Lines &queries, const Lines &keys,
                                      const Sums &source) {
  Matrix weights{queries, keys};
  matrices.allocateBeside(weights, source);
  weights.read = [this, buffer = weights.buffer, pitch = weights.pitch](
                     const IndexExpr &row, const IndexExpr &column,
                     const Lanes &lanes) {
    return builder.load(buffer, row * pitch + column, {lanes.lane, {}});
  };
  return weights;
}

void AttentionTask::storeWeights(Value value, const Matrix &weights,
                                 const Position &row, const Position &columns) {
  builder.store(stages.widenTo(value, attention.sumType, factorType),
                weights.buffer, row.index * weights.pitch + columns.index,
                {columns.lanes.lane, {}});
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

Value AttentionTask::splat(double number) {
  return builder.spread(
      arith::ConstantOp::create(
          builder, builder.getFloatAttr(attention.sumType, number)),
      matrices.getSweepWidth());
}

Value AttentionTask::load(const Sums &sums, const Position &row,
                          const Position &columns) {
  return builder.load(sums.buffer, row.slot * sums.pitch + columns.slot,
                      {columns.lanes.lane, {}});
}

void AttentionTask::store(Value value, const Sums &sums, const Position &row,
                          const Position &columns) {
  builder.store(value, sums.buffer, row.slot * sums.pitch + columns.slot,
                {columns.lanes.lane, {}});
}

Position AttentionTask::getOnlyVector() {
  Lanes lanes = builder.createLanes(matrices.getSweepWidth());
  return {0, 0, lanes.getIndex(), nullptr, lanes};
}

void AttentionTask::forEachVector(const Extent &columns,
                                  function_ref<void(const Position &)> body) {
  matrices.forEachVector(columns, {}, [&](const Position &at, const Values &) {
    body(at);
    return Values();
  });
}

void AttentionTask::forEachSum(
    const Extent &rows, int64_t width,
    function_ref<void(const Position &, const Position &)> body) {
  matrices.forEachRow(rows, [&](const Position &row) {
    forEachVector({width, width},
                  [&](const Position &columns) { body(row, columns); });
  });
}

void AttentionTask::atResult(const IndexExpr &firstRow, const Position &row,
                             const Position &columns,
                             function_ref<void(const Point &)> body) {
  Value exists = builder.createOrFold<arith::AndIOp>(
      row.exists, builder.anyLane(columns.exists));
  builder.when(exists, {}, [&] {
    body(
        {attention.getKernelLoops({batch, firstRow + row.index, columns.index}),
         builder.restrict({columns.lanes.lane, {}}, columns.exists)});
    return Values();
  });
}

void AttentionTask::storeResult(const IndexExpr &firstRow, const Position &row,
                                const Position &columns, Value value) {
  atResult(firstRow, row, columns, [&](const Point &point) {
    stages.emitEpilogue(*attention.stage, value, point);
  });
}

//===----------------------------------------------------------------------===//
// Forward
//===----------------------------------------------------------------------===//

/// Turns a row of products into weights relative to the largest score so far,
/// and rescales what earlier blocks have added.
void AttentionTask::addToSoftmax(const Lines &queries, const Lines &keys,
                                 const Matrix &weights, const Position &row) {
  // It may miss a NaN, which reaches the sums through its own weight.
  auto larger = [&](Value known, Value next) -> Value {
    return arith::SelectOp::create(
        builder,
        arith::CmpFOp::create(builder, arith::CmpFPredicate::OGT, next, known),
        next, known);
  };
  Position only = getOnlyVector();
  Value before = load(peaks, row, only);
  Value peak = matrices.forEachVector(
      keys, {before}, [&](const Position &at, const Values &known) {
        Value score = evaluate(
            op.getScore(),
            {batch, queries.begin + row.nearest, keys.begin + at.nearest},
            at.lanes, load(scores, row, at));
        score = builder.createOrFold<arith::SelectOp>(at.exists, score,
                                                      splat(-INFINITY));
        store(score, scores, row, at);
        return Values{larger(known[0], score)};
      })[0];
  peak = matrices.reduceRow(peak, larger);
  store(peak, peaks, row, only);

  Value shift = arith::SelectOp::create(
      builder,
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, peak,
                            splat(-INFINITY)),
      splat(0), peak);
  auto getWeight = [&](Value score) {
    return matrices.exponentiate(arith::SubFOp::create(builder, score, shift));
  };
  Value rescale = getWeight(before);
  Value added = matrices.forEachVector(
      keys, {splat(0)}, [&](const Position &at, const Values &sum) {
        Value weight = getWeight(load(scores, row, at));
        storeWeights(weight, weights, row, at);
        return Values{arith::AddFOp::create(builder, sum[0], weight)};
      })[0];
  store(builder.multiplyAdd(load(divisors, row, only), rescale, added),
        divisors, row, only);
  forEachVector(
      {attention.valueWidth, attention.valueWidth}, [&](const Position &at) {
        store(arith::MulFOp::create(builder, load(outputs, row, at), rescale),
              outputs, row, at);
      });
}

void AttentionTask::finishRow(const Lines &queries, const Position &row) {
  Position only = getOnlyVector();
  Value divisor = matrices.reduceRow(
      load(divisors, row, only), [&](Value lhs, Value rhs) -> Value {
        return arith::AddFOp::create(builder, lhs, rhs);
      });
  IndexExpr firstRow = attention.getPartRow(part) + queries.begin;
  Extent width{attention.valueWidth, attention.valueWidth};
  if (attention.parts) {
    forEachVector(width, [&](const Position &at) {
      storeResult(firstRow, row, at, load(outputs, row, at));
    });
    forEachVector({kStatistics, kStatistics}, [&](Position at) {
      Value value =
          arith::SelectOp::create(builder, builder.isZero(at.index, at.lanes),
                                  load(peaks, row, only), divisor);
      at.index = at.index + attention.valueWidth;
      storeResult(firstRow, row, at, value);
    });
    return;
  }

  // Without keys, eager's sums are empty.
  Value givesZeros =
      builder.isNegative(attention.zeroesMaskedRows ? -1 : attention.keys - 1);
  Value isMasked =
      builder.combine(Combiner::andi, givesZeros,
                      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                                            divisor, splat(0)));
  Value inverse = arith::SelectOp::create(
      builder, isMasked, splat(0),
      arith::DivFOp::create(builder, splat(1), divisor));
  forEachVector(width, [&](const Position &at) {
    storeResult(
        firstRow, row, at,
        arith::MulFOp::create(builder, load(outputs, row, at), inverse));
  });
}

void AttentionTask::emitForward(const IndexExpr &queryBlock) {
  Lines queries =
      getBlock(attention.queries, schedule.getQueries(), queryBlock);
  scores = matrices.allocateSums(queries.most, schedule.getKeys());
  outputs = matrices.allocateSums(queries.most, attention.valueWidth);
  peaks = matrices.allocateStatistic(queries.most);
  divisors = matrices.allocateStatistic(queries.most);
  matrices.forEachRow(queries, [&](const Position &row) {
    store(splat(-INFINITY), peaks, row, getOnlyVector());
    store(splat(0), divisors, row, getOnlyVector());
  });
  forEachSum(queries, attention.valueWidth,
             [&](const Position &row, const Position &columns) {
               store(splat(0), outputs, row, columns);
             });
  Tile query = getTile(op.getQuery(), queries, attention.keyWidth);
  Operand lhs = prepare(query, Side::Lhs, /*sumsOverDepth=*/true);

  forEachKeyBlock([&](Lines keys) {
    IndexExpr visible = countVisible(queries, keys);
    if (keys.most > kCellKeys)
      keys.count = visible;
    whenAny(visible, [&] {
      IndexExpr ahead = getPrefetchDistance(queries, keys);
      Tile key = getTile(op.getKey(), keys, attention.keyWidth, ahead);
      Tile value = getTile(op.getValue(), keys, attention.valueWidth, ahead);
      Operand ofKeys = prepare(key, Side::Rhs, /*sumsOverDepth=*/true);
      Operand ofValues = prepare(value, Side::Rhs, /*sumsOverDepth=*/false);
      matrices.synchronize();
      matrices.multiply(lhs, ofKeys, scores, /*adds=*/false);
      Matrix weights = allocateWeights(queries, keys, scores);
      matrices.forEachRow(queries, [&](const Position &row) {
        addToSoftmax(queries, keys, weights, row);
      });
      matrices.synchronize();
      matrices.multiply(
          matrices.prepare(weights, Side::Lhs, /*hasLinesAsRows=*/true),
          ofValues, outputs, /*adds=*/true);
      matrices.synchronize();
    });
  });
  matrices.forEachRow(queries,
                      [&](const Position &row) { finishRow(queries, row); });
}

//===----------------------------------------------------------------------===//
// Backward
//===----------------------------------------------------------------------===//

/// `ofKeys` has the keys and the values for sums over the depth, and then the
/// keys for sums over themselves.
void AttentionTask::addGradients(const Lines &queries, const Lines &keys,
                                 ArrayRef<Operand> ofKeys) {
  Tile query = getTile(op.getQuery(), queries, attention.keyWidth);
  Tile gradient = getTile(op.getGradient(), queries, attention.valueWidth);
  Operand queryLhs = prepare(query, Side::Lhs, /*sumsOverDepth=*/true);
  Operand gradientLhs = prepare(gradient, Side::Lhs, /*sumsOverDepth=*/true);
  Sums products = matrices.allocateSums(queries.most, keys.most);
  Sums ofValues = matrices.allocateSums(queries.most, keys.most);
  matrices.synchronize();
  matrices.multiply(queryLhs, ofKeys[0], products, /*adds=*/false);
  matrices.multiply(gradientLhs, ofKeys[1], ofValues, /*adds=*/false);

  Matrix weights = allocateWeights(queries, keys, products);
  Matrix slopes = allocateWeights(queries, keys, ofValues);
  matrices.forEachRow(queries, [&](const Position &row) {
    forEachVector(keys, [&](const Position &columns) {
      AttentionPoint at{batch, queries.begin + row.nearest,
                        keys.begin + columns.nearest};
      auto keep = [&](Value value) {
        for (Value exists : {row.exists, columns.exists})
          value =
              builder.createOrFold<arith::SelectOp>(exists, value, splat(0));
        return value;
      };
      Value weight = matrices.exponentiate(evaluate(
          op.getScore(), at, columns.lanes, load(products, row, columns)));
      Value slope = evaluate(op.getSlope(), at, columns.lanes,
                             load(ofValues, row, columns));
      storeWeights(keep(weight), weights, row, columns);
      storeWeights(keep(arith::MulFOp::create(builder, weight, slope)), slopes,
                   row, columns);
    });
  });
  matrices.synchronize();

  auto addOverQueries = [&](Matrix &lhs, Tile &rhs, const Sums &sums) {
    Operand left = matrices.prepare(lhs, Side::Lhs, /*hasLinesAsRows=*/false);
    matrices.multiply(left, prepare(rhs, Side::Rhs, /*sumsOverDepth=*/false),
                      sums, /*adds=*/true);
  };
  addOverQueries(weights, gradient, valueGradients);
  addOverQueries(slopes, query, keyGradients);

  Sums share = matrices.allocateSums(queries.most, attention.keyWidth);
  matrices.multiply(
      matrices.prepare(slopes, Side::Lhs, /*hasLinesAsRows=*/true), ofKeys[2],
      share, /*adds=*/false);
  forEachSum(queries, attention.keyWidth,
             [&](const Position &row, const Position &columns) {
               atResult(attention.getPartRow(part) + queries.begin, row,
                        columns, [&](const Point &point) {
                          Value sum = builder.combine(
                              Combiner::addf, load(share, row, columns),
                              stages.loadResult(*attention.stage, point));
                          stages.storeResult(*attention.stage, sum, point);
                        });
             });
  matrices.synchronize();
}

void AttentionTask::emitBackward() {
  auto forEachQueryBlock = [&](function_ref<void(const Lines &)> body) {
    builder.forEach(
        asSize(ceilDiv(attention.queries, schedule.getQueries())),
        [&](const IndexExpr &number) {
          body(getBlock(attention.queries, schedule.getQueries(), number));
        });
  };
  forEachQueryBlock([&](const Lines &queries) {
    forEachSum(queries, attention.keyWidth,
               [&](const Position &row, const Position &columns) {
                 storeResult(attention.getPartRow(part) + queries.begin, row,
                             columns, splat(0));
               });
  });

  keyGradients = matrices.allocateSums(schedule.getKeys(), attention.keyWidth);
  valueGradients =
      matrices.allocateSums(schedule.getKeys(), attention.valueWidth);
  std::array<std::tuple<Sums, int64_t, IndexExpr>, 2> gradients = {
      {{keyGradients, attention.keyWidth, 0},
       {valueGradients, attention.valueWidth, attention.getValueRow()}}};
  forEachKeyBlock([&](const Lines &keys) {
    for (const auto &[sums, width, firstRow] : gradients)
      forEachSum(keys, width,
                 [&](const Position &row, const Position &columns) {
                   store(splat(0), sums, row, columns);
                 });
    Tile key = getTile(op.getKey(), keys, attention.keyWidth);
    Tile value = getTile(op.getValue(), keys, attention.valueWidth);
    std::array ofKeys = {prepare(key, Side::Rhs, /*sumsOverDepth=*/true),
                         prepare(value, Side::Rhs, /*sumsOverDepth=*/true),
                         prepare(key, Side::Rhs, /*sumsOverDepth=*/false)};
    forEachQueryBlock([&](const Lines &queries) {
      whenAny(countVisible(queries, keys),
              [&] { addGradients(queries, keys, ofKeys); });
    });
    for (const auto &[sums, width, firstRow] : gradients)
      forEachSum(keys, width,
                 [&](const Position &row, const Position &columns) {
                   storeResult(firstRow + keys.begin, row, columns,
                               load(sums, row, columns));
                 });
  });
}

void aten_aot::emitAttentionTask(MatrixEmitter &matrices, StageEmitter &stages,
                                 LaneBuilder &builder,
                                 const AttentionKernel &attention,
                                 kernel::KeyBlocksAttr schedule,
                                 IndexRange task) {
  AttentionTask emitter(matrices, stages, builder, attention, schedule, task);
  if (attention.gradient)
    emitter.emitBackward();
  else
    emitter.emitForward(task[2]);
}
