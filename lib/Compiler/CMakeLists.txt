aten_aot_compiler_library(AtenAOTCompiler
  Compiler.cpp
  Literals.cpp
  Registration.cpp
  SerializeFunction.cpp
  SerializeProgram.cpp
  LINK AtenAOTArtifact AtenAOTTargetCPU AtenAOTTargetCUDA AtenAOTTransforms)
