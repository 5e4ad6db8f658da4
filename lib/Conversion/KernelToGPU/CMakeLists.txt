aten_aot_compiler_library(AtenAOTKernelToGPU
  BlockEmitter.cpp
  FunctionEmitter.cpp
  IndexWidth.cpp
  KernelToGPU.cpp
  LoopEmitter.cpp
  OnlineSoftmax.cpp
  ReductionEmitter.cpp
  ScatterEmitter.cpp
  TileEmitter.cpp
  TransposeEmitter.cpp
  LINK AtenAOTKernelCommon)
