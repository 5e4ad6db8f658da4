//===- Select.h - The cost models behind select-schedules -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_SELECT_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_SELECT_H

#include "aten-aot/Dialect/Kernel/AttentionKernel.h"
#include "aten-aot/Dialect/Kernel/Axis.h"
#include "aten-aot/Dialect/Kernel/ContractionKernel.h"
#include "aten-aot/Dialect/Kernel/FewRowsKernel.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"

namespace aten_aot {

kernel::KeyBlocksAttr selectKeyBlocks(const AttentionKernel &attention);

} // namespace aten_aot

namespace aten_aot::cpu {

kernel::CPULoopsAttr selectLoops(Kernel &kernel, kernel::CPUAttr target);
kernel::TiledAttr selectTiles(const ContractionKernel &product,
                              kernel::CPUAttr target);

/// How many registers of a loop of `size` go through the kernel's maths
/// functions together, which hides their latency.
int64_t chooseInterleave(const Kernel &kernel, const IndexExpr &size,
                         int64_t lanes);

} // namespace aten_aot::cpu

namespace aten_aot::cuda {

/// A dynamic length is planned for at this many times its estimate, since a
/// group that is too small costs far more than one that is too large.
inline constexpr double kTermGrowth = 16;

/// For elementwise kernels and scatters.
kernel::GPULoopsAttr selectLoops(Kernel &kernel, kernel::CUDAAttr target);
kernel::GPULoopsAttr selectFewRows(const FewRowsKernel &form,
                                   kernel::CUDAAttr target);
kernel::GPULoopsAttr selectScan(const ScanKernel &scan,
                                kernel::CUDAAttr target);
kernel::GPULoopsAttr selectReduction(Kernel &kernel, kernel::CUDAAttr target);
kernel::TiledAttr selectTiles(const ContractionKernel &product,
                              kernel::CUDAAttr target);

struct AxisOptions {
  int64_t maxWidth = kVectorBytes;
  /// Whether the variant handles the elements after the last whole vector.
  bool allowsTail = false;
};

/// The ways to vectorise some neighbouring loops of a kernel so that `accesses`
/// are aligned, best first. The last assumes nothing about dynamic sizes.
llvm::SmallVector<Axis, 2> planAxis(Kernel &kernel, IndexRange loops,
                                    llvm::ArrayRef<MemoryAccess> accesses,
                                    AxisOptions options = {});

inline kernel::GPULoopsAttr
makeSchedule(kernel::CUDAAttr target, int64_t threads,
             llvm::ArrayRef<mlir::Attribute> variants) {
  mlir::MLIRContext *context = target.getContext();
  return kernel::GPULoopsAttr::get(context, threads,
                                   mlir::ArrayAttr::get(context, variants));
}

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_SELECT_H
