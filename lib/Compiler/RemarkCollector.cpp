//===- RemarkCollector.cpp - Gather the declined fast paths ---------------===//

#include "RemarkCollector.h"

#include "Origins.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "aten-aot/Pipelines/Pipelines.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace aten_aot;
using namespace mlir;

RemarkCollector &RemarkCollector::install(MLIRContext &context) {
  auto owned = std::make_unique<RemarkCollector>();
  RemarkCollector &collector = *owned;
  remark::RemarkCategories categories;
  categories.missed = "aten-aot";
  // Only a streamer that opens a file can fail.
  (void)remark::enableOptimizationRemarks(
      context, std::move(owned),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
  return collector;
}

struct RemarkCollector::Instrumentation : PassInstrumentation {
  explicit Instrumentation(RemarkCollector &collector) : collector(collector) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (getPhaseBegunBy(*pass) == "schedule")
      collector.recordLaunches(op);
  }

  RemarkCollector &collector;
};

void RemarkCollector::follow(PassManager &pm) {
  pm.addInstrumentation(std::make_unique<Instrumentation>(*this));
}

void RemarkCollector::recordLaunches(Operation *module) {
  llvm::StringMap<SmallVector<Location>> byKernel;
  module->walk([&](plan::LaunchOp launch) {
    byKernel[launch.getKernel()].push_back(launch.getLoc());
  });
  std::scoped_lock lock(mutex);
  module->walk<WalkOrder::PreOrder>([&](func::FuncOp kernel) {
    if (auto own = byKernel.find(kernel.getSymName()); own != byKernel.end()) {
      Location all = FusedLoc::get(kernel.getContext(), own->second);
      kernel.walk([&](Operation *op) { launches[op->getLoc()].insert(all); });
    }
    return WalkResult::skip();
  });
}

void RemarkCollector::streamOptimizationRemark(
    const remark::detail::Remark &remark) {
  std::string reason;
  for (const auto &argument : remark.getArgs())
    reason += argument.val;
  Location loc = remark.getLocation();
  std::scoped_lock lock(mutex);
  std::set<std::string> &nodes =
      remarks[{remark.getRemarkName().str(), reason}];
  llvm::copy(getOrigins(loc), std::inserter(nodes, nodes.end()));
  for (Location launched : launches.lookup(loc))
    llvm::copy(getOriginsLike(launched, loc),
               std::inserter(nodes, nodes.end()));
}

Remarks RemarkCollector::take() {
  std::scoped_lock lock(mutex);
  launches.clear();
  return std::exchange(remarks, {});
}
