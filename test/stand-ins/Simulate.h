//===- Simulate.h - From the stand-ins to the simulator ---------*- C++ -*-===//

#ifndef ATEN_AOT_TEST_STAND_INS_SIMULATE_H
#define ATEN_AOT_TEST_STAND_INS_SIMULATE_H

#include "aten-aot/Simulator/Simulator.h"

#include <cuda.h>

namespace aten_aot::stand_ins {

/// Calls the simulator's entry point of this name.
template <typename... Arguments>
CUresult simulate(const char *name, Arguments... arguments) {
  // PyTorch counts on the CUDA runtime to have initialised the driver.
  reinterpret_cast<int (*)(unsigned)>(simulator::driverSymbol("cuInit"))(0);
  void *entry = simulator::driverSymbol(name);
  return reinterpret_cast<CUresult (*)(Arguments...)>(entry)(arguments...);
}

} // namespace aten_aot::stand_ins

#endif // ATEN_AOT_TEST_STAND_INS_SIMULATE_H
