find_package(GTest REQUIRED CONFIG)

foreach(variant 1 2)
  add_library(AtenAOTTestKernels${variant} MODULE TestKernels.cpp)
  target_compile_definitions(AtenAOTTestKernels${variant} PRIVATE VARIANT=${variant})
endforeach()

add_library(AtenAOTMockDriver MODULE MockDriver.cpp)

add_library(AtenAOTTestOperators MODULE TestOperators.cpp)
set_target_properties(AtenAOTTestOperators PROPERTIES DEFINE_SYMBOL "")
target_link_libraries(AtenAOTTestOperators PRIVATE AtenAOTArtifact AtenAOTTorch)
aten_aot_uses_torch(AtenAOTTestOperators)

aten_aot_torch_executable(aten-aot-unit-tests
  ArtifactTest.cpp
  BoundaryTest.cpp
  CUDALaunchTest.cpp
  EagerCallTest.cpp
  InterpreterTest.cpp
  KernelTest.cpp
  ObserverTest.cpp
  ProgramBuilder.cpp
  RunToolTest.cpp
  SlotTest.cpp
  SwapTest.cpp
  LINK GTest::gmock_main)
add_dependencies(aten-aot-unit-tests
  aten-aot-run AtenAOTMockDriver AtenAOTTestKernels1 AtenAOTTestKernels2 AtenAOTTestOperators)

# In a header, because other definitions would not fit the precompiled header.
file(GENERATE OUTPUT TestPaths.h CONTENT [[
#define MOCK_DRIVER "$<TARGET_FILE:AtenAOTMockDriver>"
#define RUN_TOOL "$<TARGET_FILE:aten-aot-run>"
#define TEST_KERNELS_1 "$<TARGET_FILE:AtenAOTTestKernels1>"
#define TEST_KERNELS_2 "$<TARGET_FILE:AtenAOTTestKernels2>"
#define TEST_OPERATORS "$<TARGET_FILE:AtenAOTTestOperators>"
]])
target_include_directories(aten-aot-unit-tests-objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# One process for all tests: loading LibTorch takes longer than any of them.
add_test(NAME runtime COMMAND aten-aot-unit-tests)
set_tests_properties(runtime PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)
