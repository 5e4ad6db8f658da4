aten_aot_compiler_library(AtenAOTTransforms
  AssignLayouts.cpp
  DeduplicateKernels.cpp
  FormKernels.cpp
  HoistConstants.cpp
  InlineProducers.cpp
  KernelGroup.cpp
  OutlineKernel.cpp
  Partition.cpp
  Pipeline.cpp
  PlaceBoundaries.cpp
  PlanArena.cpp
  ScatterBuffers.cpp
  SplitReductions.cpp
  LINK AtenAOTATenToLinalg AtenAOTSupport)
