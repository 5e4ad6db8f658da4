# The headers come with PyTorch's CUDA wheel, so they describe the structures that it expects.
find_path(ATEN_AOT_CUDART_INCLUDE cuda_runtime_api.h
  PATHS ${ATEN_AOT_TORCH_LIBRARY_DIR}/../../nvidia/cu13/include NO_DEFAULT_PATH)
if(NOT ATEN_AOT_CUDART_INCLUDE)
  message(WARNING "This PyTorch is no CUDA 13 wheel, so the tests in test/python/stand_ins will fail.")
  return()
endif()

# One library, to be preloaded. It has the driver's name, so that dlopen finds it too.
add_library(AtenAOTStandIns SHARED Driver.cpp GPU.cpp Graphs.cpp Libraries.cpp Recurrent.cpp Runtime.cpp)
set_target_properties(AtenAOTStandIns PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(AtenAOTStandIns SYSTEM PRIVATE
  include ${ATEN_AOT_CUDART_INCLUDE} ${ATEN_AOT_CUDART_INCLUDE}/../../cudnn/include)
target_link_libraries(AtenAOTStandIns PRIVATE AtenAOTSimulator)
