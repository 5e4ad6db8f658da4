//===- Result.h - What the driver's entry points return ---------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_RESULT_H
#define ATEN_AOT_LIB_SIMULATOR_RESULT_H

namespace aten_aot::simulator {

/// CUresult. Callers declare it as an int, and the types must agree.
using Result = int;
enum : Result {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidDevice = 101,
  InvalidContext = 201,
  NoBinaryForGPU = 209,
  InvalidPTX = 218,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  IllegalAddress = 700,
  Assert = 710,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_RESULT_H
