aten_aot_compiler_library(AtenAOTKernelCommon
  ContractionStage.cpp
  Conversions.cpp
  GridLowering.cpp
  LaneBuilder.cpp
  LaneMemory.cpp
  StageEmitter.cpp
  LINK AtenAOTKernel)
