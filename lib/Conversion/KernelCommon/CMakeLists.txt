aten_aot_compiler_library(AtenAOTKernelCommon
  LaneBuilder.cpp
  LaneMemory.cpp
  StageEmitter.cpp
  LINK AtenAOTKernel)
