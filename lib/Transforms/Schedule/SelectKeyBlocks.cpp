//===- SelectKeyBlocks.cpp - The schedule of an attention -----------------===//

#include "Select.h"

using namespace aten_aot;
using namespace mlir;

/// A CPU's task stages each key again, which this many queries repay. Both are
/// whole register tiles on every CPU.
static constexpr int64_t kCPUQueries = 96, kLongCPUQueries = 192;
/// A row's maximum is updated once for each block.
static constexpr int64_t kCPUKeys = 128;
/// Four warps, whose scores take 32 registers in each thread.
static constexpr int64_t kGPUBlock = 64;

static int64_t roundUp(double count) {
  return static_cast<int64_t>(std::ceil(std::max(count, 1.0) / kCellQueries)) *
         kCellQueries;
}

/// Dynamic queries are planned for as many, unless their range says otherwise.
static double countQueries(const AttentionKernel &attention) {
  return attention.queries.getConstant()
             ? attention.queries.estimate()
             : std::max<double>(attention.queries.estimate(), kCPUQueries);
}

static std::pair<int64_t, int64_t>
chooseCPUBlock(const AttentionKernel &attention,
               const Instruction &instruction) {
  double queries = countQueries(attention);
  auto threads = static_cast<double>(attention.target.getCPU().getThreads());
  bool hasManyTasks =
      queries > 2 * kLongCPUQueries &&
      attention.batches.estimate() * queries >= 2 * threads * kLongCPUQueries;
  // Blocks of equal size share out best.
  double blocks =
      std::ceil(queries / (hasManyTasks ? kLongCPUQueries : kCPUQueries));
  int64_t blockQueries = roundUp(queries / blocks);
  if (instruction.isOnTiles())
    blockQueries = llvm::alignToPowerOf2(blockQueries, 2 * instruction.rows);
  // Small blocks let the parts share a few keys evenly.
  bool isSplit = attention.parts > 1 && !attention.gradient;
  return {blockQueries, isSplit ? kCellKeys : kCPUKeys};
}

static std::pair<int64_t, int64_t>
chooseGPUBlock(const AttentionKernel &attention) {
  if (attention.gradient)
    return {kGPUBlock, kGPUBlock};
  return {std::min<int64_t>(
              llvm::PowerOf2Ceil(roundUp(countQueries(attention))), kGPUBlock),
          kGPUBlock};
}

kernel::KeyBlocksAttr
aten_aot::selectKeyBlocks(const AttentionKernel &attention) {
  // FMA takes all that an attention may hold.
  const Instruction &instruction =
      *llvm::find_if(getInstructions(), [&](const Instruction &row) {
        return attention.canUse(row) &&
               (!row.isOnTiles() ||
                countQueries(attention) >= static_cast<double>(row.rows));
      });
  bool isCPU = static_cast<bool>(attention.target.getCPU());
  auto [queries, keys] = isCPU ? chooseCPUBlock(attention, instruction)
                               : chooseGPUBlock(attention);
  bool isSquare = !isCPU && attention.gradient;
  while (!isSquare && keys > kCellQueries &&
         attention.keys.getConstant().value_or(keys) <= keys / 2)
    keys /= 2;
  while (std::max(queries, keys) > kCellQueries &&
         !attention.fitsBlocks(instruction, queries, keys)) {
    bool halvesKeys = keys >= queries;
    if (halvesKeys)
      keys /= 2;
    if (!halvesKeys || isSquare)
      queries = roundUp(static_cast<double>(queries) / 2);
  }
  MLIRContext *context = attention.op.getContext();
  return kernel::KeyBlocksAttr::get(
      context, StringAttr::get(context, instruction.name), queries, keys);
}
