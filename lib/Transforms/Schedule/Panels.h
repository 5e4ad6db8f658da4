//===- Panels.h - Copy what a right factor reads into panels ----*- C++ -*-===//
//
// A panel holds as many columns as a register tile, for all terms, so the tile
// reads it from start to end. The copy's dimensions are
//
//   [batch, panel, reduced loops..., column of the panel, adjacent term]
//
// If a call chooses one weight of a stack, the batch runs over all of them, so
// that the copy is still made at load.
//
// It keeps the element type, so a narrow weight stays narrow. A column's
// adjacent bytes hold that many nibbles in their low halves, and the next in
// their high.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_PANELS_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_PANELS_H

#include "Utils/Constants.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"

namespace aten_aot {

struct PanelLayout {
  int64_t columns;
  /// How many terms of a column are adjacent.
  int64_t terms;
  /// Whether the read is the whole factor, rather than an operand of its
  /// arithmetic.
  bool isPlain;
  /// Whether the factor's arithmetic is in bytes, rather than in words.
  bool computesInBytes;
  /// If the last loop has been padded, the size that it had.
  std::optional<IndexExpr> realTerms;
  /// Whether the tensor is known at load.
  bool isConstant = false;
};

/// If `read` is of one weight of a constant stack, which each call chooses,
/// returns the same element as a read of the stack. Otherwise returns `read`.
Read lookThroughChoice(IndexContext &context, const Constants &constants,
                       const Read &read);

/// Builds the copy that serves `read`, which is in terms of a contraction's
/// `loops`, and reads the same element from that.
mlir::Value readFromPanels(TensorBuilder &builder, Body &body,
                           const PanelLayout &layout, IndexRange sizes,
                           IndexRange loops, const Read &read);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_PANELS_H
