# Every dependency here is header-only, so users of an artifact install nothing.
find_program(ATEN_AOT_FLATC flatc REQUIRED)
find_path(ATEN_AOT_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)
find_path(ATEN_AOT_JSON_INCLUDE nlohmann/json.hpp REQUIRED)
find_path(ATEN_AOT_XXHASH_INCLUDE xxhash.h REQUIRED)

set(schema ${PROJECT_SOURCE_DIR}/include/aten-aot/Artifact/Program.fbs)
set(generated ${PROJECT_BINARY_DIR}/include/aten-aot/Artifact)
add_custom_command(
  OUTPUT ${generated}/Program_generated.h
  COMMAND ${ATEN_AOT_FLATC} --cpp --gen-object-api --scoped-enums -o ${generated} ${schema}
  DEPENDS ${schema}
  COMMENT "Generating Program_generated.h")
add_custom_target(AtenAOTSchema DEPENDS ${generated}/Program_generated.h)

add_library(AtenAOTArtifact STATIC
  Artifact.cpp
  AtomicFile.cpp
  Checkpoint.cpp
  Checksum.cpp
  Container.cpp
  DType.cpp
  MappedFile.cpp
  Safetensors.cpp
  StoredForms.cpp
  Upgrade.cpp
  Verifier.cpp
  Writer.cpp)
add_dependencies(AtenAOTArtifact AtenAOTSchema)
target_include_directories(AtenAOTArtifact SYSTEM
  PUBLIC ${ATEN_AOT_FLATBUFFERS_INCLUDE}
  PRIVATE ${ATEN_AOT_JSON_INCLUDE} ${ATEN_AOT_XXHASH_INCLUDE})
