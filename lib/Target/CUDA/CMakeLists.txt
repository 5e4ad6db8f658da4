aten_aot_compiler_library(AtenAOTTargetCUDA
  Architectures.cpp
  CUDABackend.cpp
  PTX.cpp
  Toolkit.cpp
  LINK AtenAOTArtifact AtenAOTPipelines AtenAOTTarget)
