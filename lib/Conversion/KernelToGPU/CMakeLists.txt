aten_aot_compiler_library(AtenAOTKernelToGPU
  BlockEmitter.cpp
  CombineLaunches.cpp
  FewRowsEmitter.cpp
  FunctionEmitter.cpp
  IndexWidth.cpp
  KernelToGPU.cpp
  LoopEmitter.cpp
  OnlineSoftmax.cpp
  ReductionEmitter.cpp
  ScanEmitter.cpp
  ScatterEmitter.cpp
  TensorCores.cpp
  ThreadTiles.cpp
  TileEmitter.cpp
  TransposeEmitter.cpp
  WarpTiles.cpp
  LINK AtenAOTKernelCommon)
