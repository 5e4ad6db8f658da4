//===- Interpolation.h - What resizing and sampling share -------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_INTERPOLATION_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_INTERPOLATION_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// Indices are i32, which every vector unit converts from and to floats.
inline constexpr int64_t kLongestAxis = 1 << 30;

struct ResizedAxis {
  /// The distance in the source between neighbours in the result.
  Element getStep(Body &body, mlir::Type type) const;

  IndexExpr from, to;
  bool alignsCorners = false;
  /// The factor that the caller gave, which `to / from` may round down.
  std::optional<double> factor;
  /// `to / from`, if that is the factor and a power of two, and otherwise 0.
  int64_t exactFactor = 0;
};

llvm::SmallVector<ResizedAxis, 3> getResizedAxes(Lowering &op);

/// The image, whose parameter has one of two names.
inline Argument getImage(const aten::Invocation &op) { return op[size_t{0}]; }

/// A size or an index along an axis, as an i32.
inline Element getAxisIndex(Body &body, const IndexExpr &expr) {
  return Element(body, body.integer(expr)).to(body.getI32Type());
}

/// Rounds a position toward zero. It must be within the range of an i32.
inline Element truncatePosition(Element position) {
  Body &body = position.getBody();
  return {body, mlir::arith::FPToSIOp::create(body, body.getI32Type(),
                                              position.getValue())};
}

/// Keys' cubic convolution, for distances up to 1 and from 1 to 2.
struct CubicFilter {
  Element inner(Element x) const { return ((a + 2) * x - (a + 3)) * x * x + 1; }
  Element outer(Element x) const {
    return ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
  }
  /// The weights of the four taps around a position with this fraction.
  std::array<Element, 4> getWeights(Element part) const {
    return {outer(part + 1), inner(part), inner(1 - part), outer(1 - part + 1)};
  }

  double a = -0.75;
};

/// `floor(size * factor)`
IndexExpr scaleSize(Lowering &op, const IndexExpr &size, double factor);

enum class ResizeMode : uint8_t { Nearest, NearestExact, Linear, Cubic };

struct ResizeTap {
  IndexExpr index;
  Element weight = 1;
};
using ResizeTaps = llvm::SmallVector<ResizeTap, 4>;

/// What the result `at` reads along one axis. Eager has two nearest kernels,
/// between which the condition `usesPixelKernel` chooses.
ResizeTaps findTaps(Body &body, const ResizedAxis &axis, ResizeMode mode,
                    const IndexExpr &at, mlir::Type dtype,
                    mlir::Value usesPixelKernel);

/// Objects to integers, and to axes that are too long.
aten::Objection checkInterpolation(const aten::Invocation &op);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_INTERPOLATION_H
