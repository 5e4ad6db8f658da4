if(NOT ATEN_AOT_BUILD_PYTHON)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)

# pybind11 comes with LibTorch's headers, in the version that PyTorch itself uses.
Python3_add_library(AtenAOTPython MODULE WITH_SOABI
  native/Conversions.cpp
  native/Extension.cpp
  native/Steps.cpp)
# The name tells _native.py which PyTorch it may be loaded into.
set_target_properties(AtenAOTPython PROPERTIES OUTPUT_NAME _native-torch${ATEN_AOT_TORCH_VERSION} DEFINE_SYMBOL "")
target_include_directories(AtenAOTPython PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(AtenAOTPython PRIVATE AtenAOTRuntime ${ATEN_AOT_TORCH_LIBRARY_DIR}/libtorch_python.so)
aten_aot_uses_torch(AtenAOTPython)

# This one takes only pybind11 from LibTorch, and so loads beside any PyTorch.
Python3_add_library(AtenAOTPythonArtifact MODULE WITH_SOABI artifact/Extension.cpp)
set_target_properties(AtenAOTPythonArtifact PROPERTIES OUTPUT_NAME _artifact CXX_VISIBILITY_PRESET hidden)
target_include_directories(AtenAOTPythonArtifact SYSTEM PRIVATE ${torch_root}/include)
target_link_libraries(AtenAOTPythonArtifact PRIVATE AtenAOTArtifact)
target_link_options(AtenAOTPythonArtifact PRIVATE LINKER:--exclude-libs=ALL)
