//===- TileEmitter.h - The tile ops of a contraction on a CPU ---*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILEEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILEEMITTER_H

#include "TaskEmitter.h"

namespace aten_aot::cpu {

class TileEmitter : public TaskEmitter {
public:
  TileEmitter(Kernel &kernel, LaneBuilder &builder, kernel::GridOp grid);

private:
  class RegisterTile;

  /// An array of two dimensions on the stack.
  struct Scratch {
    Buffer buffer;
    int64_t pitch;
  };

  void lowerTileOp(mlir::Operation *op) override;
  void lower(kernel::AllocOp op);
  void lower(kernel::IndexRowsOp op);
  void lower(kernel::AnyRowOp op);
  void lower(kernel::LoadOp op);
  void lower(kernel::ProductOp op);
  void lower(kernel::StoreOp op);
  void lower(kernel::PrefetchOp op);
  void lower(kernel::EpilogueOp op);

  /// How far some zeros lie from the left factor, in its elements.
  mlir::Value getOffsetOfZeros();
  IndexExpr getOffset(mlir::Value buffer, mlir::ValueRange offsets);

  /// Empty for a grid that holds none of these ops.
  std::optional<ContractionKernel> product;
  llvm::DenseMap<mlir::Value, Scratch> scratch;
};

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILEEMITTER_H
