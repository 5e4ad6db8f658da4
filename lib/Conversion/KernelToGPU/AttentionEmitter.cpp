//===- AttentionEmitter.cpp - Attention's matrices on a GPU ---------------===//
//
// Factors lie in shared memory as they do in global memory, and ldmatrix
// transposes where it has to. Each warp has 16 rows of sums, which its threads
// hold as the fragments of mma, also when they multiply with FMA.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"
#include "TensorCores.h"
#include "aten-aot/Conversion/KernelCommon/GridLowering.h"
#include "aten-aot/Conversion/KernelCommon/MatrixEmitter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;
using kernel::Side;
using Values = LaneBuilder::Values;

/// The rows of a warp, and the side of the four matrices of an ldmatrix.
static constexpr int64_t kWarpSide = 2 * kMatrixSide;
/// A fragment gives a thread this many adjacent columns.
static constexpr int64_t kPair = 2;

static int64_t pad(int64_t size) {
  return llvm::alignToPowerOf2(size, kWarpSide);
}

namespace {
class AttentionEmitter : public GridLowering, private MatrixEmitter {
public:
  AttentionEmitter(BlockEmitter &emitter, kernel::GridOp grid)
      : GridLowering(emitter.getBuilder(), grid), emitter(emitter),
        attention(
            *AttentionKernel::match(emitter.getKernel(), Target::of(grid))),
        schedule((*grid.getOps<kernel::AttendOp>().begin()).getSchedule()),
        instruction(*findInstruction(schedule.getInstruction())),
        factorType(Instruction::getType(grid.getContext(), instruction.lhs)),
        chunk(kVectorBytes / getElementBytes(factorType)) {}

private:
  using Values = LaneBuilder::Values;

  void lowerTileOp(Operation *) override {
    emitAttentionTask(*this, emitter, builder, attention, schedule,
                      getIndices(grid.getBody()->getArguments()));
  }

  int64_t getSweepWidth() const override { return kPair; }
  Sums allocateSums(int64_t, int64_t columns) override {
    return allocateRegisters(pad(columns) / kQuad);
  }
  Sums allocateStatistic(int64_t) override { return allocateRegisters(kPair); }
  void allocateBeside(Matrix &matrix, const Sums &) override {
    allocateShared(matrix);
  }
  Operand prepare(Matrix &matrix, Side side, bool hasLinesAsRows) override;
  void multiply(const Operand &lhs, const Operand &rhs, const Sums &sums,
                bool adds) override;
  void synchronize() override { emitter.synchronize(); }
  void forEachRow(const Extent &rows,
                  function_ref<void(const Position &)> body) override;
  Values forEachVector(const Extent &columns, Values carried,
                       VectorFn body) override;
  Value reduceRow(Value vector,
                  function_ref<Value(Value, Value)> combine) override;
  Value exponentiate(Value vector) override {
    return math::ExpOp::create(builder, vector);
  }

  IndexExpr getWarpRow() {
    return emitter.getThreadDigit(kWarpSize,
                                  emitter.getNumThreads() / kWarpSize) *
           kWarpSide;
  }
  /// How many of a thread's two rows can exist.
  int64_t countOwnRows(const Extent &rows) const {
    return !attention.gradient && !instruction.isByWarp() &&
                   rows.count.getConstant().value_or(kWarpSide) <= kMatrixSide
               ? 1
               : 2;
  }

  Sums allocateRegisters(int64_t columns);
  void allocateShared(Matrix &matrix);
  void stage(Matrix &matrix);
  Values loadFragments(const Operand &operand, Side side, const IndexExpr &line,
                       int64_t term);
  /// These take the sums of each fragment in turn.
  Values addByWarp(const Operand &lhs, const Operand &rhs, Values sums);
  Values addByThread(const Operand &lhs, const Operand &rhs, Values sums);

  BlockEmitter &emitter;
  AttentionKernel attention;
  kernel::KeyBlocksAttr schedule;
  const Instruction &instruction;
  Type factorType;
  /// The elements of the widest access.
  int64_t chunk;
};
} // namespace

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// Every access has a constant offset, so LLVM keeps the array in registers.
Sums AttentionEmitter::allocateRegisters(int64_t columns) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&builder.getBlock()
                                        ->getParent()
                                        ->getParentOfType<gpu::GPUFuncOp>()
                                        .front());
  Value pointer = LLVM::AllocaOp::create(
      builder, builder.getType<LLVM::LLVMPointerType>(), attention.sumType,
      builder.constant(builder.getI32Type(), 2 * columns), kVectorBytes);
  return {{pointer, attention.sumType, kVectorBytes}, columns};
}

/// With one more chunk in each, 8 consecutive rows lie in different banks.
void AttentionEmitter::allocateShared(Matrix &matrix) {
  matrix.pitch = pad(matrix.columns.most) + chunk;
  matrix.buffer =
      emitter.allocateBuffer(factorType, pad(matrix.rows.most) * matrix.pitch);
}

void AttentionEmitter::stage(Matrix &matrix) {
  constexpr int64_t kMaxLoads = 8;
  allocateShared(matrix);
  int64_t across = pad(matrix.columns.most) / chunk;
  int64_t all = pad(matrix.rows.most) * across;
  int64_t steps = llvm::divideCeilSigned(all, emitter.getNumThreads());
  int64_t loads = std::gcd(steps, kMaxLoads);
  builder.forEach(steps / loads, [&](const IndexExpr &round) {
    Lanes lanes = builder.createLanes(chunk);
    SmallVector<std::pair<Value, IndexExpr>> chunks;
    for (int64_t load : llvm::seq(loads)) {
      // Threads that are left over load the last chunk again, and store
      // nothing.
      IndexExpr number = (round * loads + load) * emitter.getNumThreads() +
                         emitter.getThread();
      IndexExpr own = minOf(number, all - 1);
      IndexExpr row = makeVariable(floorDiv(own, across), all / across);
      IndexExpr column = makeVariable(floorMod(own, across), across) * chunk;
      chunks.emplace_back(
          matrix.readPadded(builder, factorType, row, column, lanes), number);
    }
    for (const auto &[value, number] : chunks)
      emitter.guard(emitter.isLess(number, all), [&] {
        builder.store(value, matrix.buffer,
                      (number + floorDiv(number, across)) * chunk +
                          lanes.getIndex(),
                      lanes);
      });
  });
}

Operand AttentionEmitter::prepare(Matrix &matrix, Side, bool hasLinesAsRows) {
  if (!matrix.buffer.pointer)
    stage(matrix);
  return {hasLinesAsRows ? matrix.rows : matrix.columns,
          hasLinesAsRows ? matrix.columns : matrix.rows, matrix.buffer,
          matrix.pitch, hasLinesAsRows};
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

/// The fragments of 16 lines by 16 terms, in the order in which mma takes them.
Values AttentionEmitter::loadFragments(const Operand &operand, Side side,
                                       const IndexExpr &line, int64_t term) {
  IndexExpr lineHalf = emitter.getThreadDigit(kMatrixSide, 2),
            termHalf = emitter.getThreadDigit(kWarpSide, 2);
  if (side == Side::Rhs)
    std::swap(lineHalf, termHalf);
  IndexExpr row = line + lineHalf * kMatrixSide,
            column = term + termHalf * kMatrixSide;
  if (!operand.hasLinesAsRows)
    std::swap(row, column);
  return loadMatrices(
      builder,
      builder.getAddress(operand.buffer,
                         (row + emitter.getThreadDigit(1, kMatrixSide)) *
                                 operand.pitch +
                             column),
      !operand.hasLinesAsRows);
}

Values AttentionEmitter::addByWarp(const Operand &lhs, const Operand &rhs,
                                   Values sums) {
  for (int64_t term = 0; term < rhs.terms.most; term += instruction.terms) {
    Values left = loadFragments(lhs, Side::Lhs, getWarpRow(), term);
    MutableArrayRef<Value> rest = sums;
    for (int64_t line = 0; line < rhs.lines.most; line += kWarpSide) {
      Values right = loadFragments(rhs, Side::Rhs, line, term);
      for (size_t word = 0; word < right.size(); word += kRhsWords) {
        multiplyFragments(builder, instruction, left,
                          ArrayRef(right).slice(word, kRhsWords),
                          rest.take_front(kFragmentSums));
        rest = rest.drop_front(kFragmentSums);
      }
    }
  }
  return sums;
}

Values AttentionEmitter::addByThread(const Operand &lhs, const Operand &rhs,
                                     Values sums) {
  IndexExpr firstRow =
      getWarpRow() + emitter.getThreadDigit(kQuad, kMatrixSide);
  IndexExpr firstColumn = emitter.getThreadDigit(1, kQuad) * kPair;
  auto addChunk = [&](const IndexExpr &step, Values totals) {
    // LLVM joins the loads of adjacent elements.
    auto load = [&](const Operand &operand, const IndexExpr &line,
                    int64_t number) {
      IndexExpr term = step * chunk + number;
      return builder.load(operand.buffer,
                          operand.hasLinesAsRows ? line * operand.pitch + term
                                                 : term * operand.pitch + line,
                          {});
    };
    for (auto [position, total] : llvm::enumerate(totals)) {
      auto [fragment, own] =
          std::div(static_cast<int64_t>(position), kFragmentSums);
      if (own / kPair >= countOwnRows(lhs.lines))
        continue;
      for (int64_t term : llvm::seq(chunk)) {
        Value left = load(lhs, firstRow + own / kPair * kMatrixSide, term);
        total = builder.multiplyAdd(
            left,
            load(rhs, firstColumn + fragment * kMatrixSide + own % kPair, term),
            total);
      }
    }
    return totals;
  };
  return builder.forEach(ceilDiv(rhs.terms.count, chunk), std::move(sums),
                         addChunk);
}

void AttentionEmitter::multiply(const Operand &lhs, const Operand &rhs,
                                const Sums &sums, bool adds) {
  Indices slots;
  for (int64_t first = 0; first < sums.pitch; first += kPair)
    for (int64_t own : llvm::seq(kFragmentSums))
      slots.push_back(own / kPair * sums.pitch + first + own % kPair);
  Values totals;
  for (const IndexExpr &slot : slots)
    totals.push_back(adds ? builder.load(sums.buffer, slot, {})
                          : builder.constant(attention.sumType, 0));
  totals = instruction.isByWarp() ? addByWarp(lhs, rhs, totals)
                                  : addByThread(lhs, rhs, totals);
  for (auto [total, slot] : llvm::zip_equal(totals, slots))
    builder.store(total, sums.buffer, slot, {});
}

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

void AttentionEmitter::forEachRow(const Extent &rows,
                                  function_ref<void(const Position &)> body) {
  IndexExpr first = getWarpRow() + emitter.getThreadDigit(kQuad, kMatrixSide);
  for (int64_t slot : llvm::seq(countOwnRows(rows))) {
    IndexExpr row = first + slot * kMatrixSide;
    body({row, minOf(row, rows.count - 1), slot,
          emitter.isLess(row, rows.count)});
  }
}

Values AttentionEmitter::forEachVector(const Extent &columns, Values carried,
                                       VectorFn body) {
  IndexExpr first = emitter.getThreadDigit(1, kQuad) * kPair;
  for (int64_t fragment = 0; fragment * kMatrixSide < columns.most;
       ++fragment) {
    Lanes lanes = builder.createLanes(kPair);
    IndexExpr column = fragment * kMatrixSide + first + lanes.getIndex();
    carried = body({column, minOf(column, columns.count - 1),
                    fragment * kPair + lanes.getIndex(),
                    builder.isNegative(column - columns.count, lanes), lanes},
                   carried);
  }
  return carried;
}

Value AttentionEmitter::reduceRow(Value vector,
                                  function_ref<Value(Value, Value)> combine) {
  Value first = vector::ExtractOp::create(builder, vector, 0);
  Value value = combine(first, vector::ExtractOp::create(builder, vector, 1));
  for (int64_t distance = 1; distance < kQuad; distance *= 2)
    value = combine(value, emitter.exchange(value, distance));
  return builder.spread(value, kPair);
}

void cuda::emitAttention(BlockEmitter &emitter, kernel::GridOp grid,
                         const IndexExpr &task) {
  AttentionEmitter(emitter, grid).lowerTask(task);
}
