//===- BlockEmitter.cpp - What the threads of a block can do --------------===//

#include "BlockEmitter.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

using Values = BlockEmitter::Values;

BlockEmitter::BlockEmitter(Kernel &kernel, LaneBuilder &builder,
                           int64_t threads, StringAttr sharedName)
    : StageEmitter(kernel, builder), threads(threads), sharedName(sharedName) {
  Value id = gpu::ThreadIdOp::create(builder, gpu::Dimension::x);
  thread = builder.createVariable(
      threads,
      arith::IndexCastUIOp::create(builder, builder.getOffsetType(), id));
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

std::pair<IndexExpr, IndexExpr> BlockEmitter::splitThread(int64_t divisor) {
  Value id = builder.index(thread);
  Value by = builder.index(divisor);
  IndexExpr quotient = builder.createVariable(
      threads / divisor, arith::DivUIOp::create(builder, id, by));
  return {quotient, builder.createVariable(
                        divisor, arith::RemUIOp::create(builder, id, by))};
}

IndexExpr BlockEmitter::getThreadDigit(int64_t unit, int64_t count) {
  IndexExpr digit = floorMod(floorDiv(thread, unit), count);
  if (digit.getConstant())
    return digit;
  return builder.createVariable(count, builder.index(digit));
}

Value BlockEmitter::isLess(const IndexExpr &lhs, const IndexExpr &rhs) {
  return builder.isNegative(lhs - rhs);
}

Value BlockEmitter::both(Value lhs, Value rhs) {
  return builder.createOrFold<arith::AndIOp>(lhs, rhs);
}

Values BlockEmitter::guard(Value condition, Values otherwise,
                           function_ref<Values()> body) {
  if (matchPattern(condition, m_One()))
    return body();
  // Only the body knows the types of its results, so it is built first.
  OpBuilder::InsertPoint place = builder.saveInsertionPoint();
  Region taken;
  builder.setInsertionPointToEnd(&taken.emplaceBlock());
  Values results = body();
  scf::YieldOp::create(builder, results);

  builder.restoreInsertionPoint(place);
  for (Value result : llvm::drop_begin(results, otherwise.size()))
    otherwise.push_back(builder.constant(result.getType(), 0));
  auto branch = scf::IfOp::create(builder, ValueRange(results).getTypes(),
                                  condition, /*addThenBlock=*/true,
                                  /*addElseBlock=*/!results.empty());
  branch.getThenRegion().takeBody(taken);
  if (!results.empty()) {
    OpBuilder elseBuilder = OpBuilder::atBlockEnd(branch.elseBlock());
    scf::YieldOp::create(elseBuilder, builder.getLoc(), otherwise);
  }
  return branch.getResults();
}

void BlockEmitter::guard(Value condition, function_ref<void()> body) {
  guard(condition, {}, [&] {
    body();
    return Values();
  });
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

void BlockEmitter::load(Step &step, ArrayRef<MemoryAccess> accesses) {
  size_t first = step.operands.size();
  Values values = guard(step.active, {}, [&] {
    Values loaded;
    for (const MemoryAccess &access :
         llvm::make_filter_range(accesses, isPlainRead)) {
      IndexExpr offset = kernel.getValueAt(access.offset, step.point.loops);
      step.operands.push_back({access.tensor, offset, {}});
      loaded.push_back(
          loadVector(getInput(access.tensor), offset, step.point.lanes));
    }
    return loaded;
  });
  for (auto [operand, value] :
       llvm::zip_equal(llvm::drop_begin(step.operands, first), values))
    operand.value = value;
}

Value BlockEmitter::compute(const Stage &stage, Step &step) {
  llvm::SaveAndRestore<ArrayRef<Step::Operand>> scope(operands, step.operands);
  return emit(stage, step.point, step.known);
}

Value BlockEmitter::compute(const Stage &stage, Value value, Step &step) {
  llvm::SaveAndRestore<ArrayRef<Step::Operand>> scope(operands, step.operands);
  return emitValue(stage, value, step.point, step.known);
}

Value BlockEmitter::zeroMasked(Value value, const Lanes &lanes) {
  value = builder.spread(value, lanes.getWidth());
  if (!lanes.mask)
    return value;
  return arith::SelectOp::create(builder, lanes.mask, value,
                                 builder.constant(value.getType(), 0));
}

Value BlockEmitter::readInput(Value argument, const IndexExpr &offset,
                              const Lanes &lanes) {
  for (const Step::Operand &operand : operands)
    if (operand.tensor == argument && operand.offset == offset)
      return operand.value;
  return loadVector(getInput(argument), offset, lanes);
}

Value BlockEmitter::loadVector(const Buffer &input, const IndexExpr &offset,
                               const Lanes &lanes) {
  if (!lanes.mask || offset.getCoefficient(lanes.lane) != IndexExpr(1))
    return builder.load(input, offset, lanes);
  // A masked load goes element by element, which only the edges need.
  Value whole = vector::ReductionOp::create(builder, vector::CombiningKind::AND,
                                            lanes.mask);
  Values value = guard(whole, {}, [&] {
    return Values{builder.load(input, offset, {lanes.lane, {}})};
  });
  Value partial = arith::XOrIOp::create(builder, whole,
                                        builder.constant(whole.getType(), 1));
  return guard(partial, value,
               [&] { return Values{builder.load(input, offset, lanes)}; })[0];
}

Value BlockEmitter::narrow(Value value, Type half) {
  // Unlike x86's, this conversion keeps subnormal numbers.
  Value rounded =
      arith::TruncFOp::create(builder, withLanesOf(half, value), value);
  return arith::BitcastOp::create(
      builder, withLanesOf(builder.getI16Type(), value), rounded);
}

void BlockEmitter::reportFailure(unsigned error) {
  cf::AssertOp::create(builder, builder.constant(builder.getI1Type(), 0),
                       getErrors()[error]);
}

//===----------------------------------------------------------------------===//
// Exchanges between threads
//===----------------------------------------------------------------------===//

Values BlockEmitter::toWords(Value scalar) {
  unsigned bits = scalar.getType().getIntOrFloatBitWidth();
  Value integer = builder.createOrFold<arith::BitcastOp>(
      builder.getIntegerType(bits), scalar);
  Values words = {builder.resize(integer, 32)};
  if (bits == 64) {
    Value high = arith::ShRUIOp::create(
        builder, integer, builder.constant(integer.getType(), 32));
    words.push_back(builder.resize(high, 32));
  }
  return words;
}

Value BlockEmitter::fromWords(ValueRange words, Type type) {
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits <= 32)
    return builder.createOrFold<arith::BitcastOp>(
        type, builder.resize(words[0], bits));
  Type i64 = builder.getI64Type();
  Value low = arith::ExtUIOp::create(builder, i64, words[0]);
  Value high = arith::ExtUIOp::create(builder, i64, words[1]);
  high = arith::ShLIOp::create(builder, high, builder.constant(i64, 32));
  return builder.createOrFold<arith::BitcastOp>(
      type, arith::OrIOp::create(builder, high, low));
}

Values BlockEmitter::toLanes(Value value) {
  if (getWidth(value) == 1)
    return {value};
  Values lanes;
  for (int64_t lane : llvm::seq(getWidth(value)))
    lanes.push_back(vector::ExtractOp::create(builder, value, lane));
  return lanes;
}

Value BlockEmitter::fromLanes(ValueRange lanes) {
  if (lanes.size() == 1)
    return lanes[0];
  auto type =
      VectorType::get(static_cast<int64_t>(lanes.size()), lanes[0].getType());
  return vector::FromElementsOp::create(builder, type, lanes);
}

Value BlockEmitter::exchange(Value value, int64_t distance) {
  Values lanes = toLanes(value);
  for (Value &lane : lanes) {
    Values words = toWords(lane);
    for (Value &word : words)
      word = gpu::ShuffleOp::create(builder, word, distance, kWarpSize,
                                    gpu::ShuffleMode::XOR)
                 .getShuffleResult();
    lane = fromWords(words, lane.getType());
  }
  return fromLanes(lanes);
}

SharedArray BlockEmitter::allocate(Type elementType, int64_t size) {
  SharedArray array{builder.getRegisterType(elementType), sharedWords, size};
  sharedWords += countWords(elementType) * size;
  return array;
}

Buffer BlockEmitter::getSharedBuffer() {
  auto type = LLVM::LLVMPointerType::get(builder.getContext(), kSharedSpace);
  return {LLVM::AddressOfOp::create(builder, type, sharedName),
          builder.getI32Type()};
}

Buffer BlockEmitter::allocateBuffer(Type elementType, int64_t size) {
  constexpr int64_t kVectorWords = kVectorBytes / kWordBytes;
  int64_t start = llvm::alignToPowerOf2(sharedWords, kVectorWords);
  sharedWords = start + llvm::divideCeilSigned(
                            size * getElementBytes(elementType), kWordBytes);
  return {builder.getAddress(getSharedBuffer(), start), elementType,
          kVectorBytes};
}

void BlockEmitter::write(Value value, const SharedArray &array,
                         const IndexExpr &position, int64_t laneStride) {
  Buffer buffer = getSharedBuffer();
  IndexExpr first = position + array.start;
  for (Value lane : toLanes(value)) {
    for (auto [plane, word] : llvm::enumerate(toWords(lane)))
      builder.store(word, buffer,
                    first + static_cast<int64_t>(plane) * array.size, {});
    first = first + laneStride;
  }
}

Value BlockEmitter::read(const SharedArray &array, const IndexExpr &position,
                         int64_t laneStride, int64_t width) {
  Buffer buffer = getSharedBuffer();
  Values lanes;
  for (int64_t lane : llvm::seq(width)) {
    IndexExpr first = position + array.start + lane * laneStride;
    Values words;
    for (int64_t plane : llvm::seq(countWords(array.type)))
      words.push_back(builder.load(buffer, first + plane * array.size, {}));
    lanes.push_back(fromWords(words, array.type));
  }
  return fromLanes(lanes);
}

void BlockEmitter::synchronize() { gpu::BarrierOp::create(builder); }
