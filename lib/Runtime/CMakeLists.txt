# Each folder is a layer, from the bottom up. See "Write and run" in docs/architecture.md.
add_library(AtenAOTRuntime STATIC
  Support/Forks.cpp
  Support/SharedObject.cpp
  Support/Values.cpp
  Device/Device.cpp
  Device/Overlap.cpp
  Device/TensorChecks.cpp
  Device/Tensors.cpp
  Device/Zeros.cpp
  Device/Widening.cpp
  CPU/CPUCode.cpp
  CPU/CPUDevice.cpp
  CPU/CPUFeatures.cpp
  CPU/SlidingWindows.cpp
  CPU/Threads.cpp
  CUDA/CUDADevice.cpp
  CUDA/CUDADriver.cpp
  CUDA/CUDAGraph.cpp
  CUDA/CUDAKernels.cpp
  CUDA/SimulatedDevice.cpp
  CUDA/SimulatedGraph.cpp
  Eager/EagerCall.cpp
  Eager/Loans.cpp
  Eager/Masks.cpp
  Eager/Operand.cpp
  Eager/Placement.cpp
  Interpreter/Function.cpp
  Interpreter/Interpreter.cpp
  Interpreter/Interrupts.cpp
  Interpreter/Observer.cpp
  Interpreter/Scalars.cpp
  Interpreter/Signature.cpp
  Interpreter/StepReporter.cpp
  Weights/RecurrentWeights.cpp
  Weights/SlotValues.cpp
  Weights/StateDicts.cpp
  Weights/WeightSet.cpp
  Weights/Weights.cpp
  Model/CapturedCall.cpp
  Model/GraphCache.cpp
  Model/Instance.cpp
  Model/Model.cpp
  Model/Module.cpp)
target_include_directories(AtenAOTRuntime PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(AtenAOTRuntime PUBLIC AtenAOTArtifact AtenAOTTorch PRIVATE AtenAOTSimulator ${CMAKE_DL_LIBS})
aten_aot_uses_torch(AtenAOTRuntime)

if(ATEN_AOT_BUILD_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/test/unit ${PROJECT_BINARY_DIR}/test/unit)
endif()
