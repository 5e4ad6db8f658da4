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
