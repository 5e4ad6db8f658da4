# Builds aten-opt and aten-aot-compile so that they need no LLVM where they run. One shared library holds what they
# use of LLVM, MLIR and LLD, and the `main` of each, under another name. The executables only call it.

include(CheckLinkerFlag)

# The imported targets would bring in the shared libLLVM, so the archives go by their files.
set_target_properties(lldCommon lldELF PROPERTIES INTERFACE_LINK_LIBRARIES "")
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
if(NOT archives OR NOT TARGET zstd::libzstd_static)
  message(FATAL_ERROR "A wheel needs the static libraries of LLVM, MLIR and zstd. "
                      "On Debian they are in llvm-22-dev, libmlir-22-dev and libzstd-dev.")
endif()

# For link-time optimisation, which we never ask of it, LLD refers to every target and to Polly.
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused AArch64 NVPTX X86)
set(stubs "#include <cstdlib>\nvoid getPollyPluginInfo() { std::abort(); }\n")
foreach(target ${unused})
  foreach(part AsmParser AsmPrinter Target TargetInfo TargetMC)
    string(APPEND stubs "extern \"C\" void LLVMInitialize${target}${part}() {}\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT UnusedLLVM.cpp CONTENT "${stubs}")
file(CONFIGURE OUTPUT CompilerTools.map CONTENT "{ global: *aten_aot_main_*; local: *; };\n")

add_library(AtenAOTCompilerTools SHARED ${PROJECT_BINARY_DIR}/UnusedLLVM.cpp)
set_target_properties(AtenAOTCompilerTools PROPERTIES OUTPUT_NAME aten_aot_compiler)
list(JOIN archives "," group)
target_link_libraries(AtenAOTCompilerTools PRIVATE
  AtenAOTCompiler $<LINK_GROUP:RESCAN,${group}> zstd::libzstd_static ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_link_options(AtenAOTCompilerTools PRIVATE
  LINKER:--version-script=${PROJECT_BINARY_DIR}/CompilerTools.map LINKER:--gc-sections,--as-needed,--no-undefined)
check_linker_flag(CXX -fuse-ld=lld ATEN_AOT_HAS_LLD)
if(ATEN_AOT_HAS_LLD)
  target_link_options(AtenAOTCompilerTools PRIVATE -fuse-ld=lld)
endif()

foreach(tool aten-opt aten-aot-compile)
  set(source ${PROJECT_SOURCE_DIR}/tools/${tool}/${tool}.cpp)
  string(MAKE_C_IDENTIFIER aten_aot_main_${tool} main)
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS main=${main})
  target_sources(AtenAOTCompilerTools PRIVATE ${source})

  file(CONFIGURE OUTPUT ${tool}.cpp CONTENT
       "int ${main}(int, char **);\nint main(int argc, char **argv) { return ${main}(argc, argv); }\n")
  add_executable(${tool} ${PROJECT_BINARY_DIR}/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE AtenAOTCompilerTools)
endforeach()
