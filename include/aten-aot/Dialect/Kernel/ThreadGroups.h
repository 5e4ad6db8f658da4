//===- ThreadGroups.h - Reductions on a GPU ---------------------*- C++ -*-===//
//
// A group of threads works on one row, or on one vector of neighbouring rows.
// Its threads take turns along the terms, and then combine what they have: by
// shuffles within a warp, and through shared memory between warps. The order is
// fixed, so every run gives the same bits.
//
// Neighbouring threads must touch neighbouring memory. With two groups, a and
// b:
//
//   terms are adjacent    a0 a1 a2 a3 b0 b1 b2 b3
//   rows are adjacent     a0 b0 a1 b1 a2 b2 a3 b3
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_THREADGROUPS_H
#define ATEN_AOT_DIALECT_KERNEL_THREADGROUPS_H

#include "aten-aot/Dialect/Kernel/Axis.h"

namespace aten_aot::cuda {

struct ThreadGroups {
  /// The parallel and the reduced loops. At most one has vectors.
  Axis rows, terms;
  /// The threads in a block and in a group. Both are powers of two.
  int64_t threads, size;
  /// Whether the threads of a group are neighbours.
  bool adjacent;
  /// A bound on the length of a row, where there is one.
  std::optional<int64_t> maxTerms = product(terms.sizes).getConstant();

  /// How many threads of a group are in one warp.
  int64_t getSizeInWarp() const {
    return std::clamp<int64_t>(
        adjacent ? kWarpSize : kWarpSize * size / threads, 1, size);
  }
  /// The shared memory through which the warps of each group combine.
  int64_t countSharedBytes(const Kernel &kernel) const;
  /// The steps that each thread takes, if it can hold the values of them all in
  /// registers. Operands are then read once, however many sweeps there are.
  std::optional<int64_t> getStepsInRegisters(const Kernel &kernel) const;
};

/// Whether a kernel goes over its terms more than once.
bool sweepsAgain(const Kernel &kernel);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_DIALECT_KERNEL_THREADGROUPS_H
