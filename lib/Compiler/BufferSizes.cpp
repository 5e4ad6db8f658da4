//===- BufferSizes.cpp - How many bytes each buffer spans -----------------===//

#include "BufferSizes.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Generic.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace aten_aot;
using namespace mlir;
using Opcode = fb::ScalarOpcode;

uint32_t BufferSizes::constant(int64_t number) {
  uint32_t index = builder.scalar(number);
  constants[index] = number;
  return index;
}

uint32_t BufferSizes::load(OpFoldResult number) {
  std::optional<int64_t> known = getConstantIntValue(number);
  return known ? constant(*known) : builder.scalar(number);
}

/// Nothing on overflow, which is left for the runtime to report.
static std::optional<int64_t> fold(Opcode opcode, int64_t a, int64_t b) {
  if (opcode == Opcode::MinI)
    return std::min(a, b);
  return opcode == Opcode::AddI ? llvm::checkedAdd(a, b)
                                : llvm::checkedMul(a, b);
}

uint32_t BufferSizes::compute(Opcode opcode, uint32_t a, uint32_t b) {
  if (constants.contains(a) && constants.contains(b))
    if (std::optional<int64_t> result =
            fold(opcode, constants[a], constants[b]))
      return constant(*result);
  auto [known, isNew] = computed.try_emplace({opcode, a, b});
  if (isNew)
    known->second = builder.compute(opcode, a, b);
  return known->second;
}

uint32_t BufferSizes::span(Numbers sizes, Numbers strides,
                           int64_t elementBytes) {
  uint32_t elements = constant(1);
  uint32_t hasElements = constant(1);
  // Inner dimensions are more often static, so they fold first.
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    uint32_t size = load(sizes[dim]);
    uint32_t last = compute(Opcode::AddI, size, constant(-1));
    elements = compute(Opcode::AddI, elements,
                       compute(Opcode::MulI, last, load(strides[dim])));
    hasElements = compute(Opcode::MinI, hasElements, size);
  }
  return compute(Opcode::MulI, compute(Opcode::MulI, elements, hasElements),
                 constant(elementBytes));
}

Value BufferSizes::getOrigin(Value tensor) {
  Value origin = tensor;
  while (!origins.contains(origin)) {
    if (auto bind = origin.getDefiningOp<aten::BindSizesOp>())
      origin = bind.getSource();
    else if (auto tied = origin.getDefiningOp<DestinationStyleOpInterface>())
      origin = tied.getTiedOpOperand(cast<OpResult>(origin))->get();
    else
      origins[origin] = origin;
  }
  origin = origins.at(origin);
  return origins[tensor] = origin;
}

std::optional<BufferLayout> BufferSizes::getLayout(Value tensor) {
  auto result = dyn_cast<OpResult>(getOrigin(tensor));
  if (!result)
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<BufferLayout>>(
             result.getOwner())
      .Case<plan::AllocOp, plan::ViewOp, plan::ConformOp, aten::InputOp,
            aten::ShareOp>([](auto op) {
        return BufferLayout{op.getMixedSizes(), op.getMixedStrides()};
      })
      .Case<plan::LoadOp, aten::LoadOp>([&](auto) {
        auto shape = cast<RankedTensorType>(tensor.getType()).getShape();
        MLIRContext *context = tensor.getContext();
        return BufferLayout{
            getAsIndexOpFoldResult(context, shape),
            getAsIndexOpFoldResult(context, computeSuffixProduct(shape))};
      })
      .Default(std::nullopt);
}

std::optional<uint32_t> BufferSizes::measure(Value tensor) {
  std::optional<BufferLayout> layout = getLayout(tensor);
  if (!layout)
    return std::nullopt;
  return span(layout->sizes, layout->strides,
              getElementBytes(getElementTypeOrSelf(tensor)));
}
