//===- Processor.h - What tiling knows of a CPU -----------------*- C++ -*-===//

#ifndef ATEN_AOT_SUPPORT_PROCESSOR_H
#define ATEN_AOT_SUPPORT_PROCESSOR_H

#include "aten-aot/Support/IndexExpr.h"

namespace aten_aot {

struct Processor {
  unsigned vectorBits = 512;
  unsigned vectorRegisters = 32;
  /// One instruction adds two products of bf16 to each lane of f32.
  bool hasBF16Dot = false;

  int64_t getLanes(mlir::Type type) const {
    return vectorBits / type.getIntOrFloatBitWidth();
  }
  /// What a core can count on in its first and second caches, in bytes.
  int64_t getNearCache() const { return 24 << 10; }
  int64_t getFarCache() const { return (vectorBits > 256 ? 768 : 384) << 10; }
};

/// The part of a contraction's result that stays in registers.
struct RegisterTile {
  int64_t rows, vectors;
  /// Of one term for all rows and one panel, in multiply-adds of a vector.
  double cost;
};

/// The best height for tiles that are `vectors` wide.
RegisterTile chooseTileRows(const Processor &processor, const IndexExpr &rows,
                            int64_t vectors);

/// The best tile for a result of these sizes, with its cost for all panels.
/// With `wholePanels`, no vector of the last panel is just padding.
RegisterTile chooseTile(const Processor &processor, const IndexExpr &rows,
                        const IndexExpr &columns, int64_t lanes,
                        bool wholePanels = false);

} // namespace aten_aot

#endif // ATEN_AOT_SUPPORT_PROCESSOR_H
