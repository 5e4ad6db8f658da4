//===- TileBuilder.h - Build the body of a kernel.grid ----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_TILEBUILDER_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_TILEBUILDER_H

#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace aten_aot {

/// Turns index expressions into the arithmetic, loops and branches of a grid.
class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Inserts before `op`, which is in a kernel's own block.
  TileBuilder(mlir::Operation *op, IndexContext &context)
      : ImplicitLocOpBuilder(op->getLoc(), op), context(context),
        kernelBody(op->getBlock()) {}
  /// Leaves one of each constant, at the kernel's start, and nothing unused.
  ~TileBuilder();

  /// Builds a grid, and moves into it. Gives the task's coordinates.
  Indices enterGrid(IndexRange sizes, const IndexExpr &grain,
                    std::optional<int64_t> threads,
                    kernel::PipelineAttr pipeline = nullptr);

  mlir::Value index(const IndexExpr &expr);
  llvm::SmallVector<mlir::Value> indices(IndexRange exprs);
  mlir::Value isLess(const IndexExpr &lhs, const IndexExpr &rhs);
  /// A variable that holds `value`, which lies in [0, limit).
  IndexExpr bound(const IndexExpr &value, const IndexExpr &limit);
  /// The same for an index that is in the IR, and lies in [0, size).
  IndexExpr bind(const IndexExpr &size, mlir::Value value);
  Piece getPiece(const IndexExpr &size, const IndexExpr &tile,
                 const IndexExpr &piece, int64_t step = 1);

  /// Loops over [0, count), and carries `value` if it is not null. A loop of
  /// one iteration stays, so that later passes find one form.
  mlir::Value
  forEach(const IndexExpr &count, mlir::Value value,
          llvm::function_ref<mlir::Value(const IndexExpr &, mlir::Value)> body);
  void forEach(const IndexExpr &count,
               llvm::function_ref<void(const IndexExpr &)> body);
  void when(mlir::Value condition, llvm::function_ref<void()> body);

  /// Reads an index that is already in the IR.
  IndexExpr parse(mlir::Value index);
  /// Whether all that a parsed index uses is computed before `op`.
  bool isKnownAt(const IndexExpr &expr, mlir::Operation *op);
  /// Repeats `op`, and the indices that it takes from within `loop`, for
  /// another iteration of that.
  mlir::Operation *cloneAt(mlir::Operation *op, mlir::scf::ForOp loop,
                           const IndexExpr &iteration);

private:
  IndexContext &context;
  mlir::Block *kernelBody;
  llvm::DenseMap<const Atom *, mlir::Value> variables;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_TILEBUILDER_H
