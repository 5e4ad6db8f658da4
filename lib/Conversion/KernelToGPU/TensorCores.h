//===- TensorCores.h - The instructions of tensor-core kernels --*- C++ -*-===//
//
// mma.m16n8k16 adds a 16x16 left factor times an 8x16 right one to 16x8 sums.
// Lane 4 * g + t of a warp holds these *fragments*, with two terms to a word:
//
//   left    [g][2t..]  [g + 8][2t..]  [g][2t + 8..]  [g + 8][2t + 8..]
//   right   [g][2t..]  [g][2t + 8..]
//   sums    [g][2t]    [g][2t + 1]    [g + 8][2t]    [g + 8][2t + 1]
//
// mma.m16n8k32 has the same words, each with four terms of a byte.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_TENSORCORES_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_TENSORCORES_H

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"

namespace aten_aot::cuda {

/// The rows, the columns and the terms of an mma are whole 8x8 matrices.
inline constexpr int64_t kMatrixSide = 8;
/// The lanes that share a row of such a matrix, and the sums that each holds.
inline constexpr int64_t kQuad = 4, kFragmentSums = 4;
/// The words of each factor that a lane gives to one mma.
inline constexpr size_t kLhsWords = 4, kRhsWords = 2;

/// Adds to the sums in place. The factors are i32 words.
void multiplyFragments(LaneBuilder &builder, const Instruction &instruction,
                       mlir::ValueRange lhs, mlir::ValueRange rhs,
                       llvm::MutableArrayRef<mlir::Value> sums);

/// Loads four matrices from shared memory, and gives a word of each. Lane
/// `8 * i + r` supplies the address of row `r` of matrix `i`.
LaneBuilder::Values loadMatrices(LaneBuilder &builder, mlir::Value row,
                                 bool transposes);

/// Starts to fill 16 bytes of shared memory: `bytes` of them from the source,
/// and the rest with zeros.
void copyChunk(LaneBuilder &builder, mlir::Value destination,
               mlir::Value source, mlir::Value bytes);
void commitCopies(LaneBuilder &builder);
void waitForCopies(LaneBuilder &builder, int64_t pendingGroups);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_TENSORCORES_H
