aten_aot_compiler_library(AtenAOTKernelCommon
  AttentionTask.cpp
  ContractionStage.cpp
  Conversions.cpp
  GridLowering.cpp
  LaneBuilder.cpp
  LaneMemory.cpp
  MatrixEmitter.cpp
  StageEmitter.cpp
  LINK AtenAOTKernel)
