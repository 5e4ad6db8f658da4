//===- KernelDialect.cpp - The kernel dialect and its marks ---------------===//

#include "aten-aot/Dialect/Kernel/KernelDialect.h"

#include "aten-aot/Dialect/DeclaredAttributes.h"
#include "aten-aot/Dialect/Kernel/KernelOps.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

#include "aten-aot/Dialect/Kernel/KernelDialect.cpp.inc"

void KernelDialect::initialize() {
  addDeclaredAttributes();
  addContractionOps();
  addTileOps();
}

static bool isKernel(Operation *op) {
  return isa<func::FuncOp>(op) && op->hasAttr(plan::kKernelAttr);
}

LogicalResult
KernelDialect::verifyOperationAttribute(Operation *op,
                                        NamedAttribute attribute) {
  bool isStage = isa<ComputeOp>(op) && op->getNumResults() == 1 &&
                 isa<RankedTensorType>(op->getResultTypes()[0]);
  bool isGeneric = isStage && isa<linalg::GenericOp>(op);
  auto ordersResult = [&](DenseI64ArrayAttr order) {
    return std::ranges::is_permutation(
        order.asArrayRef(),
        llvm::to_vector(
            llvm::seq(cast<ShapedType>(op->getResultTypes()[0]).getRank())));
  };
  constexpr StringLiteral kGeneric = "a linalg.generic";
  constexpr StringLiteral kStage =
      "a linalg.generic, a kernel.contract or a kernel.attention";
  return AttributeVerifier(op, attribute)
      .allow<TargetAttrHelper>(isa<ModuleOp>(op), "a module",
                               "a #kernel.cpu or a #kernel.cuda",
                               llvm::IsaPred<Target>)
      .allow<ScheduleAttrHelper>(
          isKernel(op), "a kernel",
          "a #kernel.cpu_loops, #kernel.gpu_loops, #kernel.tiled or "
          "#kernel.key_blocks",
          llvm::IsaPred<CPULoopsAttr, GPULoopsAttr, TiledAttr, KeyBlocksAttr>)
      .allow<EstimateAttrHelper>(false, "a kernel's integer argument")
      .allow<DimOrderAttrHelper>(isStage, kStage,
                                 "a permutation of the result's dimensions",
                                 ordersResult)
      .allow<FixedOrderAttrHelper>(isStage, kStage)
      .allow<ViewAttrHelper>(isGeneric, kGeneric)
      .allow<StoredAttrHelper>(isGeneric, kGeneric)
      .allow<DeviationsAttrHelper>(isGeneric, kGeneric)
      .allow<StreamedAttrHelper>(isGeneric, kGeneric)
      .allow<HashAttrHelper>(isStage, kStage, "an integer")
      .finish();
}

LogicalResult KernelDialect::verifyRegionArgAttribute(
    Operation *op, unsigned, unsigned number, NamedAttribute attribute) {
  return AttributeVerifier(op, attribute)
      .allow<EstimateAttrHelper>(
          isKernel(op) &&
              cast<func::FuncOp>(op).getArgumentTypes()[number].isIntOrIndex(),
          "a kernel's integer argument", "a positive i64", isI64AtLeast<1>)
      .finish();
}

LogicalResult
KernelDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                           NamedAttribute attribute) {
  return AttributeVerifier(op, attribute).finish();
}
