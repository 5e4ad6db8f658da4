cmake_minimum_required(VERSION 3.25)
include(cmake/AtenAOTToolchain.cmake)
project(AtenAOT VERSION 0.1.0 LANGUAGES C CXX)

option(ATEN_AOT_BUILD_COMPILER "Build the compiler, which needs MLIR" ON)
option(ATEN_AOT_BUILD_RUNTIME "Build the runtime, which needs LibTorch" ON)
option(ATEN_AOT_BUILD_TESTS "Build the C++ unit tests, which need GoogleTest" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

enable_testing()

add_compile_options(-Wall -Wextra -Wno-unused-parameter)
add_compile_definitions(ATEN_AOT_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

# The compiler never links LibTorch and the runtime never links LLVM. They meet
# in the artifact library, which depends on neither.
add_subdirectory(lib/Artifact)

if(ATEN_AOT_BUILD_COMPILER)
  include(AtenAOTCompiler)
  add_subdirectory(include/aten-aot)
  add_subdirectory(lib)
  if(SKBUILD) # a wheel
    include(AtenAOTEmbedLLVM)
  else()
    add_subdirectory(tools/aten-opt)
    add_subdirectory(tools/aten-aot-compile)
  endif()
  if(ATEN_AOT_BUILD_TESTS)
    add_subdirectory(tools/tidy-scope)
    add_subdirectory(test/unit/compiler)
  endif()
endif()

if(ATEN_AOT_BUILD_RUNTIME)
  include(AtenAOTRuntime)
  add_subdirectory(lib/Simulator)
  add_subdirectory(lib/Runtime)
  add_subdirectory(tools/aten-aot-run)
  add_subdirectory(python)
  if(ATEN_AOT_BUILD_TESTS)
    add_subdirectory(examples)
    add_subdirectory(test/unit/simulator)
    add_subdirectory(test/fuzzers)
    add_subdirectory(test/stand-ins)
  endif()
endif()

include(AtenAOTInstall)
