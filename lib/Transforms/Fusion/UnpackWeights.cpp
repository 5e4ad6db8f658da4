//===- UnpackWeights.cpp - Read the weights that have a small range -------===//

#include "Dequantized.h"
#include "aten-aot/Artifact/StoredForms.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_UNPACKWEIGHTS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

static Value buildNibbles(TensorBuilder &builder, aten::LoadOp load) {
  Type byte = builder.getIntegerType(8, /*isSigned=*/false);
  Value bytes = aten::LoadOp::create(
      builder,
      RankedTensorType::get(
          llvm::divideCeilSigned(load.getType().getNumElements(), 2), byte),
      load.getGlobalAttr(), builder.getUnitAttr());
  Shape shape = builder.shapeOf(load);
  return builder.map(shape, byte, [&](Body &body, IndexRange at) -> Value {
    IndexExpr position = linearize(at, shape);
    Value pair = body.read(bytes, floorDiv(position, 2));
    Value shift =
        body.widen(body.integer(floorMod(position, 2) * 4), pair.getType());
    Value shifted = arith::ShRUIOp::create(body, pair, shift);
    return arith::AndIOp::create(body, shifted, buildInteger(body, byte, 15));
  });
}

static void unpack(aten::LoadOp load, IntegerRange range) {
  IndexContext context;
  TensorBuilder builder(load, context);
  Type type = load.getType().getElementType();
  Value nibbles = range.isPacked() ? buildNibbles(builder, load) : nullptr;
  Value values = builder.map(
      builder.shapeOf(load), type, [&](Body &body, IndexRange at) -> Value {
        if (!nibbles)
          return buildInteger(body, type, range.least);
        Value nibble = body.widen(body.read(nibbles, at), type);
        return arith::AddIOp::create(body, nibble,
                                     buildInteger(body, type, range.least));
      });
  setDimOrder(values, {});
  // A result that views a weight is a view of a copy in any case.
  if (llvm::any_of(load->getUsers(), llvm::IsaPred<aten::ShareOp>)) {
    Value copy = aten::AllocateOp::create(builder, values,
                                          *getDimOrder(values.getDefiningOp()));
    load.getResult().replaceUsesWithIf(copy, [](OpOperand &use) {
      return isa<aten::ShareOp>(use.getOwner());
    });
  }
  load.replaceAllUsesWith(values);
  load.erase();
}

namespace {
class UnpackWeightsPass
    : public aten_aot::impl::UnpackWeightsBase<UnpackWeightsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    getOperation().walk([&](aten::LoadOp load) {
      auto ends = symbols.lookup(load.getGlobal())
                      ->getAttrOfType<DenseI64ArrayAttr>(aten::kRangeAttr);
      if (!ends || load.getPacked())
        return;
      if (IntegerRange range{ends[0], ends[1]};
          range.isPacked() || range.isSingle())
        unpack(load, range);
    });
  }
};
} // namespace
