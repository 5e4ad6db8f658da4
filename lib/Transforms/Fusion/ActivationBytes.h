//===- ActivationBytes.h - The bytes that an instruction takes --*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_ACTIVATIONBYTES_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_ACTIVATIONBYTES_H

#include "Dequantized.h"
#include "aten-aot/Dialect/Kernel/Target.h"

namespace aten_aot {

/// How the integers of a left factor are held, to suit a target's fastest
/// instruction.
struct ActivationBytes {
  /// `rhs` is the type of the right factor's range. Fails if the values have
  /// more than 8 bits.
  static std::optional<ActivationBytes>
  choose(Target target, const Dequantized &left, mlir::Type rhs,
         IndexRange sizes, bool isGrouped, bool scalesGroups);

  /// Whether the bytes' zero point is a byte too.
  bool holdsZero(const Dequantized &left) const;
  mlir::Value buildZero(Body &body, const Dequantized &left,
                        mlir::Type held) const;
  /// The zero point of the factor that is multiplied.
  mlir::Value buildFactorZero(Body &body, const Dequantized &left,
                              mlir::Type held) const;

  /// They are `values + shift` in this type.
  mlir::Type type;
  int64_t shift = 0;
  /// Whether the factor then moves a high zero point down, in 16 bits.
  bool lowersZero = false;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_ACTIVATIONBYTES_H
