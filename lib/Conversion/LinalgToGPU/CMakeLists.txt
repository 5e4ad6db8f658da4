aten_aot_compiler_library(AtenAOTLinalgToGPU
  Axis.cpp
  BlockEmitter.cpp
  ColumnSchedule.cpp
  LinalgToGPU.cpp
  LoopSchedule.cpp
  RowSchedule.cpp
  Teams.cpp
  TransposeSchedule.cpp
  WindowSchedule.cpp
  LINK AtenAOTCodegen)
