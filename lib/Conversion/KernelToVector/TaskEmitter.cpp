//===- TaskEmitter.cpp - The function around a CPU kernel's tasks ---------===//

#include "TaskEmitter.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

Buffer TaskEmitter::allocateScratch(Type elementType, int64_t count) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&function.getBody().front());
  Value pointer = LLVM::AllocaOp::create(
      builder, builder.getType<LLVM::LLVMPointerType>(),
      builder.getMemoryType(elementType),
      builder.constant(builder.getI64Type(), count), kCacheLine);
  return {pointer, elementType, kCacheLine};
}

Value TaskEmitter::createZeros(int64_t bytes) {
  // Not a constant, which would take room in the file.
  OpBuilder outside(function);
  auto type = LLVM::LLVMArrayType::get(builder.getI8Type(), bytes);
  auto zeros =
      LLVM::GlobalOp::create(outside, builder.getLoc(), type,
                             /*isConstant=*/false, LLVM::Linkage::Internal,
                             "zeros", Attribute(), kCacheLine);
  outside.createBlock(&zeros.getInitializerRegion());
  LLVM::ReturnOp::create(
      outside, builder.getLoc(),
      ValueRange{LLVM::ZeroOp::create(outside, builder.getLoc(), type)});
  return LLVM::AddressOfOp::create(builder, zeros);
}

void TaskEmitter::prefetch(const Buffer &buffer, const IndexExpr &offset) {
  LLVM::Prefetch::create(builder, builder.getAddress(buffer, offset), /*rw=*/0,
                         /*hint=*/2, /*cache=*/1);
}

void TaskEmitter::reportFailure(unsigned error) {
  builder.store(builder.constant(builder.getI32Type(), error + 1), status, 0,
                {});
}

void TaskEmitter::loadArguments(Value arguments) {
  Buffer slots{arguments, builder.getI64Type()};
  int64_t slot = 0;
  auto next = [&](Type type) -> Value {
    return LLVM::LoadOp::create(builder, type,
                                builder.getAddress(slots, slot++));
  };
  func::FuncOp source = kernel.getFunction();
  SmallVector<Buffer> inputs, results;
  for (Type type : source.getArgumentTypes().take_front(kernel.getNumInputs()))
    inputs.push_back({next(arguments.getType()), getElementTypeOrSelf(type),
                      /*alignment=*/1, /*invariant=*/true});
  // The caller's own tensor may begin anywhere.
  bool isAligned = !kernel.isScatter() && !source->hasAttr(plan::kInPlaceAttr);
  for (Type type : source.getResultTypes()) {
    bool streams = isAligned && isStreamed(results.size());
    hasStreamed |= streams;
    results.push_back({next(arguments.getType()), getElementTypeOrSelf(type),
                       isAligned ? unsigned{kCacheLine} : 1U,
                       /*invariant=*/false, streams});
  }
  SmallVector<Value> scalars;
  for (Type type :
       source.getArgumentTypes().drop_front(kernel.getNumInputs())) {
    Value value = next(type.isF64() ? type : builder.getI64Type());
    scalars.push_back(type.isInteger(1) ? builder.resize(value, 1) : value);
  }
  bindArguments(inputs, results, scalars);
}

IndexExpr TaskEmitter::emitFunction() {
  Type i64 = builder.getI64Type();
  function = LLVM::LLVMFuncOp::create(
      builder, kernel.getFunction().getName(),
      LLVM::LLVMFunctionType::get(
          builder.getI32Type(),
          {builder.getType<LLVM::LLVMPointerType>(), i64, i64}));
  Block *entry = function.addEntryBlock(builder);
  builder.setInsertionPointToEnd(entry);
  loadArguments(entry->getArgument(0));
  status = allocateScratch(builder.getI32Type(), 1);
  builder.store(builder.constant(builder.getI32Type(), 0), status, 0, {});

  IndexExpr tasks = product(getGridSizes(kernel.getContext(), grid));
  int64_t parts = countParts();
  IndexExpr begin =
      builder.createVariable(tasks * parts + 1, entry->getArgument(1));
  IndexExpr end =
      builder.createVariable(tasks * parts + 1, entry->getArgument(2));
  surroundTasks([&] {
    IndexExpr first = floorDiv(begin, parts);
    builder.forEach(
        tasks == 1 ? tasks
                   : makeVariable(ceilDiv(end, parts) - first, tasks + 1),
        [&](const IndexExpr &step) {
          IndexExpr task =
              builder.createVariable(tasks, builder.index(first + step));
          firstPart = maxOf(begin - task * parts, 0);
          endPart = minOf(end - task * parts, parts);
          OpBuilder::InsertionGuard guard(builder);
          lowerTask(task);
        });
  });
  // Streaming stores are not ordered with the one that signals the end.
  if (hasStreamed)
    LLVM::FenceOp::create(builder, LLVM::AtomicOrdering::seq_cst);
  LLVM::ReturnOp::create(builder, builder.load(status, 0, {}));
  return tasks * parts;
}

int64_t TaskEmitter::countParts() {
  auto shares = grid.getOps<kernel::ShareOp>();
  return shares.empty() ? 1 : (*shares.begin()).getPartsAttr().getInt();
}

void TaskEmitter::lower(kernel::ShareOp op) {
  IndexExpr units = getIndex(op.getUnits());
  int64_t parts = countParts();
  auto bind = [&](Value result, const IndexExpr &part) {
    bindIndex(result, builder.index(floorDiv(
                          makeVariable(part, parts + 1) * units, parts)));
  };
  bind(op.getBegin(), firstPart);
  bind(op.getEnd(), endPart);
  auto branch =
      scf::IfOp::create(builder, builder.isNegative(getIndex(op.getBegin()) -
                                                    getIndex(op.getEnd())));
  builder.setInsertionPointToStart(branch.thenBlock());
}

TaskEmitter::Values
TaskEmitter::forTail(const IndexExpr &count, int64_t width, Values carried,
                     function_ref<Values(const Lanes &, Values)> body) {
  if (count == 0)
    return carried;
  if (count.getConstant() && carried.empty())
    width = static_cast<int64_t>(llvm::PowerOf2Ceil(*count.getConstant()));
  return builder.when(builder.isNegative(-count), carried, [&] {
    Lanes lanes = builder.createLanes(width);
    return body(builder.restrict(
                    lanes, builder.isNegative(lanes.getIndex() - count, lanes)),
                carried);
  });
}

TaskEmitter::Values TaskEmitter::forEachVector(
    const IndexExpr &count, int64_t width, Values carried,
    function_ref<Values(const IndexExpr &, const Lanes &, Values)> body) {
  IndexExpr whole = floorDiv(count, width);
  carried = builder.forEach(
      whole, carried, [&](const IndexExpr &step, const Values &values) {
        Lanes lanes = builder.createLanes(width);
        return body(step * width + lanes.getIndex(), lanes, values);
      });
  return forTail(count - whole * width, width, carried,
                 [&](const Lanes &lanes, const Values &values) {
                   return body(whole * width + lanes.getIndex(), lanes, values);
                 });
}
