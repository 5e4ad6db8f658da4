add_executable(aten-aot-compile aten-aot-compile.cpp)
target_link_libraries(aten-aot-compile PRIVATE AtenAOTCompiler)
