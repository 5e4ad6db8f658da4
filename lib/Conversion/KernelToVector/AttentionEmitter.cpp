//===- AttentionEmitter.cpp - Attention's matrices on a CPU ---------------===//

#include "AttentionEmitter.h"

#include "AMX.h"
#include "DotProducts.h"
#include "Pieces.h"
#include "Polynomials.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;
using kernel::Side;
using Values = LaneBuilder::Values;

/// AMX has two tiles of sums each way.
static constexpr int64_t kTilesSide = 2 * amx::kSide;

static IndexExpr roundUp(const IndexExpr &count, int64_t multiple) {
  return ceilDiv(count, multiple) * multiple;
}

AttentionEmitter::AttentionEmitter(Kernel &kernel, LaneBuilder &builder,
                                   kernel::AttendOp op)
    : TaskEmitter(kernel, builder, op.getParentOp()),
      attention(*AttentionKernel::match(kernel, Target::of(op))),
      schedule(op.getSchedule()),
      instruction(*findInstruction(schedule.getInstruction())),
      factorType(Instruction::getType(op.getContext(), instruction.lhs)),
      wordType(instruction.isOnRegisters() ? factorType : builder.getI32Type()),
      lanes(instruction.getColumns(attention.target, attention.sumType)),
      wordTerms(instruction.getAdjacentTerms()) {}

void AttentionEmitter::lowerTileOp(Operation *) {
  emitAttentionTask(*this, *this, builder, attention, schedule,
                    getIndices(grid.getBody()->getArguments()));
}

void AttentionEmitter::surroundTasks(function_ref<void()> emitTasks) {
  if (!instruction.isOnTiles())
    return emitTasks();
  amx::withTiles(builder, allocateScratch(builder.getI8Type(), amx::kRowBytes),
                 emitTasks);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

AttentionEmitter::RegisterShape
AttentionEmitter::chooseShape(int64_t columns) const {
  constexpr int64_t kMaxRows = 8, kMaxVectors = 8;
  if (instruction.isOnTiles())
    return {kTilesSide, 2};
  int64_t registers = attention.target.getCPU().getVectorRegisters();
  int64_t all = llvm::divideCeilSigned(columns, lanes);
  int64_t height = attention.gradient
                       ? kMaxRows
                       : attention.queries.getConstant().value_or(kMaxRows);
  RegisterShape best{1, 1};
  double least = INFINITY;
  for (int64_t vectors : llvm::seq<int64_t>(1, kMaxVectors + 1)) {
    for (int64_t rows : llvm::seq<int64_t>(1, std::min(height, kMaxRows) + 1)) {
      if (rows * vectors + std::min(rows, vectors) + 1 > registers)
        continue;
      // Loads overlap with the products, but not entirely.
      double step =
          static_cast<double>(std::max(rows * vectors, kSumsInFlight)) +
          static_cast<double>(rows + vectors) / 4;
      double cost = step *
                    static_cast<double>(llvm::divideCeilSigned(all, vectors)) /
                    static_cast<double>(rows);
      if (cost < least) {
        least = cost;
        best = {rows, vectors};
      }
    }
  }
  return best;
}

Sums AttentionEmitter::allocateRows(Type type, int64_t rows, int64_t columns) {
  columns = std::max(
      *roundUp(columns, chooseShape(columns).vectors * lanes).getConstant(),
      *roundUp(columns, getSweepWidth()).getConstant());
  // An odd number of cache lines spreads a panel over the sets.
  int64_t line = kCacheLine / getElementBytes(type);
  int64_t pitch = (llvm::divideCeilSigned(columns, line) | 1) * line;
  return {
      allocateScratch(type, llvm::alignToPowerOf2(rows, kTilesSide) * pitch),
      pitch};
}

Sums AttentionEmitter::allocateSums(int64_t rows, int64_t columns) {
  return allocateRows(attention.sumType, rows, columns);
}

Sums AttentionEmitter::allocateStatistic(int64_t rows) {
  return {allocateScratch(attention.sumType, rows * getSweepWidth()),
          getSweepWidth()};
}

void AttentionEmitter::allocateBeside(Matrix &matrix, const Sums &source) {
  Sums memory =
      factorType == attention.sumType
          ? source
          : allocateRows(factorType, matrix.rows.most, matrix.columns.most);
  matrix.buffer = memory.buffer;
  matrix.pitch = memory.pitch;
}

Value AttentionEmitter::readWords(const Matrix &matrix, bool hasTermsAsRows,
                                  const IndexExpr &row,
                                  const IndexExpr &column) {
  auto read = [&](const IndexExpr &at, const IndexExpr &first, int64_t width) {
    return matrix.readPadded(builder, factorType, at, first,
                             builder.createLanes(width));
  };
  if (wordTerms == 1)
    return read(row, column, lanes);
  Value terms;
  if (hasTermsAsRows) {
    Value even = read(row * 2, column, lanes);
    terms = vector::InterleaveOp::create(builder, even,
                                         read(row * 2 + 1, column, lanes));
  } else {
    terms = read(row, column * 2, 2 * lanes);
  }
  return vector::BitCastOp::create(builder, VectorType::get(lanes, wordType),
                                   terms);
}

Operand AttentionEmitter::prepare(Matrix &matrix, Side side,
                                  bool hasLinesAsRows) {
  const Extent &lines = hasLinesAsRows ? matrix.rows : matrix.columns;
  const Extent &terms = hasLinesAsRows ? matrix.columns : matrix.rows;
  // FMA broadcasts each element of its left factor, wherever that lies.
  bool transposes =
      side == Side::Rhs ? hasLinesAsRows : !hasLinesAsRows && wordTerms > 1;
  bool isAsItLies = !transposes && (hasLinesAsRows || wordTerms == 1);
  if (isAsItLies && matrix.buffer.pointer)
    return {lines,
            terms,
            {matrix.buffer.pointer, wordType, kCacheLine},
            matrix.pitch / wordTerms,
            hasLinesAsRows};

  // All that an instruction reads is filled: garbage could be slow, or a NaN.
  auto padLines = [&](const Extent &extent, bool isPanels) {
    int64_t multiple = isPanels || instruction.isOnTiles()
                           ? chooseShape(extent.most).vectors * lanes
                           : 1;
    return Extent{roundUp(extent.count, multiple),
                  *roundUp(extent.most, multiple).getConstant()};
  };
  auto countWords = [&](const IndexExpr &count) {
    return ceilDiv(count, instruction.terms) * (instruction.terms / wordTerms);
  };
  Extent rows = padLines(lines, side == Side::Rhs || !hasLinesAsRows);
  Extent columns{countWords(terms.count),
                 *countWords(terms.most).getConstant()};
  if (!hasLinesAsRows)
    std::swap(rows, columns);
  else if (isAsItLies && wordTerms == 1)
    columns = padLines(terms, /*isPanels=*/true); // It may be a right one too.

  Sums to = transposes ? allocateRows(wordType, columns.most, rows.most)
                       : allocateRows(wordType, rows.most, columns.most);
  int64_t height = transposes ? lanes : 1;
  builder.forEach(ceilDiv(rows.count, height), [&](const IndexExpr &down) {
    builder.forEach(
        ceilDiv(columns.count, lanes), [&](const IndexExpr &across) {
          IndexExpr row = down * height, column = across * lanes;
          Values vectors;
          for (int64_t number : llvm::seq(height))
            vectors.push_back(
                readWords(matrix, !hasLinesAsRows, row + number, column));
          if (transposes) {
            transposeVectors(builder, vectors);
            std::swap(row, column);
          }
          Lanes all = builder.createLanes(lanes);
          for (auto [number, vector] : llvm::enumerate(vectors))
            builder.store(vector, to.buffer,
                          (row + static_cast<int64_t>(number)) * to.pitch +
                              column + all.getIndex(),
                          all);
        });
  });
  if (isAsItLies) {
    matrix.buffer = to.buffer;
    matrix.pitch = to.pitch * wordTerms;
  }
  return {lines, terms, to.buffer, to.pitch, hasLinesAsRows != transposes};
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

void AttentionEmitter::multiplyInRegisters(const Operand &lhs,
                                           const Operand &rhs, const Sums &sums,
                                           bool adds, IndexRange rows,
                                           const IndexExpr &column) {
  constexpr int64_t kUnroll = 4;
  int64_t vectors = chooseShape(rhs.lines.most).vectors;
  Lanes all = builder.createLanes(lanes);
  IndexExpr first = column + all.getIndex();
  auto addWord = [&](const IndexExpr &word, Values totals) {
    Values left(rows.size()), right(vectors);
    auto add = [&](int64_t row, int64_t vector) {
      if (!left[row])
        left[row] = builder.spread(
            builder.load(lhs.buffer,
                         lhs.hasLinesAsRows ? rows[row] * lhs.pitch + word
                                            : word * lhs.pitch + rows[row],
                         {}),
            lanes);
      if (!right[vector])
        right[vector] = builder.load(
            rhs.buffer, word * rhs.pitch + first + vector * lanes, all);
      Value &total = totals[row * vectors + vector];
      total = instruction.isOnRegisters()
                  ? builder.multiplyAdd(left[row], right[vector], total)
                  : buildDotProduct(builder, instruction.opcode, total,
                                    left[row], right[vector]);
    };
    // The factor with fewer registers stays in them.
    int64_t height = std::ssize(rows);
    for (int64_t number : llvm::seq(height * vectors))
      if (vectors <= height)
        add(number / vectors, number % vectors);
      else
        add(number % height, number / height);
    return totals;
  };

  IndexExpr words = ceilDiv(rhs.terms.count, wordTerms);
  IndexExpr steps = floorDiv(words, kUnroll);
  Values totals(rows.size() * vectors,
                builder.identity(Combiner::addf, attention.sumType, lanes));
  totals =
      builder.forEach(steps, totals, [&](const IndexExpr &step, Values known) {
        for (int64_t word : llvm::seq(kUnroll))
          known = addWord(step * kUnroll + word, known);
        return known;
      });
  totals = builder.forEach(words - steps * kUnroll, totals,
                           [&](const IndexExpr &word, const Values &known) {
                             return addWord(steps * kUnroll + word, known);
                           });

  auto locate = [&](int64_t number) {
    return rows[number / vectors] * sums.pitch + first +
           number % vectors * lanes;
  };
  // Two rows may be the same one, so all are read before any is written.
  for (int64_t number : llvm::seq(adds ? std::ssize(totals) : 0))
    totals[number] =
        builder.combine(Combiner::addf, totals[number],
                        builder.load(sums.buffer, locate(number), all));
  for (int64_t number : llvm::seq(std::ssize(totals)))
    builder.store(totals[number], sums.buffer, locate(number), all);
}

void AttentionEmitter::multiplyOnTiles(const Operand &lhs, const Operand &rhs,
                                       const Sums &sums, bool adds) {
  using namespace amx;
  auto multiplyAt = [&](const IndexExpr &row, const IndexExpr &column) {
    auto forEachTile = [&](StringRef name) {
      for (int64_t number : llvm::seq(4))
        call(builder, name, kSums + number,
             name == "tilezero"
                 ? SmallVector<Value>()
                 : locate(builder, sums.buffer,
                          (row + number / 2 * kSide) * sums.pitch + column +
                              number % 2 * kSide,
                          sums.pitch));
    };
    forEachTile(adds ? "tileloadd64" : "tilezero");
    builder.forEach(
        ceilDiv(rhs.terms.count, instruction.terms),
        [&](const IndexExpr &step) {
          for (int64_t down : llvm::seq(2)) {
            call(builder, "tileloadd64", kLhs + down,
                 locate(builder, lhs.buffer,
                        (row + down * kSide) * lhs.pitch + step * kSide,
                        lhs.pitch));
            for (int64_t across : llvm::seq(2)) {
              if (down == 0)
                call(builder, "tileloadd64", kRhs + across,
                     locate(builder, rhs.buffer,
                            step * kSide * rhs.pitch + column + across * kSide,
                            rhs.pitch));
              call(builder, instruction.name,
                   {kSums + down * 2 + across, kLhs + down, kRhs + across});
            }
          }
        });
    forEachTile("tilestored64");
  };
  builder.forEach(
      ceilDiv(rhs.lines.count, kTilesSide), [&](const IndexExpr &across) {
        builder.forEach(ceilDiv(lhs.lines.count, kTilesSide),
                        [&](const IndexExpr &down) {
                          multiplyAt(down * kTilesSide, across * kTilesSide);
                        });
      });
}

void AttentionEmitter::multiply(const Operand &lhs, const Operand &rhs,
                                const Sums &sums, bool adds) {
  if (instruction.isOnTiles())
    return multiplyOnTiles(lhs, rhs, sums, adds);
  RegisterShape shape = chooseShape(rhs.lines.most);
  const IndexExpr &rows = lhs.lines.count;
  IndexExpr tiles = floorDiv(rows, shape.rows),
            rest = rows - tiles * shape.rows;
  int64_t panel = shape.vectors * lanes;
  builder.forEach(
      ceilDiv(rhs.lines.count, panel), [&](const IndexExpr &across) {
        auto multiplyRows = [&](const IndexExpr &first, int64_t height) {
          Indices own;
          for (int64_t row : llvm::seq(height))
            own.push_back(first + row);
          multiplyInRegisters(lhs, rhs, sums, adds, own, across * panel);
        };
        builder.forEach(tiles, [&](const IndexExpr &tile) {
          multiplyRows(tile * shape.rows, shape.rows);
        });
        if (std::optional<int64_t> known = rest.getConstant()) {
          if (*known > 0)
            multiplyRows(rows - rest, *known);
          return;
        }
        builder.forEach(ceilDiv(rest, 2), [&](const IndexExpr &pair) {
          IndexExpr first = rows - rest + pair * 2;
          multiplyInRegisters(lhs, rhs, sums, adds,
                              {first, minOf(first + 1, rows - 1)},
                              across * panel);
        });
      });
}

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

void AttentionEmitter::forEachRow(const Extent &rows,
                                  function_ref<void(const Position &)> body) {
  builder.forEach(rows.count, [&](const IndexExpr &row) {
    body({row, row, row, builder.constant(builder.getI1Type(), 1)});
  });
}

Values AttentionEmitter::forEachVector(const Extent &columns, Values carried,
                                       VectorFn body) {
  int64_t width = getSweepWidth();
  IndexExpr whole = floorDiv(columns.count, width);
  carried = builder.forEach(
      whole, carried, [&](const IndexExpr &step, const Values &values) {
        Lanes all = builder.createLanes(width);
        IndexExpr at = step * width + all.getIndex();
        return body({at, at, at, builder.constant(builder.getI1Type(), 1), all},
                    values);
      });
  IndexExpr rest = columns.count - whole * width;
  return builder.when(builder.isNegative(-rest), carried, [&] {
    Lanes all = builder.createLanes(width);
    Value exists = builder.isNegative(all.getIndex() - rest, all);
    IndexExpr at = whole * width + all.getIndex();
    return body({at, at, at, exists, builder.restrict(all, exists)}, carried);
  });
}

Value AttentionEmitter::reduceRow(Value vector,
                                  function_ref<Value(Value, Value)> combine) {
  for (int64_t half = getWidth(vector) / 2; half > 0; half /= 2) {
    auto getHalf = [&](int64_t start) -> Value {
      return vector::ShuffleOp::create(
          builder, vector, vector,
          llvm::to_vector(llvm::seq(start, start + half)));
    };
    Value low = getHalf(0);
    vector = combine(low, getHalf(half));
  }
  return builder.spread(vector::ExtractOp::create(builder, vector, 0),
                        getSweepWidth());
}

Value AttentionEmitter::exponentiate(Value vector) {
  if (attention.sumType.isF32())
    return buildSmallExp(builder, vector);
  return math::ExpOp::create(builder, vector);
}
