//===- RegisterTiles.h - Register tiles on a CPU ----------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_REGISTERTILES_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_REGISTERTILES_H

#include "aten-aot/Dialect/Kernel/Instructions.h"

namespace aten_aot {

/// Terms of a left factor that lie further apart crowd into a few sets of the
/// caches.
inline constexpr double kMaxTermStride = 128;

/// The part of a contraction's result that stays in registers.
struct RegisterTile {
  int64_t rows, vectors;
  /// Of one term for all rows and one panel, in multiply-adds of a vector.
  double cost;
};

/// The vector registers that a tile of `op` has for its sums and its operands.
int64_t countRegisters(kernel::CPUAttr target, const Instruction &instruction,
                       kernel::ContractOp op);

/// AMX's tile is two registers each way, unless one covers the size.
int64_t chooseTileSide(const Instruction &amx, const IndexExpr &size);

/// The best height for tiles that are `vectors` wide.
RegisterTile chooseTileRows(int64_t registers, const IndexExpr &rows,
                            int64_t vectors);

/// The best tile for a result of these sizes, with its cost for all panels.
/// With `wholePanels`, no vector of the last panel is just padding.
RegisterTile chooseTile(int64_t registers, const IndexExpr &rows,
                        const IndexExpr &columns, int64_t lanes,
                        bool wholePanels = false);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_REGISTERTILES_H
