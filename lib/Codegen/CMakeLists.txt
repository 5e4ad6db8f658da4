aten_aot_compiler_library(AtenAOTCodegen
  Kernel.cpp
  LaneBuilder.cpp
  LaneMemory.cpp
  StageEmitter.cpp
  LINK AtenAOTSupport)
