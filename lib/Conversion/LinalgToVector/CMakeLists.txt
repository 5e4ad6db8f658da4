aten_aot_compiler_library(AtenAOTLinalgToVector
  BF16Dot.cpp
  Blocking.cpp
  ExpandVectorMath.cpp
  LinalgToVector.cpp
  LoopNest.cpp
  OmittedTerms.cpp
  Pieces.cpp
  Polynomials.cpp
  RegisterTile.cpp
  Schedule.cpp
  TaskEmitter.cpp
  TileNest.cpp
  LINK AtenAOTCodegen)
