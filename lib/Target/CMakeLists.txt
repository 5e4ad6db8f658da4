aten_aot_compiler_library(AtenAOTTarget Fences.cpp)

add_subdirectory(CPU)
add_subdirectory(CUDA)
