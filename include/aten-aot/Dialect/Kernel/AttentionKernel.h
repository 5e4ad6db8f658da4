//===- AttentionKernel.h - A kernel with an attention -----------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_ATTENTIONKERNEL_H
#define ATEN_AOT_DIALECT_KERNEL_ATTENTIONKERNEL_H

#include "aten-aot/Dialect/Kernel/Attention.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"

namespace aten_aot {

/// What selection, tiling and the lowerings know of a kernel that is an
/// attention, followed by elementwise stages.
struct AttentionKernel : Attention {
  static std::optional<AttentionKernel> match(Kernel &kernel, Target target);

  /// The values of the kernel's loops, from those of the op's first loops.
  Indices getKernelLoops(IndexRange own) const;

  bool canUse(const Instruction &instruction) const;
  bool fitsBlocks(const Instruction &instruction, int64_t blockQueries,
                  int64_t blockKeys) const;

  /// The batches, the parts and the blocks of queries.
  Shape getGrid(kernel::KeyBlocksAttr schedule) const;
  /// Nothing on a CPU.
  std::optional<int64_t> getThreads(kernel::KeyBlocksAttr schedule) const;

  /// These fail with a diagnostic.
  mlir::LogicalResult verify(kernel::KeyBlocksAttr schedule) const;
  mlir::LogicalResult verify(kernel::GridOp grid) const;

  Kernel *kernel;
  Target target;
  const Stage *stage;
  mutable kernel::AttentionOp op;
};

/// Whether the instruction takes all factors of `op`.
bool takesFactors(const Instruction &instruction, kernel::AttentionOp op);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_ATTENTIONKERNEL_H
