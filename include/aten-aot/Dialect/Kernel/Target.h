//===- Target.h - What the passes know of a processor -----------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_TARGET_H
#define ATEN_AOT_DIALECT_KERNEL_TARGET_H

#include "aten-aot/Dialect/Kernel/KernelDialect.h"

#define GET_ATTRDEF_CLASSES
#include "aten-aot/Dialect/Kernel/Target.h.inc"

namespace aten_aot {

/// A `#kernel.cpu` or a `#kernel.cuda`.
class Target : public mlir::Attribute {
public:
  using Attribute::Attribute;
  Target(kernel::CPUAttr cpu) : Attribute(cpu) {}
  Target(kernel::CUDAAttr cuda) : Attribute(cuda) {}

  static bool classof(mlir::Attribute attribute) {
    return llvm::isa<kernel::CPUAttr, kernel::CUDAAttr>(attribute);
  }
  /// That of the module which `op` is, or is in.
  static Target of(mlir::Operation *op);

  /// One of these is null.
  kernel::CPUAttr getCPU() const {
    return llvm::dyn_cast<kernel::CPUAttr>(*this);
  }
  kernel::CUDAAttr getCUDA() const {
    return llvm::dyn_cast<kernel::CUDAAttr>(*this);
  }

  /// Whether code that is tiled for `other` can run here.
  bool runs(Target other) const;
};

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_TARGET_H
