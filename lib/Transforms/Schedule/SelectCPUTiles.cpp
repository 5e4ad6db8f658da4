//===- SelectCPUTiles.cpp - Cut a contraction up for the caches -----------===//
//
// A task takes the terms one K tile at a time, so that the K tile of one panel
// stays in L1 while register tiles run down the block, and that of the block's
// rows stays in L2. Costs are in cycles.
//
//===----------------------------------------------------------------------===//

#include "Prefetches.h"
#include "RegisterTiles.h"
#include "Select.h"

#include <cmath>
#include <numeric>

using namespace aten_aot;
using namespace mlir;
using kernel::CPUAttr;

/// A step is one instruction on each sum of a register tile. These are the
/// steps of a K tile, and of one iteration of its loop.
static constexpr int64_t kTileSteps = 384, kUnrolledSteps = 4;
static constexpr int64_t kMaxUnrolledTerms = 64;
/// AMX runs through all terms, up to this many. Staged rows are at most so many
/// bytes long, which leaves room on the stack for 64 of them.
static constexpr int64_t kMaxTermsOnTiles = 8192, kMaxStagedBytes = 2304;
/// A panel is widened once if it serves so many register tiles.
static constexpr double kMinTilesToStage = 3;
/// The channels of a group up to this size are all in one iteration.
static constexpr int64_t kMaxGroup = 16;
/// What a task keeps on the stack: its sums, and its indirection buffer.
static constexpr int64_t kMaxSumBytes = 96 << 10;
static constexpr int64_t kMaxRowOffsets = 4096;
static constexpr int64_t kMaxRows = 256;
static constexpr int64_t kMaxPanels = 64;
/// The share of masked rows that tasks are cut for. Nearly always it is 0, but
/// tasks should not be so low that they are slow when it is 1.
static constexpr double kMaskedShare = 1.0 / 64;
/// Less work than this is done before another thread would start.
static constexpr double kThreadCost = 8000;
static constexpr int64_t kMaxParts = 16;
/// Dynamic rows are judged at three sizes: from the least that is likely, which
/// is this many or those of one image, to a few times their estimate.
static constexpr double kLeastDynamicRows = 32, kRowGrowth = 4;
/// A smaller right factor stays in L1 or L2 from call to call.
static constexpr double kMinPrefetchedBytes = 32 << 10;

// The costs of a task's parts, fitted to timings of the benchmark's models.
static constexpr double kTaskSetUpCost = 100;
/// To store a vector of sums, and run a light epilogue on it.
static constexpr double kVectorEpilogueCost = 3;
/// To visit a row, and to fill one entry of the indirection buffer.
static constexpr double kRowCost = 2, kRowOffsetCost = 2;
/// To stage a vector of either factor.
static constexpr double kStagingCost = 1.5;
/// The bytes a cycle that the multiply-adds do not hide, of a right factor from
/// memory or from L2, and of a left factor.
static constexpr double kMemoryRate = 24, kL2Rate = 128, kLhsRate = 64;

/// The bytes a cycle that one core reads from memory.
static constexpr double kStreamRate = 4;
/// The numbers of threads that a block should suit, and how much each counts.
static constexpr std::array<std::pair<double, double>, 5> kThreadWeights = {
    {{1, 1}, {2, 2}, {4, 0.25}, {8, 0.1}, {16, 0.03}}};

namespace {
struct KTile {
  int64_t terms, unroll;
};

/// The rows of a task, and its panels.
struct TaskBlock {
  int64_t rows, panels;
};

/// Estimates the time of a contraction, for each way to cut it into tasks.
struct CostModel {
  const ContractionKernel &product;
  const Instruction &instruction;
  CPUAttr target;
  RegisterTile tile;
  int64_t panel;
  double terms, kTiles, lhsBytes, rhsBytes;
  /// The bytes of an element as it is staged, or 0 if it is not.
  double stagedLhsBytes, stagedRhsBytes;

  double getTaskCost(double rows, double panels) const;
  /// The time of a row, relative to an ideal spread over the threads.
  double evaluate(double allRows, TaskBlock block) const;
};
} // namespace

static int64_t chooseUnroll(const ContractionKernel &product,
                            const Instruction &instruction, CPUAttr target) {
  int64_t step = instruction.terms;
  if (instruction.isOnTiles())
    return step;
  // Each step must know which part of a panel's word it takes.
  int64_t word =
      std::lcm(step, static_cast<int64_t>(product.op.getPanelTerms()) *
                         product.rhsPacking);
  // With NEON, LLVM moves the loads of later terms up until the sums spill.
  int64_t unroll = target.getVectorBits() == 128 ? step : kUnrolledSteps * step;
  // The short sums of nibbles are widened after each iteration. Those of bytes
  // leave so few registers that a long iteration spills.
  if (instruction.opcode == Instruction::Opcode::VPMADDUBSW)
    unroll = instruction.listsOutliers() ? unroll / 2 : unroll * 2;
  std::optional<int64_t> inner = product.innerSize.getConstant();
  if (inner && *inner <= kMaxGroup &&
      (product.isGrouped || *inner < 2 * kUnrolledSteps))
    return std::max(*inner, step);
  if (inner && *inner % unroll != 0 && *inner % (3 * word) == 0)
    unroll = 3 * word;
  return std::min<int64_t>(llvm::alignTo(unroll, word), kMaxUnrolledTerms);
}

static KTile chooseKTile(const ContractionKernel &product,
                         const Instruction &instruction, int64_t stagedBytes,
                         CPUAttr target) {
  int64_t limit = kTileSteps * instruction.terms;
  // Shorter lists leave room for more rows.
  if (instruction.listsOutliers())
    limit /= 2;
  if (instruction.isOnTiles())
    limit = stagedBytes > 0 ? kMaxStagedBytes / stagedBytes : kMaxTermsOnTiles;
  int64_t unroll = chooseUnroll(product, instruction, target);
  std::optional<int64_t> inner = product.innerSize.getConstant();
  if (!inner)
    return {limit, unroll};

  // K tiles are equal, and may exceed the limit a little to be fewer.
  auto share = [](int64_t total, int64_t most) {
    return llvm::divideCeilSigned(
        total, std::max<int64_t>((total + most * 3 / 4) / most, 1));
  };
  // Staging copies whole vectors.
  int64_t step = stagedBytes > 0 ? std::lcm<int64_t>(unroll, 32) : unroll;
  int64_t terms = llvm::divideCeilSigned(share(*inner, limit), step) * step;
  if (terms < *inner)
    return {terms, unroll};
  int64_t outer = std::max<int64_t>(limit / *inner, 1);
  if (auto all = aten_aot::product(product.outerSizes).getConstant())
    outer = share(*all, outer);
  return {outer * *inner, unroll};
}

double CostModel::getTaskCost(double rows, double panels) const {
  double columns = panels * static_cast<double>(panel);
  double vectors = rows * panels * static_cast<double>(tile.vectors);
  double steps =
      terms / static_cast<double>(instruction.terms * instruction.rows);
  double cost = kTaskSetUpCost +
                vectors * (steps * instruction.cycles + kVectorEpilogueCost);

  auto l1 = static_cast<double>(target.getL1Bytes());
  auto l2 = static_cast<double>(target.getL2Bytes());
  if (double all = product.columns.estimate() * terms * rhsBytes; all > l1)
    cost += columns * terms * rhsBytes / (all > l2 ? kMemoryRate : kL2Rate);
  if (!product.isGrouped)
    cost += rows * terms * lhsBytes / kLhsRate;
  cost += (rows * stagedLhsBytes + columns * stagedRhsBytes) * terms *
          kStagingCost * 8 / static_cast<double>(target.getVectorBits());
  // Each K tile then fetches the sums again.
  double sumBytes = rows * columns * getElementBytes(product.op.getSumType());
  if (sumBytes > l1)
    cost += vectors * kTiles;
  // The epilogue does so sooner, since the factors pass through that cache too.
  if (sumBytes > l1 / 2)
    cost += vectors;
  return cost +
         rows * (kRowCost + kRowOffsetCost * static_cast<double>(product.taps));
}

double CostModel::evaluate(double allRows, TaskBlock block) const {
  auto height = static_cast<double>(tile.rows);
  double blocks = std::ceil(allRows / static_cast<double>(block.rows));
  double rows =
      std::min(allRows, std::ceil(allRows / blocks / height) * height);
  double allPanels =
      std::ceil(product.columns.estimate() / static_cast<double>(panel));
  auto panels = static_cast<double>(block.panels);
  // A dynamic batch may well be 1.
  auto batches =
      static_cast<double>(product.batches.getTerms().front().coefficient);
  double tasks = batches * blocks * std::ceil(allPanels / panels);
  auto most = static_cast<double>(target.getThreads());
  double total = 0;
  for (auto [threads, weight] : kThreadWeights)
    if (threads <= most)
      total += weight * threads * std::ceil(tasks / threads);
  return total * getTaskCost(rows, panels) / (batches * allRows);
}

static double getBytes(const std::optional<Read> &read) {
  return read ? getElementBytes(getElementTypeOrSelf(read->tensor)) : 1;
}

/// Whether one tile of `height` rows reads large weights. Memory is fastest
/// when it is read in order.
static bool waitsForMemory(const ContractionKernel &product, int64_t height) {
  double elements =
      (product.columns * aten_aot::product(product.kernel->getReducedSizes()))
          .estimate();
  double bytes = elements * getBytes(product.rhsRead);
  if (!isKnownLess(product.rows, height + 1) || product.isGrouped ||
      !product.op.getMask().empty() || bytes <= kMinPrefetchedBytes)
    return false;
  // The other layers push a small one out of the cache too.
  double all = 0;
  for (auto slot :
       product.op->getParentOfType<ModuleOp>().getOps<plan::SlotOp>())
    all +=
        static_cast<double>(cast<ShapedType>(slot.getType()).getNumElements()) *
        getElementBytes(getElementTypeOrSelf(slot.getType()));
  return std::max(bytes, all) >
         static_cast<double>(product.target.getCPU().getL2Bytes());
}

/// How many panels a single row reads side by side. The CPU's own prefetcher
/// fetches several streams faster than prefetch instructions fetch one.
static int64_t countStreams(const ContractionKernel &product,
                            const Instruction &instruction, RegisterTile tile,
                            CPUAttr target) {
  constexpr int64_t kMaxStreams = 4;
  // Groups and nibbles need the registers for sums of sums.
  if (product.rows != 1 || product.panel == 1 || instruction.isOnTiles() ||
      product.rhsPacking > 1 || !product.op.getScale().empty() ||
      !product.readsRhsInPlace(instruction) || !waitsForMemory(product, 1))
    return 1;
  return std::clamp<int64_t>(target.getVectorRegisters() * 3 / 4 / tile.vectors,
                             1, kMaxStreams);
}

static TaskBlock chooseBlock(const CostModel &model, ArrayRef<double> rowCounts,
                             int64_t kTileTerms) {
  const ContractionKernel &product = model.product;
  int64_t height = model.tile.rows;
  // The K tile of the block's rows takes at most half of L2.
  auto cached =
      static_cast<int64_t>(static_cast<double>(model.target.getL2Bytes()) / 2 /
                           static_cast<double>(kTileTerms) / model.lhsBytes);
  if (model.stagedLhsBytes > 0)
    cached = std::min(cached, kMaxStackBytes / kTileTerms /
                                  static_cast<int64_t>(model.stagedLhsBytes));
  int64_t mostRows = std::max(
      height, std::min({kMaxRows, kMaxRowOffsets / product.taps, cached,
                        static_cast<int64_t>(rowCounts.back()) + height - 1}));
  int64_t mostPanels = std::min<int64_t>(
      kMaxPanels, ceilDiv(product.columns, model.panel).estimate());
  if (waitsForMemory(product, height))
    mostPanels = 1;
  int64_t panelBytes = model.panel * getElementBytes(product.op.getSumType());

  TaskBlock best{height, 1};
  double least = INFINITY;
  for (int64_t rows = height; rows <= mostRows; rows += height) {
    int64_t most = std::min(mostPanels, kMaxSumBytes / (rows * panelBytes));
    for (int64_t panels = 1; panels <= std::max<int64_t>(most, 1); ++panels) {
      double cost = 0;
      for (double allRows : rowCounts)
        cost += model.evaluate(allRows, {rows, panels});
      if (cost < least) {
        least = cost;
        best = {rows, panels};
      }
    }
  }
  return best;
}

static RegisterTile chooseRegisterTile(const ContractionKernel &product,
                                       const Instruction &instruction,
                                       CPUAttr target) {
  int64_t lanes = instruction.getColumns(target, product.op.getSumType());
  if (instruction.isOnTiles())
    return {chooseTileSide(instruction, product.rows),
            product.panel % (2 * lanes) == 0 ? 2 : 1, 0};
  // A tile is as wide as a panel, which pack-contractions has chosen for that.
  int64_t registers = countRegisters(target, instruction, product.op);
  bool isPacked = product.panel % lanes == 0 &&
                  product.panel / lanes <= target.getVectorRegisters() / 2;
  return isPacked
             ? chooseTileRows(registers, product.rows, product.panel / lanes)
             : chooseTile(registers, product.rows, product.columns, lanes);
}

/// Whether widening a panel once beats widening it in each tile of `height`.
static bool paysToStageRhs(const ContractionKernel &product, int64_t height) {
  kernel::ContractOp op = product.op;
  bool isWide =
      product.rhsRead && op.getScale().empty() &&
      getElementTypeOrSelf(product.rhsRead->tensor) == op.getSumType();
  return !isWide && !product.isGrouped && op.getMask().empty() &&
         product.panel > 1 && !getProductType(op).isInteger() &&
         product.rows.estimate() >=
             kMinTilesToStage * static_cast<double>(height);
}

kernel::TiledAttr cpu::selectTiles(const ContractionKernel &product,
                                   CPUAttr target) {
  const Kernel &kernel = *product.kernel;
  const Instruction &instruction = product.getBestInstruction();
  int64_t lanes = instruction.getColumns(target, product.op.getSumType());
  RegisterTile tile = chooseRegisterTile(product, instruction, target);
  int64_t streams = countStreams(product, instruction, tile, target);
  tile.vectors *= streams;
  int64_t panel = tile.vectors * lanes;
  bool stagesLhs = !product.readsLhsInPlace(instruction, tile.rows);
  bool stagesRhs =
      !product.readsRhsInPlace(instruction) ||
      (instruction.isOnRegisters() && paysToStageRhs(product, tile.rows));
  int64_t operandBytes = instruction.getStagedBytes(target.getContext());

  KTile kTile = chooseKTile(product, instruction,
                            stagesLhs || stagesRhs ? operandBytes : 0, target);
  double terms = aten_aot::product(kernel.getReducedSizes()).estimate();
  bool isMasked = !product.op.getMask().empty();
  if (isMasked) {
    terms *= kMaskedShare;
    kTile.unroll = instruction.terms;
  }
  CostModel model{
      .product = product,
      .instruction = instruction,
      .target = target,
      .tile = tile,
      .panel = panel,
      .terms = terms,
      .kTiles = std::ceil(terms / static_cast<double>(kTile.terms)),
      .lhsBytes = getBytes(product.lhsRead),
      .rhsBytes =
          getBytes(product.rhsRead) / static_cast<double>(product.rhsPacking),
      .stagedLhsBytes = static_cast<double>(stagesLhs ? operandBytes : 0),
      .stagedRhsBytes = static_cast<double>(stagesRhs ? operandBytes : 0)};

  SmallVector<double> rowCounts = {product.rows.estimate()};
  if (!product.rows.getConstant()) {
    auto least = std::max<double>(product.rows.getTerms().front().coefficient,
                                  kLeastDynamicRows);
    least = std::min(least, product.rows.estimate());
    double most = kRowGrowth * product.rows.estimate();
    rowCounts = {least, std::round(std::sqrt(least * most)), most};
  }
  TaskBlock block = chooseBlock(model, rowCounts, kTile.terms);

  int64_t columns = block.panels * panel;
  bool overlaps =
      instruction.isOnTiles() &&
      isKnownLess(aten_aot::product(kernel.getReducedSizes()), kTile.terms + 1);
  int64_t run = overlaps ? panel : columns;
  int64_t interleave = chooseInterleave(kernel, run, lanes);
  while (run % (interleave * lanes) != 0)
    interleave /= 2;
  double taskCost =
      model.getTaskCost(std::min<double>(block.rows, rowCounts.front()),
                        static_cast<double>(block.panels));
  if (waitsForMemory(product, tile.rows))
    taskCost = std::max(taskCost, static_cast<double>(columns) * terms *
                                      model.rhsBytes / kStreamRate);
  double rhsRowBytes = product.columns.estimate() * model.rhsBytes;
  // Threads that share out the rows also find those of the layer before in
  // their own caches, and leave them there for the next.
  double resultBytes =
      product.columns.estimate() * getElementBytes(product.op.getSumType());
  bool feeds = kernel.getFunction()->hasAttr(plan::kFeedsNextAttr);
  bool isFed = kernel.getFunction()->hasAttr(plan::kFedInputsAttr);
  bool rowsFirst =
      !feeds && !isFed &&
      rhsRowBytes * terms >
          rowCounts.front() * (model.lhsBytes * terms + resultBytes);
  bool mayPrefetch = !isMasked;
  int64_t parts =
      std::clamp<int64_t>(std::llround(taskCost / kThreadCost), 1,
                          std::min(block.rows / tile.rows, kMaxParts));
  Builder builder(target.getContext());
  return kernel::TiledAttr::get(
      builder.getContext(), builder.getStringAttr(instruction.name),
      builder.getDenseI64ArrayAttr({block.rows, columns, kTile.terms}),
      builder.getDenseI64ArrayAttr({tile.rows, panel}), kTile.unroll, rowsFirst,
      /*stages=*/1,
      mayPrefetch && !isFed && !stagesLhs && !instruction.isOnTiles() &&
          paysToPrefetchLhs(product),
      mayPrefetch && streams == 1 &&
          rhsRowBytes * terms * product.batches.estimate() >
              kMinPrefetchedBytes,
      mayPrefetch && !feeds && !getFarEpilogueAccesses(product).empty(),
      interleave, static_cast<int64_t>(std::ceil(kThreadCost / taskCost)),
      parts, stagesLhs, stagesRhs, overlaps);
}
