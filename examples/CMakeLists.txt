aten_aot_torch_executable(train_network train_network.cpp)
# cpp is a project of its own. It is built here too, so that the linters see it.
aten_aot_torch_executable(run_model cpp/run_model.cpp)
aten_aot_torch_executable(generate cpp/generate.cpp)
