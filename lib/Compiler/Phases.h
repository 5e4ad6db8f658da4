//===- Phases.h - Where a compile's time goes -------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_PHASES_H
#define ATEN_AOT_LIB_COMPILER_PHASES_H

#include "mlir/Pass/PassManager.h"

#include <chrono>
#include <mutex>

namespace aten_aot {

/// Divides wall time among phases that follow each other.
class PhaseClock {
public:
  /// Ends the phase that is running. One that comes again adds to its time.
  void begin(llvm::StringRef name);
  /// Has the pipeline begin its phases as it reaches them.
  void follow(mlir::PassManager &pm);
  /// Ends the last phase, and prints a JSON object with the seconds of each.
  void print(llvm::raw_ostream &os);

private:
  struct Phase {
    std::string name;
    double seconds;
  };

  void stop();

  std::mutex mutex;
  std::vector<Phase> phases;
  size_t running = 0;
  std::optional<std::chrono::steady_clock::time_point> start;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_PHASES_H
