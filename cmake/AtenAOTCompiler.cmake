# Finds LLVM, MLIR and LLD, and defines how the compiler's libraries are built.

set(ATEN_AOT_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM and MLIR 22 are installed")
find_package(MLIR 22.1 QUIET CONFIG HINTS ${ATEN_AOT_LLVM_ROOT}/lib/cmake/mlir)
find_package(LLD QUIET CONFIG HINTS ${ATEN_AOT_LLVM_ROOT}/lib/cmake/lld)
if(NOT MLIR_FOUND OR NOT LLD_FOUND)
  message(FATAL_ERROR "The compiler needs LLVM, MLIR and LLD 22, which are not all in ${ATEN_AOT_LLVM_ROOT}. On Debian, "
                      "install llvm-22-dev, libmlir-22-dev, mlir-22-tools, liblld-22-dev and libzstd-dev. Or set "
                      "ATEN_AOT_LLVM_ROOT to their folder, or build only the runtime with ATEN_AOT_BUILD_COMPILER=OFF.")
endif()

# Our assertions are on, and those of a packaged MLIR are off. That changes the layout of mlir::Pass::Statistic, so no pass
# may declare one.
add_library(AtenAOTMLIR INTERFACE)
target_include_directories(AtenAOTMLIR SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
if(NOT SKBUILD) # a wheel links their archives, in AtenAOTEmbedLLVM.cmake
  target_link_libraries(AtenAOTMLIR INTERFACE MLIR LLVM)
endif()

# Every compiler library waits for all generated headers.
add_custom_target(AtenAOTGenerated)

# aten_aot_tablegen(<file.td> <output> <mlir-tblgen flags>...)
function(aten_aot_tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            ${includes} -I${PROJECT_SOURCE_DIR}/include --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d
    COMMENT "Generating ${output}")
  file(RELATIVE_PATH name ${PROJECT_BINARY_DIR}/include/aten-aot ${path})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_custom_target(${name} DEPENDS ${path})
  add_dependencies(AtenAOTGenerated ${name})
endfunction()

# Parsing MLIR's headers is most of the cost of each file.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(AtenAOTPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(AtenAOTPrecompiled PRIVATE AtenAOTMLIR)
target_precompile_headers(AtenAOTPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>)

# aten_aot_compiler_library(<name> <sources>... [LINK <libraries>...])
function(aten_aot_compiler_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC AtenAOTMLIR ${arg_LINK})
  target_precompile_headers(${name} REUSE_FROM AtenAOTPrecompiled)
  add_dependencies(${name} AtenAOTGenerated)
endfunction()
