# What `cmake --install` installs. In a wheel, the prefix is the folder of the package aten_aot.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A wheel goes to other machines, where all that it knows is that torch is its neighbour.
function(_aten_aot_install target destination)
  file(RELATIVE_PATH libraries /prefix/${destination} /prefix/${CMAKE_INSTALL_LIBDIR})
  set(paths $ORIGIN/${libraries})
  if(SKBUILD)
    file(RELATIVE_PATH torch /prefix/${destination} /torch/lib)
    list(APPEND paths $ORIGIN/${torch})
  else()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    list(APPEND paths ${ATEN_AOT_TORCH_LIBRARY_DIR}) # that property passes over a .venv in the checkout
  endif()
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${paths})
  install(TARGETS ${target} ${ARGN} DESTINATION ${destination})
endfunction()

if(NOT SKBUILD)
  install(FILES LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

if(ATEN_AOT_BUILD_COMPILER)
  _aten_aot_install(aten-opt ${CMAKE_INSTALL_BINDIR})
  _aten_aot_install(aten-aot-compile ${CMAKE_INSTALL_BINDIR})
  if(SKBUILD)
    _aten_aot_install(AtenAOTCompilerTools ${CMAKE_INSTALL_LIBDIR})
  endif()
endif()

if(NOT ATEN_AOT_BUILD_RUNTIME)
  return()
endif()

_aten_aot_install(aten-aot-run ${CMAKE_INSTALL_BINDIR})
if(SKBUILD)
  _aten_aot_install(AtenAOTPython .)
  _aten_aot_install(AtenAOTPythonArtifact .)
endif()

# Users get a shared library. With a static one, their own copies of inline functions would replace ours: of another
# FlatBuffers, or of LibTorch without NDEBUG, which changes the layout of its types.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/SharedRuntime.cpp CONTENT "")
add_library(AtenAOTSharedRuntime SHARED ${PROJECT_BINARY_DIR}/SharedRuntime.cpp)
set_target_properties(AtenAOTSharedRuntime PROPERTIES OUTPUT_NAME aten_aot EXPORT_NAME Runtime)
target_link_libraries(AtenAOTSharedRuntime PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,AtenAOTRuntime>)
target_link_options(AtenAOTSharedRuntime PRIVATE
  LINKER:-Bsymbolic-functions LINKER:--exclude-libs=$<TARGET_FILE_NAME:AtenAOTArtifact>)
target_include_directories(AtenAOTSharedRuntime INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(AtenAOTSharedRuntime INTERFACE cxx_std_20)
_aten_aot_install(AtenAOTSharedRuntime ${CMAKE_INSTALL_LIBDIR} EXPORT AtenAOTTargets)

install(FILES include/aten-aot/Runtime/Model.h include/aten-aot/Runtime/Types.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/aten-aot/Runtime)
install(FILES include/aten-aot/Artifact/Error.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/aten-aot/Artifact)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/AtenAOT)
if(SKBUILD)
  file(RELATIVE_PATH torch /prefix/${package} /torch)
  set(torch_hint "\${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${torch}")
else()
  cmake_path(GET ATEN_AOT_TORCH_LIBRARY_DIR PARENT_PATH torch_hint)
endif()
configure_file(cmake/AtenAOTConfig.cmake.in package/AtenAOTConfig.cmake @ONLY)
write_basic_package_version_file(package/AtenAOTConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT AtenAOTTargets NAMESPACE AtenAOT:: DESTINATION ${package})
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package})
install(FILES cmake/AtenAOTLibTorch.cmake DESTINATION ${package})
