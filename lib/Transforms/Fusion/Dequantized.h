//===- Dequantized.h - The integers behind a tensor -------------*- C++ -*-===//
//
// Quantization reaches the compiler as arithmetic, in whatever order of casts,
// views and operators a library or a user has written it. So it is found by
// what the elements are, rather than by the names of operators.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_DEQUANTIZED_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_DEQUANTIZED_H

#include "aten-aot/Dialect/Kernel/Contraction.h"

namespace aten_aot {

/// All integers from `least` to `most`.
struct Interval {
  static Interval of(mlir::Type integer);

  bool fits(mlir::Type type) const;
  int64_t getMagnitude() const { return std::max(-least, most); }
  Interval operator+(int64_t offset) const {
    return {least + offset, most + offset};
  }
  Interval operator-(Interval other) const {
    return {least - other.most, most - other.least};
  }

  int64_t least = 0, most = 0;
};

/// An element of a tensor of integers, or without one 0.
struct SmallInteger {
  /// In the signless `type`, where it may wrap.
  mlir::Value build(Body &body, mlir::Type type) const;

  std::optional<Read> read = std::nullopt;
  Interval range = {};
};

/// A float that is read or is a constant, and may be rounded or widened then.
struct Scale {
  /// In f32.
  mlir::Value build(Body &body) const;

  std::optional<Read> read = std::nullopt;
  mlir::FloatAttr constant = nullptr;
  llvm::SmallVector<mlir::Type, 2> casts = {};
  /// What the product with it is rounded to.
  llvm::SmallVector<mlir::Type, 2> roundings = {};
};

/// An element as `(values - zero + offset) * scale`, or 0 outside the bounds.
struct Dequantized {
  /// `read` may be of any tensor. This sees through the generics behind it.
  static std::optional<Dequantized> match(IndexContext &context,
                                          const Read &read);

  Dequantized substitute(const Substitution &replacements) const;
  /// The difference, before the scale.
  Interval getRange() const { return values.range - zero.range + offset; }
  mlir::Value buildDifference(Body &body, mlir::Type type) const;

  SmallInteger values = {}, zero = {};
  int64_t offset = 0;
  std::optional<Scale> scale = std::nullopt;
  Indices bounds = {};
};

/// A constant of a signless integer type, in which it may wrap.
mlir::Value buildInteger(Body &body, mlir::Type type, int64_t value);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_DEQUANTIZED_H
