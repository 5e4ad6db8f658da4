//===- WinogradGuard.h - Where Winograd's convolution is safe ---*- C++ -*-===//
//
// The rounding error of a direct convolution follows the inputs and weights
// that a result reads. That of Winograd's follows the largest input in the
// whole patch, and the largest weight. So the two are alike where a patch's
// pixels are of like size, and no weight dwarfs the rest. Every test is of a
// ratio, apart from those for overflow, so the scale of the data is free.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_WINOGRADGUARD_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_WINOGRADGUARD_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot {

/// The side of the convolution's window.
inline constexpr int64_t kWinogradWindow = 3;

/// A convolution, as it is cut into tiles.
struct WinogradTiling {
  /// [image, channel, y, x]
  mlir::Value input;
  /// [input channel, row, column, output channel]
  mlir::Value weights;
  /// Above and to the left of the input.
  Indices padding;
  /// The batch, height and width of the result, in pixels and in tiles.
  Shape pixels, grid;
  /// The side of a tile.
  int64_t tile;

  Indices getTile(IndexRange pixel) const {
    return {pixel[0], floorDiv(pixel[1], tile), floorDiv(pixel[2], tile)};
  }
};

struct WinogradGuard {
  /// For each tile, whether it must be computed directly.
  mlir::Value isDirect;
  /// For each pixel, whether its tile is safe and its window is not all zeros.
  /// The sum of zeros is exactly 0, whatever else the patch holds.
  mlir::Value takesTile;
};

WinogradGuard buildWinogradGuard(TensorBuilder &builder,
                                 const WinogradTiling &tiling);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_WINOGRADGUARD_H
