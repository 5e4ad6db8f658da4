//===- FewRowsKernel.h - Products of a few rows, as reductions --*- C++ -*-===//
//
// All stages run over a batch, rows, columns and terms, but only the products
// and what follows them vary along the columns. For a norm and a gated MLP:
//
//   prologue   s[m] = sum of x[m][k] * x[m][k];   r[m] = rsqrt(s[m] / K + eps)
//   products   g[m][n] = sum of (x[m][k] * r[m]) * gate[n][k];   u likewise
//   epilogue   y[m][n] = silu(g[m][n]) * u[m][n]
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_FEWROWSKERNEL_H
#define ATEN_AOT_DIALECT_KERNEL_FEWROWSKERNEL_H

#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"

namespace aten_aot::cuda {

/// Up to this many rows, a product is bound by reading its weights.
inline constexpr int64_t kFewRows = 16;

struct FewRowsKernel {
  /// A sum of `lhs * rhs`, which are values in the stage's body, before they
  /// are widened. The columns share `lhs`, and the rows `rhs`.
  struct Product {
    const Stage *stage;
    mlir::Value lhs, rhs;
  };
  enum Role : uint8_t { Batch, Row, Column };

  /// Nothing unless the kernel has that form.
  static std::optional<FewRowsKernel> match(Kernel &kernel);

  /// The sizes of the parallel loops that have a role, and their product.
  Shape getSizes(Role role) const;
  IndexExpr count(Role role) const { return product(getSizes(role)); }
  IndexExpr countTerms() const { return product(kernel->getReducedSizes()); }
  /// The blocks along the batch, the columns and the rows. In that order,
  /// blocks that follow each other find their weights in L2.
  Shape getGridSizes(kernel::FewRowsAttr tile) const;
  /// The values of the parallel loops.
  Indices getLoops(const IndexExpr &batch, const IndexExpr &row,
                   const IndexExpr &column) const;
  bool canUse(const Instruction &instruction, Target target) const;

  Kernel *kernel;
  llvm::SmallVector<Role> roles = {};
  llvm::SmallVector<Product, 2> products = {};
  /// The reductions and the outer stages that are the same in all columns.
  llvm::SmallVector<const Stage *> prologue = {};
  /// The plain reads that the rows share, and that vary along the rest.
  llvm::SmallVector<MemoryAccess> weights = {};
};

} // namespace aten_aot::cuda

#endif // ATEN_AOT_DIALECT_KERNEL_FEWROWSKERNEL_H
