//===- WriteStateInKernels.cpp - Small writes to state, as scatters -------===//

#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace aten_aot {
#define GEN_PASS_DEF_WRITESTATEINKERNELS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// To copy this many elements takes less time than to launch the copy.
static constexpr int64_t kMaxElements = 4096;

static bool isSmallWrite(aten::WriteOp write) {
  auto state = write.getDestination().getDefiningOp<aten::LoadOp>();
  if (!state || !write.getValue().getDefiningOp<ComputeOp>())
    return false;
  int64_t count = state.getType().getNumElements();
  // Any other reader might still need the old content.
  return count > 0 && count <= kMaxElements &&
         llvm::all_of(state->getUsers(), [&](Operation *user) {
           return user == write || isa<ComputeOp, tensor::ExtractOp>(user);
         });
}

static Value buildScatter(TensorBuilder &builder, Value state, Value value) {
  Shape shape = builder.shapeOf(state);
  Type dtype = getElementTypeOrSelf(state);
  Value base = builder.map(shape, dtype, [&](Body &body, IndexRange at) {
    return body.read(state, at);
  });
  setDimOrder(base, {});
  Value updates = builder.map(shape, dtype, [&](Body &body, IndexRange at) {
    Value offset = body.index(linearize(at, shape));
    plan::ReplaceOp::create(body, getSignless(dtype), offset,
                            body.boolean(true));
    return body.read(value, at);
  });
  return plan::ScatterOp::create(builder, base.getType(), updates, base,
                                 *getDimOrder(base.getDefiningOp()));
}

namespace {
class WriteStateInKernelsPass
    : public HostFunctionPass<
          aten_aot::impl::WriteStateInKernelsBase<WriteStateInKernelsPass>> {
  void runOnHost(func::FuncOp function) override {
    auto writes = function.getOps<aten::WriteOp>();
    auto small = llvm::filter_to_vector(writes, isSmallWrite);
    if (!Target::of(function).getCUDA() || small.size() < 2)
      return;
    IndexContext context;
    TensorBuilder builder(*writes.begin(), context);
    for (aten::WriteOp write : small) {
      // Only place-boundaries guarantees that the writes come last.
      if (!write.getValue().getDefiningOp()->isBeforeInBlock(*writes.begin()) ||
          !write.getDestination().getDefiningOp()->isBeforeInBlock(
              *writes.begin()))
        continue;
      builder.setLoc(write.getValue().getLoc());
      write.getValueMutable().assign(
          buildScatter(builder, write.getDestination(), write.getValue()));
    }
  }
};
} // namespace
