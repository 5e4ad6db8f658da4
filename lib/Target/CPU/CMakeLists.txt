aten_aot_compiler_library(AtenAOTTargetCPU
  CPUBackend.cpp
  Levels.cpp
  Link.cpp
  MachineCode.cpp
  LINK AtenAOTArtifact AtenAOTPipelines AtenAOTTarget lldELF lldCommon)
