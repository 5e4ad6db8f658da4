aten_aot_compiler_library(AtenAOTLinalgToGPU
  Axis.cpp
  BlockEmitter.cpp
  ColumnSchedule.cpp
  FunctionEmitter.cpp
  IndexWidth.cpp
  LinalgToGPU.cpp
  LoopSchedule.cpp
  OnlineSoftmax.cpp
  RowSchedule.cpp
  ScatterSchedule.cpp
  TeamEmitter.cpp
  Teams.cpp
  TransposeSchedule.cpp
  WindowSchedule.cpp
  LINK AtenAOTCodegen)
