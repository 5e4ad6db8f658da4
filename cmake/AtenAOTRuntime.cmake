# Finds LibTorch, and defines how the code that uses it is built.

option(ATEN_AOT_BUILD_PYTHON "Build the Python extension" ON)
set(ATEN_AOT_TORCH_ROOT "" CACHE PATH "LibTorch's folder; by default, that of Python's torch package")

if(NOT Python3_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python3_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()

include(AtenAOTLibTorch)
if(ATEN_AOT_TORCH_ROOT)
  set(torch_root ${ATEN_AOT_TORCH_ROOT})
else()
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  _aten_aot_python_torch(${Python3_EXECUTABLE} torch_root)
endif()
if(NOT EXISTS "${torch_root}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "LibTorch was not found. Run scripts/setup, or set Python3_EXECUTABLE to a "
                      "Python that has torch, or ATEN_AOT_TORCH_ROOT to LibTorch's folder.")
endif()
_aten_aot_torch_version(${torch_root} ATEN_AOT_TORCH_VERSION)
if(NOT ATEN_AOT_TORCH_VERSION VERSION_GREATER_EQUAL 2.11)
  message(FATAL_ERROR "Expected LibTorch 2.11 or later, but ${torch_root} holds version ${ATEN_AOT_TORCH_VERSION}.")
endif()
set(ATEN_AOT_TORCH_LIBRARY_DIR ${torch_root}/lib)

find_package(Threads REQUIRED)
add_library(AtenAOTTorch INTERFACE)
_aten_aot_link_torch(AtenAOTTorch ${torch_root})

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
