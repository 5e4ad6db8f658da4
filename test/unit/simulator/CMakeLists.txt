find_package(GTest REQUIRED CONFIG)

# An independent compiler makes the tests' PTX. PyTorch's wheel brings it, and so does a CUDA Toolkit.
set(roots ${ATEN_AOT_TORCH_LIBRARY_DIR}/../../nvidia/cu13 $ENV{CUDA_HOME} /usr/local/cuda)
find_library(ATEN_AOT_NVRTC NAMES libnvrtc.so.13 HINTS ${roots} PATH_SUFFIXES lib lib64)
find_path(ATEN_AOT_NVRTC_INCLUDE nvrtc.h HINTS ${roots} PATH_SUFFIXES include)
if(NOT ATEN_AOT_NVRTC OR NOT ATEN_AOT_NVRTC_INCLUDE)
  message(WARNING "NVRTC 13 was not found, so the simulator's tests are left out. Install nvidia-cuda-nvrtc.")
  return()
endif()

add_executable(aten-aot-simulator-tests
  ArithmeticTest.cpp
  CountersTest.cpp
  DriverTest.cpp
  FindingsTest.cpp
  Harness.cpp
  ThreadsTest.cpp)
target_include_directories(aten-aot-simulator-tests SYSTEM PRIVATE ${ATEN_AOT_NVRTC_INCLUDE})
target_compile_options(aten-aot-simulator-tests PRIVATE -O0 -ffp-contract=off)
target_link_libraries(aten-aot-simulator-tests PRIVATE AtenAOTSimulator ${ATEN_AOT_NVRTC} GTest::gtest_main)
add_test(NAME simulator COMMAND aten-aot-simulator-tests)
