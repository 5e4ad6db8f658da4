aten_aot_compiler_library(AtenAOTKernelToVector
  AMX.cpp
  AttentionEmitter.cpp
  DotProducts.cpp
  ExpandVectorMath.cpp
  KernelToVector.cpp
  LoopNest.cpp
  MatrixTile.cpp
  Outliers.cpp
  Pieces.cpp
  Polynomials.cpp
  Quantize.cpp
  RegisterTile.cpp
  Scans.cpp
  Staging.cpp
  TaskEmitter.cpp
  TileEmitter.cpp
  LINK AtenAOTKernelCommon)
