add_library(AtenAOTRuntime STATIC
  CPUCode.cpp
  CPUDevice.cpp
  CPUFeatures.cpp
  CUDADevice.cpp
  CUDADriver.cpp
  CUDAKernels.cpp
  Device.cpp
  EagerCall.cpp
  Forks.cpp
  Function.cpp
  Instance.cpp
  Interpreter.cpp
  Interrupts.cpp
  Loans.cpp
  Masks.cpp
  Model.cpp
  Module.cpp
  Observer.cpp
  Operand.cpp
  Overlap.cpp
  Placement.cpp
  Scalars.cpp
  SharedObject.cpp
  Signature.cpp
  SimulatedDevice.cpp
  SlotValues.cpp
  StepReporter.cpp
  StoredForms.cpp
  TensorChecks.cpp
  Tensors.cpp
  Threads.cpp
  Values.cpp
  WeightSet.cpp
  Weights.cpp
  Widening.cpp)
target_link_libraries(AtenAOTRuntime PUBLIC AtenAOTArtifact AtenAOTTorch PRIVATE AtenAOTSimulator ${CMAKE_DL_LIBS})
aten_aot_uses_torch(AtenAOTRuntime)

if(ATEN_AOT_BUILD_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/test/unit ${PROJECT_BINARY_DIR}/test/unit)
endif()
