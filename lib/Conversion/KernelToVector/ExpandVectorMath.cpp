//===- ExpandVectorMath.cpp - Replace maths functions by vector code ------===//

#include "Pieces.h"
#include "Polynomials.h"
#include "Quantize.h"
#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "aten-aot/Conversion/KernelToVector/Passes.h"
#include "llvm/Support/FormatVariadic.h"

namespace aten_aot {
#define GEN_PASS_DEF_EXPANDVECTORMATH
#include "aten-aot/Conversion/KernelToVector/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// The most registers that go through a polynomial together.
static constexpr int64_t kMaxInterleaved = 4;

namespace {
struct Function {
  StringLiteral op;
  /// SLEEF's name, and its suffix for the accuracy that eager uses.
  StringLiteral name, accuracy;
  Value (*buildInline)(ImplicitLocOpBuilder &, Value,
                       unsigned vectorBits) = nullptr;
};

constexpr Function kFunctions[] = {
    {"arith.remf", "fmod", ""},
    {"math.acos", "acos", "_u10"},
    {"math.acosh", "acosh", "_u10"},
    {"math.asin", "asin", "_u10"},
    {"math.asinh", "asinh", "_u10"},
    {"math.atan", "atan", "_u10"},
    {"math.atan2", "atan2", "_u10"},
    {"math.atanh", "atanh", "_u10"},
    {"math.cbrt", "cbrt", "_u10"},
    {"math.cos", "cos", "_u10"},
    {"math.cosh", "cosh", "_u10"},
    {"math.erf", "erf", "_u10", cpu::buildErf},
    {"math.erfc", "erfc", "_u15"},
    {"math.exp", "exp", "_u10", cpu::buildExp},
    {"math.exp2", "exp2", "_u10"},
    {"math.expm1", "expm1", "_u10", cpu::buildExpm1},
    {"math.log", "log", "_u10", cpu::buildLog},
    {"math.log10", "log10", "_u10"},
    {"math.log1p", "log1p", "_u10"},
    {"math.log2", "log2", "_u10"},
    {"math.powf", "pow", "_u10"},
    {"math.sin", "sin", "_u10"},
    {"math.sinh", "sinh", "_u10"},
    {"math.tan", "tan", "_u10"},
    {"math.tanh", "tanh", "_u10", cpu::buildTanh},
};

class ExpandVectorMathPass
    : public aten_aot::impl::ExpandVectorMathBase<ExpandVectorMathPass> {
public:
  using Base::Base;
  void runOnOperation() override;

private:
  Value callSleef(ImplicitLocOpBuilder &builder, const Function &function,
                  ValueRange operands);
  Value expand(Operation *op, const Function &function);
};
} // namespace

Value ExpandVectorMathPass::callSleef(ImplicitLocOpBuilder &builder,
                                      const Function &function,
                                      ValueRange operands) {
  auto type = cast<VectorType>(operands.front().getType());
  std::string name =
      llvm::formatv("{0}Sleef_{1}{2}{3}{4}", kImportPrefix, function.name,
                    type.getElementType().isF32() ? 'f' : 'd',
                    type.getNumElements(), function.accuracy);
  auto pointer = builder.getType<LLVM::LLVMPointerType>();
  if (!getOperation().lookupSymbol(name)) {
    // Weak, so that all kernels share one variable once they are linked.
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(getOperation().getBody());
    auto global =
        LLVM::GlobalOp::create(builder, pointer, /*isConstant=*/false,
                               LLVM::Linkage::Weak, name, Attribute());
    builder.createBlock(&global.getInitializerRegion());
    LLVM::ReturnOp::create(builder,
                           ValueRange{LLVM::ZeroOp::create(builder, pointer)});
  }
  // The load and the call are marked pure, so that LLVM hoists a call that does
  // not change in a loop. The inliner counts on that.
  auto callee = LLVM::LoadOp::create(
      builder, pointer, LLVM::AddressOfOp::create(builder, pointer, name));
  callee.setInvariant(true);
  SmallVector<Value> arguments = {callee};
  llvm::append_range(arguments, operands);
  auto signature =
      LLVM::LLVMFunctionType::get(type, llvm::to_vector(operands.getTypes()));
  auto call = LLVM::CallOp::create(builder, signature, arguments);
  constexpr auto kNone = LLVM::ModRefInfo::NoModRef;
  call.setMemoryEffectsAttr(builder.getAttr<LLVM::MemoryEffectsAttr>(
      kNone, kNone, kNone, kNone, kNone, kNone));
  call.setNoUnwind(true);
  call.setWillReturn(true);
  return call.getResult();
}

Value ExpandVectorMathPass::expand(Operation *op, const Function &function) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  int64_t native = vectorBits / element.getIntOrFloatBitWidth();
  if (!function.buildInline || !element.isF32())
    return cpu::mapPieces(builder, op->getOperands(), native,
                          [&](ValueRange operands) {
                            return callSleef(builder, function, operands);
                          });
  // A polynomial is one long chain, so a few registers are interleaved.
  return cpu::mapPieces(
      builder, op->getOperands(),
      std::clamp(getWidth(result), native, kMaxInterleaved * native),
      [&](ValueRange operands) {
        return function.buildInline(builder, operands.front(), vectorBits);
      });
}

/// LLVM would do what follows in bytes, which takes shuffles there and back.
static void keepInWords(arith::ExtUIOp op) {
  auto narrow = op.getIn().getDefiningOp<arith::TruncIOp>();
  auto type = dyn_cast<VectorType>(op.getType());
  if (!narrow || !type || narrow.getIn().getType() != type)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  APInt mask = APInt::getLowBitsSet(
      type.getElementTypeBitWidth(),
      getElementTypeOrSelf(narrow).getIntOrFloatBitWidth());
  op.replaceAllUsesWith(builder.createOrFold<arith::AndIOp>(
      narrow.getIn(),
      arith::ConstantOp::create(builder, DenseElementsAttr::get(type, mask))));
}

void ExpandVectorMathPass::runOnOperation() {
  for (auto kernel : getOperation().getOps<LLVM::LLVMFuncOp>()) {
    kernel.walk([](arith::TruncIOp op) {
      if (Value bytes = cpu::buildQuantization(op))
        op.replaceAllUsesWith(bytes);
    });
    kernel.walk(keepInWords);
    kernel.walk([&](Operation *op) {
      const Function *function = llvm::find_if(kFunctions, [&](auto &known) {
        return known.op == op->getName().getStringRef();
      });
      if (function == std::end(kFunctions))
        return;
      op->getResult(0).replaceAllUsesWith(expand(op, *function));
      op->erase();
    });
  }
}
