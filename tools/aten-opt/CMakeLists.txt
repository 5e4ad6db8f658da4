add_executable(aten-opt aten-opt.cpp)
target_link_libraries(aten-opt PRIVATE AtenAOTCompiler)
