//===- BufferSizes.h - How many bytes each buffer spans ---------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_BUFFERSIZES_H
#define ATEN_AOT_LIB_COMPILER_BUFFERSIZES_H

#include "FunctionBuilder.h"

#include <tuple>

namespace aten_aot {

struct BufferLayout {
  llvm::SmallVector<mlir::OpFoldResult> sizes, strides;
};

/// Measures the buffers of a plan. A static size is a constant, and buffers of
/// one dynamic layout share the instructions that compute theirs.
class BufferSizes {
public:
  explicit BufferSizes(FunctionBuilder &builder) : builder(builder) {}

  /// Nothing if `tensor` is no buffer.
  std::optional<BufferLayout> getLayout(mlir::Value tensor);

  /// The scalar register that holds the bytes from the first element of
  /// `tensor` to the end of its last. Nothing if it is no buffer.
  std::optional<uint32_t> measure(mlir::Value tensor);

private:
  using Numbers = llvm::ArrayRef<mlir::OpFoldResult>;

  /// The value that first named the memory of `tensor`.
  mlir::Value getOrigin(mlir::Value tensor);
  uint32_t span(Numbers sizes, Numbers strides, int64_t elementBytes);
  uint32_t load(mlir::OpFoldResult number);
  uint32_t constant(int64_t number);
  uint32_t compute(fb::ScalarOpcode opcode, uint32_t a, uint32_t b);

  FunctionBuilder &builder;
  /// Spares a walk back through each of a long chain of updates.
  llvm::DenseMap<mlir::Value, mlir::Value> origins;
  llvm::DenseMap<uint32_t, int64_t> constants;
  std::map<std::tuple<fb::ScalarOpcode, uint32_t, uint32_t>, uint32_t> computed;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_BUFFERSIZES_H
