aten_aot_compiler_library(AtenAOTCodegen
  Fences.cpp
  Kernel.cpp
  LaneBuilder.cpp
  LaneMemory.cpp
  StageEmitter.cpp
  LINK AtenAOTSupport)
