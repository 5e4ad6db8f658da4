//===- BF16Dot.cpp - AVX-512's dot product of bf16 ------------------------===//

#include "BF16Dot.h"

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "aten-aot/Conversion/KernelToVector/Passes.h"

using namespace aten_aot;
using namespace mlir;

static constexpr StringLiteral kBF16Dot = "llvm.x86.avx512bf16.dpbf16ps.512";

Value cpu::buildBF16Dot(ImplicitLocOpBuilder &builder, Value sums, Value left,
                        Value right) {
  auto halves = VectorType::get(2 * getWidth(sums), builder.getBF16Type());
  SmallVector<Value> operands = {sums};
  for (Value pairs : {left, right})
    operands.push_back(LLVM::BitcastOp::create(builder, halves, pairs));
  return LLVM::CallIntrinsicOp::create(
             builder, sums.getType(), builder.getStringAttr(kBF16Dot), operands)
      .getResult(0);
}

bool aten_aot::isBF16Dot(Operation *op) {
  auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
  return call && call.getIntrin() == kBF16Dot;
}

/// The second of each pair comes first, as in the instruction.
Value cpu::expandBF16Dot(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value sums = op->getOperand(0);
  auto words = cast<VectorType>(withLanesOf(builder.getI32Type(), sums));
  auto number = [&](int32_t value) -> Value {
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(words, value));
  };
  for (bool isSecond : {true, false}) {
    auto widen = [&](Value halves) -> Value {
      Value pairs = LLVM::BitcastOp::create(builder, words, halves);
      if (!isSecond)
        pairs = arith::ShLIOp::create(builder, pairs, number(16));
      return arith::BitcastOp::create(
          builder, sums.getType(),
          arith::AndIOp::create(builder, pairs, number(-(1 << 16))));
    };
    Value left = widen(op->getOperand(1));
    sums = math::FmaOp::create(builder, left, widen(op->getOperand(2)), sums);
  }
  return sums;
}
