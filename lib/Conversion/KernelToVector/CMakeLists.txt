aten_aot_compiler_library(AtenAOTKernelToVector
  BF16Dot.cpp
  ExpandVectorMath.cpp
  KernelToVector.cpp
  LoopNest.cpp
  Pieces.cpp
  Polynomials.cpp
  RegisterTile.cpp
  TaskEmitter.cpp
  TileEmitter.cpp
  LINK AtenAOTKernelCommon)
