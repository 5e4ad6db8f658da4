//===- SelectGPUScans.cpp - Running folds on a GPU ------------------------===//

#include "Select.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

static constexpr int64_t kMinThreads = 128, kMaxThreads = 256;
/// This many neighbouring vectors cover a cache line.
static constexpr int64_t kLineVectors = 8;

static double estimateTerms(const ScanKernel &scan) {
  return scan.getBlock().estimate() *
         (scan.getBlock().getConstant() ? 1 : kTermGrowth);
}

/// Whether groups of `size` threads for so many rows leave the GPU idle.
static bool isTooFew(const ScanKernel &scan, const IndexExpr &rows,
                     int64_t size, CUDAAttr target) {
  return (rows * scan.countBlocks() * size).estimate() <
         static_cast<double>(target.getThreadsToFill());
}

static GPULoopsAttr selectRows(const ScanKernel &scan, CUDAAttr target) {
  AxisOptions options;
  while (scan.countBlocks() != 1 &&
         !exactDiv(scan.getBlock(), options.maxWidth))
    options.maxWidth /= 2;
  auto plans = planAxis(*scan.kernel, scan.kernel->getLoops()[scan.loop],
                        scan.large, options);
  double vectors =
      estimateTerms(scan) / static_cast<double>(plans.front().width);
  // A group within a warp needs no barrier.
  int64_t size = 1;
  while (size < kMaxThreads && static_cast<double>(size) < vectors &&
         (size < kWarpSize ||
          isTooFew(scan, product(scan.getRowSizes()), size, target)))
    size *= 2;

  SmallVector<Attribute> variants;
  for (const Axis &terms : plans)
    variants.push_back(RowsAttr::get(target.getContext(), terms.width,
                                     !terms.crossesRows, /*peeled=*/false, size,
                                     /*maxTerms=*/std::nullopt));
  return makeSchedule(target, std::max(size, kMinThreads), variants);
}

static GPULoopsAttr selectColumns(const ScanKernel &scan, CUDAAttr target) {
  SmallVector<Attribute> variants;
  for (const Axis &rows :
       planAxis(*scan.kernel, scan.getRowLoops(), scan.large)) {
    double adjacent =
        std::min<double>(rows.getVectors().estimate(), kLineVectors);
    int64_t size = 1;
    while (static_cast<double>(2 * size) * adjacent <= kMaxThreads &&
           size < kMaxThreads &&
           static_cast<double>(size * kLoadsInFlight) < estimateTerms(scan) &&
           isTooFew(scan, rows.getVectors(), size, target))
      size *= 2;
    variants.push_back(ColumnsAttr::get(target.getContext(), rows.width,
                                        !rows.crossesRows, size));
  }
  return makeSchedule(target, kMaxThreads, variants);
}

GPULoopsAttr cuda::selectScan(const ScanKernel &scan, CUDAAttr target) {
  const Atom *loop = scan.kernel->getLoops()[scan.loop].getAtom();
  size_t adjacent = llvm::count_if(scan.large, [&](const MemoryAccess &access) {
    return access.offset.getCoefficient(loop) == IndexExpr(1);
  });
  return scan.getRowLoops().empty() || 2 * adjacent >= scan.large.size()
             ? selectRows(scan, target)
             : selectColumns(scan, target);
}
