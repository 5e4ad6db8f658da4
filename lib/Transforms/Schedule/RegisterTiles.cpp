//===- RegisterTiles.cpp - Choose register tiles --------------------------===//

#include "RegisterTiles.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

using namespace aten_aot;

/// Each row takes a general register for its address.
static constexpr int64_t kMaxRows = 8;
static constexpr int64_t kMaxVectors = 4;
/// Two units, each with a latency of four cycles.
static constexpr double kSumsInFlight = 8;

/// With this many rows, threads share those out rather than the panels.
static constexpr double kManyRows = 256;
/// With fewer, an odd number of panels counts as this many panels more.
static constexpr double kUnevenPanelCost = 0.5;

/// A load costs nothing until loads outnumber multiply-adds, but in practice
/// fewer are always a little faster.
static double getStepCost(int64_t rows, int64_t vectors) {
  if (rows == 0)
    return 0;
  auto sums = static_cast<double>(rows * vectors);
  auto loads = static_cast<double>(rows + vectors);
  return std::max({sums, loads, kSumsInFlight}) + loads / 8;
}

int64_t aten_aot::countRegisters(kernel::CPUAttr target,
                                 const Instruction &instruction,
                                 kernel::ContractOp op) {
  int64_t registers = target.getVectorRegisters();
  // A product and the ones that widen it take two. With many registers, LLVM
  // spills unless it has a few more to spare.
  if (instruction.listsOutliers())
    return registers * 7 / 8;
  // Narrow partial sums are added to wide ones then, and the wide ones that do
  // not fit are spilled to the stack.
  if (instruction.opcode == Instruction::Opcode::VPMADDUBSW ||
      getProductType(op) != op.getSumType())
    return registers * 3 / 4;
  // Without a fused multiply-add, a product takes a register until it is added.
  bool isFused = instruction.opcode != Instruction::Opcode::VPMADDWD &&
                 !(instruction.isOnRegisters() && op.getSumType().isInteger());
  return isFused ? registers : std::min<int64_t>(registers - 1, 28);
}

int64_t aten_aot::chooseTileSide(const Instruction &amx,
                                 const IndexExpr &size) {
  return isKnownLess(amx.rows, size) || !size.getConstant() ? 2 * amx.rows
                                                            : amx.rows;
}

RegisterTile aten_aot::chooseTileRows(int64_t registers, const IndexExpr &rows,
                                      int64_t vectors) {
  // Besides the sums, a row of the right factor and one element of the left.
  int64_t most =
      std::clamp<int64_t>((registers - 1) / vectors - 1, 1, kMaxRows);
  std::optional<int64_t> count = rows.getConstant();
  if (!count)
    return {most, vectors,
            getStepCost(most, vectors) * rows.estimate() /
                static_cast<double>(most)};

  std::optional<RegisterTile> best;
  for (int64_t height = std::clamp<int64_t>(*count, 1, most); height > 0;
       --height) {
    int64_t whole = *count / height;
    double cost = static_cast<double>(whole) * getStepCost(height, vectors) +
                  getStepCost(*count % height, vectors);
    if (!best || cost < best->cost)
      best = {height, vectors, cost};
  }
  return *best;
}

RegisterTile aten_aot::chooseTile(int64_t registers, const IndexExpr &rows,
                                  const IndexExpr &columns, int64_t lanes,
                                  bool wholePanels) {
  int64_t needed =
      llvm::divideCeil(static_cast<int64_t>(columns.estimate()), lanes);
  std::optional<RegisterTile> best;
  for (int64_t vectors : llvm::seq<int64_t>(1, kMaxVectors + 1)) {
    if (wholePanels && vectors > 1 &&
        (!columns.getConstant() || needed % vectors != 0))
      continue;
    RegisterTile tile = chooseTileRows(registers, rows, vectors);
    // Threads share out panels, so an odd few would leave one waiting.
    int64_t panels = llvm::divideCeil(needed, vectors);
    bool isUneven =
        panels > 1 && panels % 2 == 1 && rows.estimate() < kManyRows;
    tile.cost *=
        static_cast<double>(panels) + (isUneven ? kUnevenPanelCost : 0);
    if (!best || tile.cost < best->cost)
      best = tile;
  }
  return *best;
}
