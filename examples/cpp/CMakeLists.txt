# A project of its own, which uses an installed aten-aot. See docs/install.md.
cmake_minimum_required(VERSION 3.25)
project(RunModel LANGUAGES CXX)

find_package(AtenAOT 0.1 REQUIRED)

add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE AtenAOT::Runtime)

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE AtenAOT::Runtime)
