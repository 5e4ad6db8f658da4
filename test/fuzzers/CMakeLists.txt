# Every build compiles the fuzzers, so that they keep up with the readers. scripts/fuzz-readers links and runs them.
option(ATEN_AOT_LINK_FUZZERS "Link the readers' fuzzers with libFuzzer" OFF)

function(add_fuzzer reader source library)
  add_library(fuzz-${reader}-objects OBJECT ${source})
  target_include_directories(fuzz-${reader}-objects PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(fuzz-${reader}-objects PUBLIC ${library})
  if(ATEN_AOT_LINK_FUZZERS)
    add_executable(fuzz-${reader})
    target_link_libraries(fuzz-${reader} PRIVATE fuzz-${reader}-objects)
    target_link_options(fuzz-${reader} PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

add_fuzzer(artifact ArtifactFuzzer.cpp AtenAOTRuntime)
aten_aot_uses_torch(fuzz-artifact-objects)
add_fuzzer(ptx PTXFuzzer.cpp AtenAOTSimulator)
add_fuzzer(safetensors SafetensorsFuzzer.cpp AtenAOTArtifact)
