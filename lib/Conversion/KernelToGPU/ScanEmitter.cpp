//===- ScanEmitter.cpp - Running folds by groups of threads ---------------===//
//
// A group of threads takes one block of a row, or of a vector of neighbouring
// rows, from its start to its end. Each thread folds a *run* of consecutive
// terms by itself. It learns the total of the runs before its own by shuffles
// and through shared memory, and that of earlier iterations from a carry.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

using Values = LaneBuilder::Values;

/// More elements than this in a thread only cost registers.
static constexpr int64_t kMaxElements = 16;

namespace {
/// A fold of some terms. A sum in f32 has a second value, with the errors of
/// its additions: eager's CPU kernel sums in f64, which most GPUs are slow at.
using Total = Values;

class ScanEmitter {
public:
  ScanEmitter(BlockEmitter &emitter, const ScanKernel &scan,
              const ThreadGroups &groups, const IndexExpr &task);
  void run();

private:
  Total getIdentity();
  Total add(const Total &lhs, const Total &rhs);
  Total select(Value condition, const Total &lhs, const Total &rhs);
  Value round(const Total &total);

  Total scanWarps(const Total &own, Total &carry);
  Values scanRun(ValueRange terms, Total &carry);
  Step createStep(const IndexExpr &vector);
  Value getTerms(Step step);
  void finish(Step &step, Value folded);
  Total runIteration(const IndexExpr &iteration, Total carry);

  BlockEmitter &emitter;
  LaneBuilder &builder;
  const ScanKernel &scan;
  const ThreadGroups &groups;
  Combiner combiner;
  Type type;
  bool isCompensated;

  int64_t groupCount, sizeInWarp, warps, stepCount;
  /// The thread's group, and its number within that.
  IndexExpr group, rank;
  Lanes lanes;
  /// The group's row, and where in it its block begins.
  Indices row;
  IndexExpr start, blockVectors;
  Value hasBlock;
};
} // namespace

ScanEmitter::ScanEmitter(BlockEmitter &emitter, const ScanKernel &scan,
                         const ThreadGroups &groups, const IndexExpr &task)
    : emitter(emitter), builder(emitter.getBuilder()), scan(scan),
      groups(groups), combiner(*getCombiner(scan.stage->op)),
      type(scan.stage->getType()),
      isCompensated(combiner == Combiner::addf && type.isF32()),
      groupCount(groups.threads / groups.size),
      sizeInWarp(groups.getSizeInWarp()), warps(groups.size / sizeInWarp),
      stepCount(1),
      lanes(builder.createLanes(groups.rows.width * groups.terms.width)),
      blockVectors(floorDiv(scan.getBlock(), groups.terms.width)) {
  while (stepCount < kLoadsInFlight &&
         2 * stepCount * lanes.getWidth() <= kMaxElements &&
         !isKnownLess(blockVectors, stepCount * groups.size + 1))
    stepCount *= 2;
  if (groups.adjacent)
    std::tie(group, rank) = emitter.splitThread(groups.size);
  else
    std::tie(rank, group) = emitter.splitThread(groupCount);

  // Groups beyond the last block must still reach every shuffle and barrier.
  IndexExpr vectors = groups.rows.getVectors(), blocks = scan.countBlocks();
  IndexExpr number = task * groupCount + group;
  hasBlock = emitter.isLess(number, vectors * blocks);
  number = builder.createVariable(vectors * blocks, builder.index(number));
  auto toVariable = [&](const IndexExpr &size, const IndexExpr &value) {
    return builder.createVariable(size, builder.index(value));
  };
  IndexExpr vector =
      groups.adjacent ? floorDiv(number, blocks) : floorMod(number, vectors);
  IndexExpr block =
      groups.adjacent ? floorMod(number, blocks) : floorDiv(number, vectors);
  row = groups.rows.getLoops(toVariable(vectors, vector), lanes.getIndex());
  start = toVariable(blocks, block) * scan.getBlock();
}

Total ScanEmitter::getIdentity() {
  return Total(isCompensated ? 2 : 1,
               builder.identity(combiner, type, groups.rows.width));
}

/// An operand may lack its errors, as a single term does.
Total ScanEmitter::add(const Total &lhs, const Total &rhs) {
  Value sum = builder.combine(combiner, lhs[0], rhs[0]);
  if (!isCompensated)
    return {sum};
  // Knuth's two-sum: what each operand has lost, exactly.
  Value right = arith::SubFOp::create(builder, sum, lhs[0]);
  Value left = arith::SubFOp::create(builder, sum, right);
  Value error = arith::SubFOp::create(builder, lhs[0], left);
  error = builder.combine(combiner, error,
                          arith::SubFOp::create(builder, rhs[0], right));
  Value earlier = lhs.size() > 1 ? lhs[1] : Value();
  if (rhs.size() > 1)
    earlier = earlier ? builder.combine(combiner, earlier, rhs[1]) : rhs[1];
  return {sum, earlier ? builder.combine(combiner, error, earlier) : error};
}

Total ScanEmitter::select(Value condition, const Total &lhs, const Total &rhs) {
  Total chosen;
  for (auto [left, right] : llvm::zip_equal(lhs, rhs))
    chosen.push_back(
        builder.createOrFold<arith::SelectOp>(condition, left, right));
  return chosen;
}

Value ScanEmitter::round(const Total &total) {
  if (!isCompensated)
    return total[0];
  // An infinite sum is right as it is, and its error is a NaN.
  Value infinity =
      builder.identity(Combiner::minimumf, type, groups.rows.width);
  Value isFinite =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT,
                            math::AbsFOp::create(builder, total[1]), infinity);
  return arith::SelectOp::create(builder, isFinite,
                                 builder.combine(combiner, total[0], total[1]),
                                 total[0]);
}

/// Gives all that comes before this warp, and adds every warp to `carry`.
Total ScanEmitter::scanWarps(const Total &own, Total &carry) {
  Total before = carry;
  if (warps == 1) {
    carry = add(carry, own);
    return before;
  }
  IndexExpr warp = floorDiv(rank, sizeInWarp);
  int64_t laneStride = warps * groupCount;
  SmallVector<SharedArray, 2> arrays;
  emitter.guard(builder.isZero(floorMod(rank, sizeInWarp)), [&] {
    for (Value value : own) {
      arrays.push_back(emitter.allocate(type, groups.rows.width * laneStride));
      emitter.write(value, arrays.back(), warp * groupCount + group,
                    laneStride);
    }
  });
  emitter.synchronize();
  for (int64_t other : llvm::seq(warps)) {
    before = select(builder.isZero(warp - other), carry, before);
    Total total;
    for (const SharedArray &array : arrays)
      total.push_back(emitter.read(array, group + other * groupCount,
                                   laneStride, groups.rows.width));
    carry = add(carry, total);
  }
  return before;
}

/// Gives the fold up to each of this thread's terms, and adds the runs of the
/// whole group to `carry`.
Values ScanEmitter::scanRun(ValueRange terms, Total &carry) {
  SmallVector<Total, 8> prefixes;
  for (Value term : terms)
    prefixes.push_back(prefixes.empty() ? Total{term}
                                        : add(prefixes.back(), {term}));

  // After each round, `total` covers twice as many threads.
  Total total = prefixes.back(), before = getIdentity();
  total.resize(before.size(), before.back());
  int64_t spacing = groups.adjacent ? 1 : groupCount;
  for (int64_t distance = 1; distance < sizeInWarp; distance *= 2) {
    Total other = llvm::map_to_vector<6>(total, [&](Value value) {
      return emitter.exchange(value, distance * spacing);
    });
    Value isEarlier = builder.isZero(floorMod(floorDiv(rank, distance), 2));
    before = select(isEarlier, before, add(other, before));
    total = add(total, other);
  }
  before = add(scanWarps(total, carry), before);
  return llvm::map_to_vector<6>(
      prefixes, [&](const Total &own) { return round(add(before, own)); });
}

Step ScanEmitter::createStep(const IndexExpr &vector) {
  Value active = emitter.both(hasBlock, emitter.isLess(vector, blockVectors));
  IndexExpr first =
      start + builder.createVariable(blockVectors, builder.index(vector)) *
                  groups.terms.width;
  if (scan.countBlocks() != 1)
    active = emitter.both(active, emitter.isLess(first, scan.getLength()));
  IndexExpr position = groups.adjacent ? first + lanes.getIndex() : first;
  Step step{{scan.getLoops(row, position), lanes}, active};
  emitter.load(step, scan.large);
  return step;
}

/// Takes a copy of the step, since what it computes stays inside a branch.
Value ScanEmitter::getTerms(Step step) {
  int64_t width = lanes.getWidth();
  return emitter.guard(
      step.active, {builder.identity(combiner, type, width)}, [&] {
        return Values{
            builder.spread(emitter.compute(*scan.stage, step), width)};
      })[0];
}

void ScanEmitter::finish(Step &step, Value folded) {
  step.known[scan.stage] = folded;
  emitter.guard(step.active, [&] {
    for (const Stage &stage : scan.kernel->getStages())
      if (stage.result)
        emitter.storeResult(stage, emitter.compute(stage, step), step.point);
  });
}

/// Where the terms are adjacent, a run is one vector, so that neighbouring
/// threads touch neighbouring memory. Otherwise it is all steps of a thread.
Total ScanEmitter::runIteration(const IndexExpr &iteration, Total carry) {
  SmallVector<Step, 4> steps;
  for (int64_t step : llvm::seq(stepCount))
    steps.push_back(createStep(
        groups.adjacent ? (iteration * stepCount + step) * groups.size + rank
                        : (iteration * groups.size + rank) * stepCount + step));
  Values values = llvm::map_to_vector<6>(
      steps, [&](const Step &step) { return getTerms(step); });

  if (!groups.adjacent) {
    values = scanRun(values, carry);
  } else {
    for (Value &value : values) {
      if (getWidth(value) == 1) {
        value = scanRun(value, carry).front();
        continue;
      }
      Values terms;
      for (int64_t lane : llvm::seq(getWidth(value)))
        terms.push_back(vector::ExtractOp::create(builder, value, lane));
      value = vector::FromElementsOp::create(builder, value.getType(),
                                             scanRun(terms, carry));
    }
  }
  for (auto [step, value] : llvm::zip_equal(steps, values))
    finish(step, value);
  return carry;
}

void ScanEmitter::run() {
  IndexExpr count = ceilDiv(blockVectors, stepCount * groups.size);
  builder.forEach(count, getIdentity(),
                  [&](const IndexExpr &iteration, Total carry) {
                    carry = runIteration(iteration, std::move(carry));
                    // The next iteration writes what this one has read.
                    if (warps > 1 && count != 1)
                      emitter.synchronize();
                    return carry;
                  });
}

void cuda::emitScan(BlockEmitter &emitter, const ScanKernel &scan,
                    const ThreadGroups &groups, const IndexExpr &task) {
  ScanEmitter(emitter, scan, groups, task).run();
}
