//===- Updates.h - Partial writes to storage that stays ---------*- C++ -*-===//
//
// Functionalization spells `cache[layer][:, at] = x` as
//
//   part    = select(cache, layer)
//   updated = index_put(part, at, x)
//   whole   = select_scatter(cache, updated, layer)
//
// which, op by op, copies the cache. So on the way from such storage to the
// value that replaces it, each tensor is known as a window on the storage. An
// update of a window becomes a scatter into the whole, and putting a window
// back where it came from becomes nothing. The result is still values:
// form-kernels decides whether a scatter can do without its copy.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_UPDATES_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_UPDATES_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace aten_aot::lowering {

/// A tensor whose elements are distinct elements of `whole`.
struct Window {
  Indices locate(IndexRange at) const;

  /// An input, a global or a loop's carried tensor, and its order in memory.
  mlir::Value storage;
  llvm::SmallVector<int64_t> order;
  /// Two contents of the storage, which differ only inside the window.
  mlir::Value before, whole;
  /// The window's element `loops` is the element `place` of `whole`.
  Shape shape;
  Indices loops, place;
};

class Updates {
public:
  using Locator = llvm::function_ref<Indices(IndexRange)>;

  /// Takes a function whose operators are not lowered yet.
  Updates(mlir::func::FuncOp function, IndexContext &context);

  /// The window that `op` works on, if it is on the way to a write.
  const Window *getSource(mlir::Operation *op);
  const Window *find(mlir::Value tensor);

  /// Follows a lowered result of `op`, and gives the tensor to use for it.
  mlir::Value follow(mlir::Operation *op, mlir::Value result);
  /// Follows the tensors that an eager call writes.
  void followCall(mlir::Operation *call);

  /// A tensor with the elements of `window`.
  mlir::Value build(TensorBuilder &builder, const Window &window);
  /// A copy of all the storage behind `window`, for a scatter.
  mlir::Value copyWhole(TensorBuilder &builder, const Window &window);
  /// `window` with `part` at the places that `locate` gives, if `part` was
  /// taken from those very places.
  std::optional<Window> putBack(const Window &window, mlir::Value part,
                                Locator locate);

  /// Keeps small reads of an old content from being inlined past its update.
  void pinReaders();

private:
  void findPaths(mlir::Block &block,
                 const llvm::DenseMap<mlir::Value, mlir::Value> &written);
  Window getAllOf(mlir::Value storage) const;
  IndexExpr getOffset(const Window &window, IndexRange place) const;
  bool isAll(const Window &window) const;

  IndexContext &context;
  llvm::DenseSet<mlir::Operation *> path;
  llvm::DenseMap<mlir::Value, Window> windows;
  /// What `copyWhole` has made.
  llvm::DenseSet<mlir::Operation *> copies;
  /// The contents that a scatter or an eager call replaces.
  llvm::SetVector<mlir::Value> overwritten;
};

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_UPDATES_H
