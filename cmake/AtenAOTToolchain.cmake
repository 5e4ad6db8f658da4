# Chooses what the user has not. Included before project().

# Clang 22 comes with MLIR 22, and is what the project is tested with.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(clang clang-22 HINTS ${ATEN_AOT_LLVM_ROOT}/bin NO_CACHE)
  find_program(clang_cxx clang++-22 HINTS ${ATEN_AOT_LLVM_ROOT}/bin NO_CACHE)
  if(clang AND clang_cxx)
    set(CMAKE_C_COMPILER ${clang} CACHE FILEPATH "The C compiler")
    set(CMAKE_CXX_COMPILER ${clang_cxx} CACHE FILEPATH "The C++ compiler")
  endif()
endif()

if(NOT DEFINED ENV{CMAKE_BUILD_TYPE})
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build")
endif()
