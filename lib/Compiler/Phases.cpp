//===- Phases.cpp - Where a compile's time goes ---------------------------===//

#include "Phases.h"

#include "aten-aot/Pipelines/Pipelines.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/JSON.h"

using namespace aten_aot;
using namespace mlir;
using Clock = std::chrono::steady_clock;

namespace {
struct PhaseStarter : PassInstrumentation {
  explicit PhaseStarter(PhaseClock &clock) : clock(clock) {}

  void runBeforePass(Pass *pass, Operation *) override {
    StringRef phase = getPhaseBegunBy(*pass);
    if (!phase.empty())
      clock.begin(phase);
  }

  PhaseClock &clock;
};
} // namespace

void PhaseClock::stop() {
  if (start)
    phases[running].seconds +=
        std::chrono::duration<double>(Clock::now() - *start).count();
  start.reset();
}

void PhaseClock::begin(StringRef name) {
  std::scoped_lock lock(mutex);
  stop();
  running = std::ranges::find(phases, name, &Phase::name) - phases.begin();
  if (running == phases.size())
    phases.push_back({name.str(), 0});
  start = Clock::now();
}

void PhaseClock::follow(PassManager &pm) {
  pm.addInstrumentation(std::make_unique<PhaseStarter>(*this));
}

void PhaseClock::print(raw_ostream &os) {
  stop();
  llvm::json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    for (const Phase &phase : phases)
      json.attribute(phase.name, phase.seconds);
  });
  os << '\n';
}
