aten_aot_torch_executable(aten-aot-run aten-aot-run.cpp Options.cpp ValueFiles.cpp)
