//===- SelectGPUFewRows.cpp - Share out the weights of a few rows ---------===//
//
// Memory sets the time, so what counts is that every multiprocessor has enough
// loads in flight. A block with more columns spends less on its rows.
//
//===----------------------------------------------------------------------===//

#include "Select.h"

#include "aten-aot/Dialect/Kernel/Layout.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

/// With more rows, FMA takes longer than the weights take to arrive.
static constexpr int64_t kMaxRowsForFMA = 2;
static constexpr int64_t kMaxWarps = 8;
/// For each thread: the sums that it keeps, and the vectors that it loads
/// before it waits.
static constexpr int64_t kMaxSums = 32, kMaxLoads = 2 * kLoadsInFlight;

/// The terms in one full vector of the largest weight.
static int64_t chooseWidth(const FewRowsKernel &form) {
  if (form.weights.empty())
    return kVectorBytes / kWordBytes;
  return getFullWidth(
      *std::ranges::max_element(form.weights, {}, [](const MemoryAccess &read) {
        return estimateFootprint(read.offset);
      }));
}

GPULoopsAttr cuda::selectFewRows(const FewRowsKernel &form, CUDAAttr target) {
  auto estimate = [](const IndexExpr &size) {
    return static_cast<int64_t>(std::clamp(size.estimate(), 1.0, 0x1p40));
  };
  int64_t width = chooseWidth(form);
  int64_t vectors = llvm::divideCeilSigned(estimate(form.countTerms()), width);
  int64_t rows = std::min(estimate(form.count(FewRowsKernel::Row)), kFewRows);
  const Instruction &instruction =
      *llvm::find_if(getInstructions(), [&](const Instruction &row) {
        return form.canUse(row, target) &&
               (!row.isByWarp() || (rows > kMaxRowsForFMA && width >= 4));
      });

  // A thread's own rows, and the columns that a warp takes side by side.
  int64_t lanes = std::min<int64_t>(kWarpSize, llvm::PowerOf2Ceil(vectors));
  int64_t ownRows = rows;
  if (instruction.isByWarp()) {
    rows = llvm::alignToPowerOf2(rows, 8);
    lanes = 4;
    ownRows = rows / 8;
  }
  int64_t slots = kWarpSize / lanes, products = std::ssize(form.products);
  auto countBlocks = [&](int64_t columns) {
    return form.count(FewRowsKernel::Batch).estimate() *
           std::ceil(form.count(FewRowsKernel::Column).estimate() /
                     static_cast<double>(columns));
  };
  int64_t ownColumns = std::clamp<int64_t>(
      std::min(kMaxLoads, kMaxSums / ownRows) / products, 1, 4);
  int64_t columns = llvm::bit_floor<uint64_t>(ownColumns) * slots;
  // Fewer columns than slots leave threads idle, which only an idle
  // multiprocessor is worth.
  while (columns > 1 &&
         countBlocks(columns) <
             static_cast<double>(columns > slots ? target.getBlocksToFill()
                                                 : target.getMultiprocessors()))
    columns /= 2;

  // A multiprocessor holds too few blocks for each to be a single warp.
  int64_t warps = 1;
  while (warps < kMaxWarps && warps * lanes < vectors &&
         (warps == 1 ||
          countBlocks(columns) * static_cast<double>(warps * kWarpSize) <
              static_cast<double>(target.getThreadsToFill())))
    warps *= 2;
  // Each step is a copy of the code for each of the thread's rows.
  int64_t loads = llvm::divideCeilSigned(columns, slots) * products;
  int64_t steps = std::clamp<int64_t>(
      std::min({kMaxLoads / loads, kMaxLoads / ownRows,
                llvm::divideCeilSigned(vectors, warps * lanes)}),
      1, kLoadsInFlight);
  MLIRContext *context = target.getContext();
  return makeSchedule(
      target, warps * kWarpSize,
      FewRowsAttr::get(context, StringAttr::get(context, instruction.name),
                       rows, columns, width, lanes, steps));
}
