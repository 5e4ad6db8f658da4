//===- RemarkCollector.h - Gather the declined fast paths -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_REMARKCOLLECTOR_H
#define ATEN_AOT_LIB_COMPILER_REMARKCOLLECTOR_H

#include "mlir/IR/Remarks.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/SetVector.h"

#include <map>
#include <mutex>
#include <set>

namespace aten_aot {

/// The nodes of the model's graph, by the fast path that was declined for them
/// and the reason. It is sorted, so the order of threads leaves no trace.
using Remarks =
    std::map<std::pair<std::string, std::string>, std::set<std::string>>;

/// Receives what passes say through `declined`, on any thread.
class RemarkCollector : public mlir::remark::detail::MLIRRemarkStreamerBase {
public:
  /// The context owns the result.
  static RemarkCollector &install(mlir::MLIRContext &context);

  /// Equal kernels are scheduled once. With this, a remark on such a kernel
  /// counts for all of its launches.
  void follow(mlir::PassManager &pm);
  /// Returns the remarks since the last call.
  Remarks take();

private:
  struct Instrumentation;

  void recordLaunches(mlir::Operation *module);
  void
  streamOptimizationRemark(const mlir::remark::detail::Remark &remark) override;

  std::mutex mutex;
  Remarks remarks;
  /// For each location in a kernel, the fused locations of that kernel's
  /// launches.
  llvm::DenseMap<mlir::Location, llvm::SmallSetVector<mlir::Location, 1>>
      launches;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_REMARKCOLLECTOR_H
