aten_aot_compiler_library(AtenAOTCompiler
  BufferSizes.cpp
  Compiler.cpp
  Dump.cpp
  FunctionBuilder.cpp
  Literals.cpp
  Origins.cpp
  Phases.cpp
  ProgramWriter.cpp
  Registration.cpp
  Reproducer.cpp
  SerializeControlFlow.cpp
  SerializeFunction.cpp
  SerializeScalars.cpp
  SerializeSignature.cpp
  Source.cpp
  LINK AtenAOTArtifact AtenAOTTargetCPU AtenAOTTargetCUDA AtenAOTTransforms)
