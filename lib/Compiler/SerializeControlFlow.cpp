//===- SerializeControlFlow.cpp - From branches and loops to regions ------===//

#include "Serialize.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"

using namespace aten_aot;
using namespace mlir;

static uint32_t test(FunctionBuilder &builder, Value condition) {
  if (!isa<RankedTensorType>(condition.getType()))
    return builder.scalar(condition);
  uint32_t truth = builder.newScalar();
  builder.append(fb::IsTrueT{{}, truth, builder.use(condition).index()});
  return truth;
}

static void move(FunctionBuilder &builder, ValueRange destinations,
                 ValueRange sources) {
  fb::MoveT instruction;
  for (auto [destination, source] : llvm::zip_equal(destinations, sources)) {
    instruction.destinations.push_back(builder.use(destination));
    instruction.sources.push_back(builder.use(source));
  }
  builder.append(std::move(instruction));
}

/// A region that runs a body, and gives `finish` what that returns. Null if the
/// body cannot be serialized.
static std::unique_ptr<fb::RegionT>
serializeBody(FunctionBuilder &builder, StringRef name, ValueRange arguments,
              const ProgramContext &program,
              function_ref<void(ValueRange)> finish) {
  Block &block = program.symbols.lookup<func::FuncOp>(name).front();
  builder.beginRegion();
  for (auto [parameter, argument] :
       llvm::zip_equal(block.getArguments(), arguments))
    builder.alias(parameter, argument);
  if (failed(serializeBlock(builder, block, program)))
    return nullptr;
  finish(block.getTerminator()->getOperands());
  return builder.endRegion();
}

LogicalResult aten_aot::serializeControlFlow(FunctionBuilder &builder,
                                             Operation *op,
                                             const ProgramContext &program) {
  for (Value result : op->getResults())
    builder.define(result);
  auto setResults = [&](ValueRange values) {
    move(builder, op->getResults(), values);
  };

  if (auto branch = dyn_cast<aten::IfOp>(op)) {
    fb::IfT instruction;
    instruction.condition = test(builder, branch.getCondition());
    auto side = [&](StringRef name) {
      return serializeBody(builder, name, branch.getInputs(), program,
                           setResults);
    };
    instruction.then_region = side(branch.getThenBody());
    if (!instruction.then_region)
      return failure();
    instruction.else_region = side(branch.getElseBody());
    if (!instruction.else_region)
      return failure();
    builder.append(std::move(instruction));
    return success();
  }

  // What a loop carries lives in the registers of its results.
  auto loop = cast<aten::WhileOp>(op);
  setResults(loop.getInputs().take_front(op->getNumResults()));
  SmallVector<Value> arguments(op->getResults());
  llvm::append_range(arguments, loop.getInputs().drop_front(arguments.size()));
  fb::WhileT instruction;
  instruction.head = serializeBody(
      builder, loop.getTest(), arguments, program, [&](ValueRange values) {
        instruction.condition = test(builder, values.front());
      });
  if (!instruction.head)
    return failure();
  instruction.body =
      serializeBody(builder, loop.getStep(), arguments, program, setResults);
  if (!instruction.body)
    return failure();
  builder.append(std::move(instruction));
  return success();
}
