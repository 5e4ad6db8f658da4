# Finds LibTorch, and defines how the code that uses it is built.

option(ATEN_AOT_BUILD_PYTHON "Build the Python extension" ON)
set(ATEN_AOT_TORCH_ROOT "" CACHE PATH "LibTorch's folder; by default, that of Python's torch package")

if(NOT Python3_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python3_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()

# find_package(Torch) would demand a CUDA Toolkit for a CUDA build of PyTorch.
# Linking only torch_cpu and c10 makes one binary serve both kinds of build.
if(ATEN_AOT_TORCH_ROOT)
  set(torch_root ${ATEN_AOT_TORCH_ROOT})
else()
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -c
            "import importlib.util; print(importlib.util.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE torch_root OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT EXISTS "${torch_root}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "LibTorch was not found. Run scripts/setup, or set Python3_EXECUTABLE to a "
                      "Python that has torch, or ATEN_AOT_TORCH_ROOT to LibTorch's folder.")
endif()
set(ATEN_AOT_TORCH_LIBRARY_DIR ${torch_root}/lib)

find_package(Threads REQUIRED)
add_library(AtenAOTTorch INTERFACE)
target_include_directories(AtenAOTTorch SYSTEM INTERFACE
  ${torch_root}/include ${torch_root}/include/torch/csrc/api/include)
target_link_libraries(AtenAOTTorch INTERFACE
  ${ATEN_AOT_TORCH_LIBRARY_DIR}/libtorch_cpu.so ${ATEN_AOT_TORCH_LIBRARY_DIR}/libc10.so Threads::Threads)

# LibTorch is built with NDEBUG, and the layout of its at::RecordFunction
# depends on that. Hidden symbols make calls within the runtime direct.
function(_aten_aot_torch_flags target)
  target_compile_definitions(${target} PRIVATE AT_PER_OPERATOR_HEADERS NDEBUG)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Parsing LibTorch's headers is most of the cost of each file.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/TorchPrecompiled.cpp CONTENT "")
add_library(AtenAOTTorchPrecompiled OBJECT ${PROJECT_BINARY_DIR}/TorchPrecompiled.cpp)
target_link_libraries(AtenAOTTorchPrecompiled PRIVATE AtenAOTArtifact AtenAOTTorch)
_aten_aot_torch_flags(AtenAOTTorchPrecompiled)
target_precompile_headers(AtenAOTTorchPrecompiled PRIVATE
  <ATen/core/Tensor.h>
  <ATen/core/dispatch/Dispatcher.h>
  <ATen/core/ivalue.h>
  <aten-aot/Artifact/Program_generated.h>
  <filesystem>)

# aten_aot_uses_torch(<library>)
function(aten_aot_uses_torch target)
  _aten_aot_torch_flags(${target})
  target_precompile_headers(${target} REUSE_FROM AtenAOTTorchPrecompiled)
endfunction()

# aten_aot_torch_executable(<name> <sources>... [LINK <libraries>...])
# The sources form a library, because the precompiled header does not fit the
# flags that an executable is compiled with.
function(aten_aot_torch_executable name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_library(${name}-objects OBJECT ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name}-objects PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_link_libraries(${name}-objects PUBLIC AtenAOTRuntime ${arg_LINK})
  aten_aot_uses_torch(${name}-objects)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${name}-objects)
endfunction()
