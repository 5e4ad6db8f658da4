//===- Recurrent.cpp - A stand-in for cuDNN's recurrent layers ------------===//
//
// It lays out the weights, with all matrices before all biases. That need not
// be cuDNN's own layout: PyTorch asks for each address.
//
//===----------------------------------------------------------------------===//

#include <cudnn_adv.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include <dlfcn.h>

// NOLINTNEXTLINE(readability-identifier-naming): cuDNN's name.
struct cudnnRNNStruct {
  cudnnDataType_t type;
  int gates, directions, inputs, hidden, outputs, layers;

  size_t elementBytes() const {
    return type == CUDNN_DATA_DOUBLE ? 8 : type == CUDNN_DATA_FLOAT ? 4 : 2;
  }

  /// A layer has a matrix for each gate and its input, the same for its state,
  /// and a projection, which may be empty.
  int matrixCount() const { return 2 * gates + 1; }

  int rows(int matrix) const {
    return matrix < 2 * gates ? hidden : outputs < hidden ? outputs : 0;
  }

  int columns(int layer, int matrix) const {
    if (matrix >= gates)
      return matrix < 2 * gates ? outputs : hidden;
    return layer < directions ? inputs : outputs * directions;
  }

  size_t matrixOffset(int layer, int matrix) const {
    size_t elements = 0;
    for (int i = 0; i < layer * matrixCount() + matrix; ++i)
      elements += size_t(rows(i % matrixCount())) *
                  columns(i / matrixCount(), i % matrixCount());
    return elements * elementBytes();
  }

  size_t biasOffset(int layer, int matrix) const {
    return matrixOffset(layers * directions, 0) +
           size_t(layer * 2 * gates + matrix) * hidden * elementBytes();
  }
};

cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t *made) {
  *made = new cudnnRNNStruct();
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t made) {
  delete made;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t
cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnn, cudnnRNNAlgo_t,
                         cudnnRNNMode_t mode, cudnnRNNBiasMode_t,
                         cudnnDirectionMode_t direction, cudnnRNNInputMode_t,
                         cudnnDataType_t type, cudnnDataType_t, cudnnMathType_t,
                         int32_t inputs, int32_t hidden, int32_t outputs,
                         int32_t layers, cudnnDropoutDescriptor_t, uint32_t) {
  int gates = mode == CUDNN_LSTM ? 4 : mode == CUDNN_GRU ? 3 : 1;
  int directions = direction == CUDNN_BIDIRECTIONAL ? 2 : 1;
  *rnn = {type, gates, directions, inputs, hidden, outputs, layers};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t,
                                         cudnnRNNDescriptor_t rnn,
                                         size_t *bytes) {
  *bytes = rnn->biasOffset(rnn->layers * rnn->directions, 0);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t, cudnnRNNDescriptor_t rnn,
                                      int32_t layer, size_t, const void *buffer,
                                      int32_t matrix,
                                      cudnnTensorDescriptor_t matrixShape,
                                      void **matrixAddress,
                                      cudnnTensorDescriptor_t biasShape,
                                      void **biasAddress) {
  // PyTorch has loaded the real library, but out of this one's sight.
  static auto *setShape =
      reinterpret_cast<decltype(&cudnnSetTensorNdDescriptor)>(
          ::dlsym(::dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD),
                  "cudnnSetTensorNdDescriptor"));
  // The caller may leave out either.
  auto give = [&](cudnnTensorDescriptor_t shape, void **address, size_t offset,
                  int columns) {
    if (address)
      *address = static_cast<std::byte *>(const_cast<void *>(buffer)) + offset;
    int sizes[] = {1, rnn->rows(matrix), columns};
    int strides[] = {sizes[1] * columns, columns, 1};
    return shape ? setShape(shape, rnn->type, 3, sizes, strides)
                 : CUDNN_STATUS_SUCCESS;
  };
  cudnnStatus_t status =
      give(matrixShape, matrixAddress, rnn->matrixOffset(layer, matrix),
           rnn->columns(layer, matrix));
  return status == CUDNN_STATUS_SUCCESS
             ? give(biasShape, biasAddress, rnn->biasOffset(layer, matrix), 1)
             : status;
}

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t, cudnnRNNDescriptor_t,
                                        cudnnForwardMode_t,
                                        cudnnRNNDataDescriptor_t,
                                        size_t *workspace, size_t *reserve) {
  for (size_t *bytes : {workspace, reserve})
    if (bytes)
      *bytes = 0;
  return CUDNN_STATUS_SUCCESS;
}
