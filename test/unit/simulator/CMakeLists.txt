find_package(GTest REQUIRED CONFIG)

# test/python/support/ptx.py loads it.
add_library(AtenAOTRunPTX MODULE RunPTX.cpp)
set_target_properties(AtenAOTRunPTX PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(AtenAOTRunPTX PRIVATE AtenAOTSimulator)

# An independent compiler makes the tests' PTX. scripts/setup installs it, and a CUDA Toolkit has it too.
set(roots ${ATEN_AOT_TORCH_LIBRARY_DIR}/../../nvidia/cu13 $ENV{CUDA_HOME} /usr/local/cuda)
find_library(ATEN_AOT_NVRTC NAMES libnvrtc.so.13 HINTS ${roots} PATH_SUFFIXES lib lib64)
find_path(ATEN_AOT_NVRTC_INCLUDE nvrtc.h HINTS ${roots} PATH_SUFFIXES include)
if(NOT ATEN_AOT_NVRTC OR NOT ATEN_AOT_NVRTC_INCLUDE)
  set(problem "NVRTC 13 was not found, so the simulator's tests fail. Install nvidia-cuda-nvrtc and configure again.")
  message(WARNING ${problem})
  add_test(NAME simulator COMMAND ${CMAKE_COMMAND} -E echo ${problem})
  set_tests_properties(simulator PROPERTIES WILL_FAIL ON)
  return()
endif()

add_executable(aten-aot-simulator-tests
  ArithmeticTest.cpp
  CopyTest.cpp
  CountersTest.cpp
  DriverTest.cpp
  FindingsTest.cpp
  GlobalRaceTest.cpp
  Harness.cpp
  MatrixTest.cpp
  ThreadsTest.cpp)
target_include_directories(aten-aot-simulator-tests SYSTEM PRIVATE ${ATEN_AOT_NVRTC_INCLUDE})
target_compile_options(aten-aot-simulator-tests PRIVATE -O0 -ffp-contract=off)
target_link_libraries(aten-aot-simulator-tests PRIVATE AtenAOTSimulator ${ATEN_AOT_NVRTC} GTest::gtest_main)
add_test(NAME simulator COMMAND aten-aot-simulator-tests)
