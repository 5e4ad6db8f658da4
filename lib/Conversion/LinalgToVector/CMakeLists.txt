aten_aot_compiler_library(AtenAOTLinalgToVector
  ExpandVectorMath.cpp
  LinalgToVector.cpp
  LoopNest.cpp
  Polynomials.cpp
  Schedule.cpp
  TaskEmitter.cpp
  LINK AtenAOTCodegen)
