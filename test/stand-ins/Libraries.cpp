//===- Libraries.cpp - Stand-ins for cuBLAS and cuDNN ---------------------===//
//
// Only the entry points that would need a GPU. They compute nothing. The real
// libraries still serve those that build descriptors.
//
//===----------------------------------------------------------------------===//

#include "GPU.h"

#include <cudnn_graph.h>

#include <cstdint>
#include <cstdlib>

using namespace aten_aot::stand_ins;

/// PyTorch gives each thread its own handles, and sets their stream before use.
static thread_local const void *libraryStream = nullptr;

static int compute(const void *stream) {
  record("foreign_kernel", stream);
  return 0;
}

template <typename Handle>
static int create(Handle *handle) {
  *handle = static_cast<Handle>(std::malloc(1));
  return 0;
}

// A C function may ignore its arguments.
#define IGNORED(name)                                                          \
  int name() { return 0; }
#define COMPUTES(name)                                                         \
  int name() { return compute(libraryStream); }

// NOLINTBEGIN(readability-identifier-naming): the libraries' names.
extern "C" {

int cublasCreate_v2(void **handle) { return create(handle); }
int cublasLtCreate(void **handle) { return create(handle); }

int cublasSetStream_v2(void *, const void *stream) {
  libraryStream = stream;
  return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void *, void *, void *, void *, void *,
                                   void *, void *, int, void *, int *count) {
  *count = 1;
  return 0;
}

int cublasLtMatmul(void *, void *, void *, void *, void *, void *, void *,
                   void *, void *, void *, void *, void *, void *, void *,
                   size_t, const void *stream) {
  return compute(stream);
}

IGNORED(cublasDestroy_v2)
IGNORED(cublasGetMathMode)
IGNORED(cublasGetPointerMode_v2)
IGNORED(cublasSetMathMode)
IGNORED(cublasSetPointerMode_v2)
IGNORED(cublasSetSmCountTarget)
IGNORED(cublasSetWorkspace_v2)

COMPUTES(cublasDdot_v2)
COMPUTES(cublasDgemmStridedBatched)
COMPUTES(cublasDgemm_v2)
COMPUTES(cublasDgemv_v2)
COMPUTES(cublasDotEx)
COMPUTES(cublasGemmEx)
COMPUTES(cublasGemmStridedBatchedEx)
COMPUTES(cublasSdot_v2)
COMPUTES(cublasSgemmEx)
COMPUTES(cublasSgemmStridedBatched)
COMPUTES(cublasSgemm_v2)
COMPUTES(cublasSgemv_v2)

// Recurrent.cpp has the rest of cuDNN's recurrent layers.
IGNORED(cudnnCreateRNNDataDescriptor)
IGNORED(cudnnDestroyRNNDataDescriptor)
IGNORED(cudnnSetDropoutDescriptor)
IGNORED(cudnnSetRNNDataDescriptor)
COMPUTES(cudnnRNNForward)
}
// NOLINTEND(readability-identifier-naming)

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  return cudnnStatus_t(create(handle));
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t) { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t stream) {
  libraryStream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t, cudaStream_t *stream) {
  *stream = static_cast<cudaStream_t>(const_cast<void *>(libraryStream));
  return CUDNN_STATUS_SUCCESS;
}

// cuDNN's graphs, for convolution and attention. Each has one engine, with no
// notes, no knobs, no shared memory and no workspace.

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t,
                                           cudnnBackendDescriptor_t *made) {
  return cudnnStatus_t(create(made));
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t made) {
  std::free(made);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t,
                                       cudnnBackendAttributeName_t,
                                       cudnnBackendAttributeType_t, int64_t,
                                       const void *) {
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t) {
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type,
                                       int64_t room, int64_t *count,
                                       void *elements) {
  bool isNumber = type == CUDNN_TYPE_INT32 || type == CUDNN_TYPE_INT64;
  if (type == CUDNN_TYPE_INT32 && room > 0)
    *static_cast<int32_t *>(elements) = 0;
  if (type == CUDNN_TYPE_INT64 && room > 0)
    *static_cast<int64_t *>(elements) =
        name == CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT ? 1 : 0;
  if (count)
    *count = isNumber || name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
             name == CUDNN_ATTR_ENGINECFG_ENGINE;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, cudnnBackendDescriptor_t,
                                  cudnnBackendDescriptor_t) {
  return cudnnStatus_t(compute(libraryStream));
}
