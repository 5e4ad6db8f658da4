//===- RemarkCollectorTest.cpp - Which operators a remark is about --------===//

#include "Compiler/RemarkCollector.h"
#include "aten-aot/Compiler/Registration.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Pipelines/Pipelines.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

using namespace aten_aot;
using namespace mlir;

namespace {
/// The first two have equal kernels.
constexpr StringLiteral kModule = R"(
!t = tensor<4x8xf32>
func.func @first(%x: !t) -> !t {
  %0 = aten.exp %x : !t loc("aten.exp.default"("a"))
  return %0 : !t
}
func.func @second(%x: !t) -> !t {
  %0 = aten.exp %x : !t loc("aten.exp.default"("b"))
  return %0 : !t
}
func.func @third(%x: tensor<3xf64>) -> tensor<3xf64> {
  %0 = aten.exp %x : tensor<3xf64> loc("aten.exp.default"("c"))
  return %0 : tensor<3xf64>
})";

/// Stands in for a pass, and declines the op that gives a function's result.
struct Decline : PassWrapper<Decline, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Decline)

  Decline(StringRef argument, StringRef function)
      : argument(argument), function(function) {}
  StringRef getArgument() const override { return argument; }

  void runOnOperation() override {
    Block &body = getOperation().lookupSymbol<func::FuncOp>(function).front();
    declined(body.getTerminator()->getOperand(0).getDefiningOp(), argument)
        << "in " << function;
  }

  StringRef argument, function;
};
} // namespace

TEST(RemarkCollector, ARemarkOnAKernelCountsForAllOfItsLaunches) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  RemarkCollector &collector = RemarkCollector::install(context);
  auto module = parseSourceString<ModuleOp>(kModule, &context);
  ASSERT_TRUE(module);

  PassManager pm(&context);
  collector.follow(pm);
  pm.addPass(std::make_unique<Decline>("before-fusion", "first"));
  buildFusionPipeline(pm, {});
  pm.addPass(std::make_unique<Decline>("select-schedules", "kernel_0"));
  ASSERT_TRUE(succeeded(pm.run(*module)));

  Remarks expected = {{{"before-fusion", "in first"}, {"a"}},
                      {{"select-schedules", "in kernel_0"}, {"a", "b"}}};
  EXPECT_EQ(collector.take(), expected);
  EXPECT_TRUE(collector.take().empty());
}
