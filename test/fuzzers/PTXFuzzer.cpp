//===- PTXFuzzer.cpp - The simulator's parser and decoder -----------------===//

#include "Simulator/Program.h"

#include <algorithm>
#include <cstdlib>

using namespace aten_aot::simulator;

/// What a launch relies on without checking.
static bool isSound(const Kernel &kernel) {
  auto isSlot = [&](Slot slot) { return slot < kernel.slots; };
  auto isSoundStep = [&](const Instruction &step) {
    return isSlot(step.guard) && isSlot(step.result) && isSlot(step.address) &&
           std::ranges::all_of(step.operands, isSlot) &&
           step.elements <= step.operands.size() &&
           (step.opcode != Opcode::Branch ||
            step.offset < kernel.code.size()) &&
           ((step.opcode != Opcode::Compute &&
             step.opcode != Opcode::ComputeMatrix) ||
            step.compute) &&
           (step.opcode != Opcode::Atomic || step.combine);
  };
  auto isSoundLoad = [&](const Kernel::ParameterLoad &load) {
    return isSlot(load.slot + 1) && load.bytes <= sizeof(uint64_t) &&
           load.offset + load.bytes <= kernel.parameterBytes;
  };
  return std::ranges::all_of(kernel.code, isSoundStep) &&
         std::ranges::all_of(kernel.parameterLoads, isSoundLoad) &&
         !kernel.code.empty() && kernel.code.back().opcode == Opcode::Exit &&
         kernel.code.back().guard == Sink;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  std::unique_ptr<Module> module;
  try {
    module = parseModule({reinterpret_cast<const char *>(data), size});
  } catch (const Finding &) {
    return 0; // Any other exception is a fault of the reader.
  }
  for (const auto &[name, kernel] : module->kernels)
    if (!isSound(kernel))
      std::abort();
  return 0;
}
