//===- FewRowsEmitter.cpp - Products of a few rows ------------------------===//
//
// A few neighbouring *lanes* take consecutive vectors of one column's terms.
// The rest of the warp takes other columns, each in a *slot*, and the other
// warps take the vectors that follow. With 4 lanes and 2 warps:
//
//   slot 0   w0 w0 w0 w0 w1 w1 w1 w1 w0 w0 ...
//   slot 1   w0 w0 w0 w0 w1 w1 w1 w1 w0 w0 ...
//
// For FMA, a thread multiplies its vectors by every row. For mma it supplies
// only the row of its slot, and the one 8 below. A sum takes its terms in any
// order, so 4 adjacent ones serve as a thread's fragment, as they were loaded.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"
#include "TensorCores.h"

#include "aten-aot/Dialect/Kernel/FewRowsKernel.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;
using Values = LaneBuilder::Values;
using Product = FewRowsKernel::Product;

namespace {

/// One vector of terms.
struct Terms {
  Indices loops;
  Lanes lanes;
  Value active;
};

/// Each warp's totals of one reduction, in shared memory.
struct Partials {
  const Stage *stage;
  SharedArray array;
};

class FewRowsEmitter {
public:
  FewRowsEmitter(BlockEmitter &emitter, kernel::FewRowsAttr tile,
                 const IndexExpr &task);

  void run();

private:
  /// The parallel loops at a row and a column of the block.
  Indices getLoops(const IndexExpr &row, const IndexExpr &column);
  Step getStep(Indices loops, const Terms &terms, const StageValues &known);
  /// Gives `body` all of this thread's vectors, a few at a time.
  Values forEachStep(Values totals,
                     function_ref<Values(ArrayRef<Terms>, Values)> body);
  Value combineLanes(const Stage &stage, Value total);
  Value collect(const Partials &partials, const IndexExpr &position);

  void reduceRows(ArrayRef<const Stage *> reductions);
  void runPrologue();

  Values getRowFactors(const Terms &terms);
  void multiply(const Product &product, ArrayRef<Value> lhs, Value rhs,
                MutableArrayRef<Value> sums);
  Values addProducts(ArrayRef<Terms> steps, Values sums);
  Partials publish(const Product &product, ArrayRef<Value> sums);
  void finish(ArrayRef<Partials> products, const IndexExpr &position);

  BlockEmitter &emitter;
  LaneBuilder &builder;
  FewRowsKernel form;
  kernel::FewRowsAttr tile;
  const Instruction &instruction;
  int64_t warps, slots;
  IndexExpr warp, slot, lane;
  /// The block's corner.
  IndexExpr batch, firstRow, firstColumn;

  /// The rows and the columns of the block whose factors this thread supplies.
  Indices rows, columns;
  /// For each of those rows: its parallel loops, and the prologue's values.
  SmallVector<Indices> rowLoops;
  SmallVector<StageValues> rowValues;
  SmallVector<Partials> statistics;
  /// The sums of one product and one of `columns`, in each thread.
  int64_t sumsPerColumn;
};

} // namespace

FewRowsEmitter::FewRowsEmitter(BlockEmitter &emitter, kernel::FewRowsAttr tile,
                               const IndexExpr &task)
    : emitter(emitter), builder(emitter.getBuilder()),
      form(*FewRowsKernel::match(emitter.getKernel())), tile(tile),
      instruction(*findInstruction(tile.getInstruction())),
      warps(emitter.getNumThreads() / kWarpSize),
      slots(kWarpSize / tile.getLanes()),
      sumsPerColumn(instruction.isByWarp() ? kFragmentSums : tile.getRows()) {
  auto split = [&](const IndexExpr &position, IndexRange sizes) {
    Indices digits = delinearize(position, sizes);
    for (auto [digit, size] : llvm::zip_equal(digits, sizes))
      digit = builder.createVariable(size, builder.index(digit));
    return std::tuple(digits[0], digits[1], digits[2]);
  };
  std::tie(warp, slot, lane) =
      split(emitter.getThread(), {warps, slots, tile.getLanes()});
  std::tie(batch, firstColumn, firstRow) = split(task, form.getGridSizes(tile));
  firstRow = firstRow * tile.getRows();
  firstColumn = firstColumn * tile.getColumns();

  for (int64_t row = 0; row < tile.getRows();
       row += instruction.isByWarp() ? slots : 1) {
    rows.push_back(instruction.isByWarp() ? slot + row : row);
    rowLoops.push_back(getLoops(rows.back(), 0));
  }
  rowValues.resize(rows.size());
  for (int64_t column = 0; column < tile.getColumns(); column += slots)
    columns.push_back(slot + column);
}

Indices FewRowsEmitter::getLoops(const IndexExpr &row,
                                 const IndexExpr &column) {
  // Rows beyond the last repeat it, and nothing is stored of them.
  auto clamp = [&](const IndexExpr &index, FewRowsKernel::Role role) {
    IndexExpr size = form.count(role);
    if (isKnownLess(index, size))
      return index;
    return builder.createVariable(size, builder.index(minOf(index, size - 1)));
  };
  IndexExpr clampedRow = clamp(firstRow + row, FewRowsKernel::Row);
  return form.getLoops(batch, clampedRow,
                       clamp(firstColumn + column, FewRowsKernel::Column));
}

Step FewRowsEmitter::getStep(Indices loops, const Terms &terms,
                             const StageValues &known) {
  loops.append(terms.loops);
  return {{loops, terms.lanes}, terms.active, {}, known};
}

Values FewRowsEmitter::forEachStep(
    Values totals, function_ref<Values(ArrayRef<Terms>, Values)> body) {
  IndexExpr length = form.countTerms();
  int64_t width = tile.getWidth(), stride = warps * tile.getLanes() * width;
  auto iterate = [&](const IndexExpr &iteration, Values carried) {
    SmallVector<Terms, 4> steps;
    for (int64_t step : llvm::seq(tile.getSteps())) {
      IndexExpr first = (iteration * tile.getSteps() + step) * stride +
                        (warp * tile.getLanes() + lane) * width;
      Lanes lanes = builder.createLanes(width);
      IndexExpr term = first + lanes.getIndex();
      if (!exactDiv(length, width))
        lanes =
            builder.restrict(lanes, builder.isNegative(term - length, lanes));
      steps.push_back({delinearize(term, form.kernel->getReducedSizes()), lanes,
                       emitter.isLess(first, length)});
    }
    return body(steps, std::move(carried));
  };
  return builder.forEach(asSize(ceilDiv(length, stride * tile.getSteps())),
                         std::move(totals), iterate);
}

Value FewRowsEmitter::combineLanes(const Stage &stage, Value total) {
  for (int64_t distance = tile.getLanes() / 2; distance > 0; distance /= 2)
    total = builder.combine(*getCombiner(stage.op), total,
                            emitter.exchange(total, distance));
  return total;
}

Value FewRowsEmitter::collect(const Partials &partials,
                              const IndexExpr &position) {
  auto read = [&](int64_t number) {
    return emitter.read(partials.array,
                        position + number * partials.array.size / warps, 1, 1);
  };
  Value total = read(0);
  for (int64_t number : llvm::seq<int64_t>(1, warps))
    total =
        builder.combine(*getCombiner(partials.stage->op), total, read(number));
  return total;
}

//===----------------------------------------------------------------------===//
// The statistics of the rows
//===----------------------------------------------------------------------===//

void FewRowsEmitter::reduceRows(ArrayRef<const Stage *> reductions) {
  // These have all rows of one reduction, then of the next.
  Values totals;
  for (const Stage *stage : reductions)
    totals.append(rows.size(), builder.identity(*getCombiner(stage->op),
                                                stage->getType(), 1));
  auto addStep = [&](const Terms &terms, Values next) {
    for (size_t row : llvm::seq(rows.size())) {
      Step step = getStep(rowLoops[row], terms, rowValues[row]);
      for (auto [number, stage] : llvm::enumerate(reductions)) {
        Combiner combiner = *getCombiner(stage->op);
        Value vector = emitter.accumulate(
            *stage,
            builder.identity(combiner, stage->getType(), tile.getWidth()),
            step.point, step.known);
        Value &total = next[number * rows.size() + row];
        total =
            builder.combine(combiner, total, builder.fold(combiner, vector, 1));
      }
    }
    return next;
  };
  totals = forEachStep(totals, [&](ArrayRef<Terms> steps, Values next) {
    for (const Terms &terms : steps)
      next = emitter.guard(terms.active, next,
                           [&] { return addStep(terms, next); });
    return next;
  });

  // For FMA, every slot has found the same.
  Value writes = emitter.isLess(instruction.isByWarp() ? lane : lane + slot, 1);
  const Value *total = totals.begin();
  for (const Stage *stage : reductions) {
    SharedArray array =
        emitter.allocate(stage->getType(), warps * tile.getRows());
    for (const IndexExpr &row : rows) {
      Value value = combineLanes(*stage, *total++);
      emitter.guard(writes, [&] {
        emitter.write(value, array, warp * tile.getRows() + row, 1);
      });
    }
    statistics.push_back({stage, array});
  }
  emitter.synchronize();
  for (const Partials &partials :
       ArrayRef(statistics).take_back(reductions.size()))
    for (auto [row, known] : llvm::zip_equal(rows, rowValues))
      known[partials.stage] = collect(partials, row);
}

void FewRowsEmitter::runPrologue() {
  for (unsigned phase : llvm::seq(form.kernel->getNumPhases())) {
    SmallVector<const Stage *> reductions;
    for (const Stage *stage : form.prologue) {
      if (stage->phase != phase)
        continue;
      if (stage->kind == Stage::Reduction)
        reductions.push_back(stage);
      else
        for (auto [loops, known] : llvm::zip_equal(rowLoops, rowValues))
          emitter.emit(*stage, {loops, {}}, known);
    }
    if (!reductions.empty())
      reduceRows(reductions);
  }
}

//===----------------------------------------------------------------------===//
// The products
//===----------------------------------------------------------------------===//

/// All rows of one product, then of the next.
Values FewRowsEmitter::getRowFactors(const Terms &terms) {
  // Under one guard, the products that have the same left factor share its
  // code.
  return emitter.guard(terms.active, {}, [&] {
    Values factors;
    for (const Product &product : form.products) {
      for (auto [loops, known] : llvm::zip_equal(rowLoops, rowValues)) {
        Step step = getStep(loops, terms, known);
        factors.push_back(emitter.zeroMasked(
            emitter.compute(*product.stage, product.lhs, step), terms.lanes));
      }
    }
    return factors;
  });
}

void FewRowsEmitter::multiply(const Product &product, ArrayRef<Value> lhs,
                              Value rhs, MutableArrayRef<Value> sums) {
  auto extract = [&](Value vector, int64_t position) -> Value {
    return getWidth(vector) == 1
               ? vector
               : vector::ExtractOp::create(builder, vector, position);
  };
  if (!instruction.isByWarp()) {
    Type type = product.stage->getType();
    Value right = emitter.widenTo(rhs, product.rhs.getType(), type);
    for (auto [row, sum] : llvm::zip_equal(lhs, sums)) {
      Value left = emitter.widenTo(row, product.lhs.getType(), type);
      for (int64_t term : llvm::seq(tile.getWidth())) {
        Value factor = extract(left, term);
        sum = builder.multiplyAdd(factor, extract(right, term), sum);
      }
    }
    return;
  }

  auto words = VectorType::get(tile.getWidth() / 2, builder.getI32Type());
  auto toWords = [&](Value halves) -> Value {
    return vector::BitCastOp::create(builder, words, halves);
  };
  Value upper = toWords(lhs.front()), right = toWords(rhs);
  Value lower =
      lhs.size() > 1 ? toWords(lhs.back()) : builder.constant(words, 0);
  for (int64_t word = 0; word < words.getNumElements(); word += 2) {
    Values left = {extract(upper, word), extract(lower, word),
                   extract(upper, word + 1), extract(lower, word + 1)};
    multiplyFragments(builder, instruction, left,
                      Values{extract(right, word), extract(right, word + 1)},
                      sums);
  }
}

/// The sums are by product, then by column.
Values FewRowsEmitter::addProducts(ArrayRef<Terms> steps, Values sums) {
  // All weights are on their way before any is needed.
  SmallVector<Step, 0> loads;
  for (const Terms &terms : steps) {
    for (const IndexExpr &column : columns) {
      Step &step = loads.emplace_back(
          getStep(getLoops(0, column), terms, rowValues.front()));
      step.active =
          emitter.both(step.active, emitter.isLess(column, tile.getColumns()));
      step.active = emitter.both(
          step.active, emitter.isLess(firstColumn + column,
                                      form.count(FewRowsKernel::Column)));
      emitter.load(step, form.weights);
    }
  }

  Step *load = loads.begin();
  for (const Terms &terms : steps) {
    Values lhs = getRowFactors(terms);
    for (size_t column : llvm::seq(columns.size())) {
      Step &step = *load++;
      Values rhs = emitter.guard(step.active, {}, [&] {
        Values factors;
        for (const Product &product : form.products)
          factors.push_back(emitter.zeroMasked(
              emitter.compute(*product.stage, product.rhs, step), terms.lanes));
        return factors;
      });
      for (auto [number, product] : llvm::enumerate(form.products))
        multiply(product,
                 ArrayRef(lhs).slice(number * rows.size(), rows.size()),
                 rhs[number],
                 MutableArrayRef(sums).slice(
                     (number * columns.size() + column) * sumsPerColumn,
                     sumsPerColumn));
    }
  }
  return sums;
}

/// Neighbouring threads write neighbouring words. For FMA the sums then lie in
/// row-major order, and for mma as they did in the registers.
Partials FewRowsEmitter::publish(const Product &product, ArrayRef<Value> sums) {
  int64_t count =
      std::ssize(sums) * (instruction.isByWarp() ? kWarpSize : slots);
  SharedArray array = emitter.allocate(product.stage->getType(), warps * count);
  for (int64_t number : llvm::seq(std::ssize(sums))) {
    if (instruction.isByWarp()) {
      emitter.write(sums[number], array,
                    warp * count + number * kWarpSize + slot * kQuad + lane, 1);
      continue;
    }
    Value sum = combineLanes(*product.stage, sums[number]);
    IndexExpr position = number % sumsPerColumn * std::ssize(columns) * slots +
                         columns[number / sumsPerColumn];
    emitter.guard(emitter.isLess(lane, 1), [&] {
      emitter.write(sum, array, warp * count + position, 1);
    });
  }
  return {product.stage, array};
}

/// Adds up the warps' sums at one position, and runs the epilogue on them.
void FewRowsEmitter::finish(ArrayRef<Partials> products,
                            const IndexExpr &position) {
  int64_t width = std::ssize(columns) * slots;
  IndexExpr row = floorDiv(position, width), column = floorMod(position, width);
  Value exists = emitter.isLess(position, products.front().array.size / warps);
  if (instruction.isByWarp()) {
    // The position's digits: the fragment, its upper or lower rows, the column
    // in a pair, the slot and the lane. See TensorCores.h.
    Indices at =
        delinearize(position, {std::ssize(columns) + 1, 2, 2, slots, kQuad});
    row = at[1] * slots + at[3];
    column = at[0] * slots + at[4] * 2 + at[2];
  }
  for (const auto &[index, size] :
       {std::pair(row, IndexExpr(tile.getRows())),
        std::pair(column, IndexExpr(tile.getColumns())),
        std::pair(firstRow + row, form.count(FewRowsKernel::Row)),
        std::pair(firstColumn + column, form.count(FewRowsKernel::Column))})
    exists = emitter.both(exists, emitter.isLess(index, size));

  emitter.guard(exists, [&] {
    Point point{getLoops(row, column), {}};
    StageValues known;
    for (const Partials &partials : statistics)
      known[partials.stage] = collect(partials, row);
    for (const Partials &partials : products)
      known[partials.stage] = collect(partials, position);
    for (const Stage &stage : form.kernel->getStages())
      if (stage.result)
        emitter.storeResult(stage, emitter.emit(stage, point, known), point);
  });
}

void FewRowsEmitter::run() {
  runPrologue();
  size_t count = columns.size() * sumsPerColumn;
  Values sums;
  for (const Product &product : form.products)
    sums.append(count, builder.constant(product.stage->getType(), 0));
  sums = forEachStep(sums, [&](ArrayRef<Terms> steps, Values carried) {
    return addProducts(steps, std::move(carried));
  });

  SmallVector<Partials> partials;
  for (auto [number, product] : llvm::enumerate(form.products))
    partials.push_back(
        publish(product, ArrayRef(sums).slice(number * count, count)));
  emitter.synchronize();
  int64_t threads = emitter.getNumThreads();
  builder.forEach(ceilDiv(partials.front().array.size / warps, threads),
                  [&](const IndexExpr &round) {
                    finish(partials, round * threads + emitter.getThread());
                  });
}

void cuda::emitFewRows(BlockEmitter &emitter, const Variant &variant,
                       const IndexExpr &task) {
  FewRowsEmitter(emitter, cast<kernel::FewRowsAttr>(variant.attribute), task)
      .run();
}
