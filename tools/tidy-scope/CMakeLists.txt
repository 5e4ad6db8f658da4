# Only scripts/test needs it, so a build without Clang's headers goes on.
if(EXISTS ${LLVM_INCLUDE_DIR}/clang/Frontend/FrontendPluginRegistry.h)
  add_library(TidyScope MODULE TidyScope.cpp)
  target_include_directories(TidyScope SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  set_target_properties(TidyScope PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
