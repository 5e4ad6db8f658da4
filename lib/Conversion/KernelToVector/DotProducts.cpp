//===- DotProducts.cpp - Instructions with several terms in a lane --------===//

#include "DotProducts.h"

#include "aten-aot/Conversion/KernelToVector/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_EXPANDDOTPRODUCTS
#include "aten-aot/Conversion/KernelToVector/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using Opcode = Instruction::Opcode;
using Element = Instruction::Element;

namespace {
struct Intrinsic {
  Opcode opcode;
  int64_t vectorBits;
  StringLiteral name, feature;
  /// The right factor has the same width, and is signed.
  Element lhs;
  /// Whether its first operand is the sums.
  bool accumulates;
};

// clang-format off
constexpr Intrinsic kIntrinsics[] = {
  {Opcode::VDPBF16PS,  512, "llvm.x86.avx512bf16.dpbf16ps.512", "avx512bf16", Element::BF16, true},
  {Opcode::VPDPBUSD,   512, "llvm.x86.avx512.vpdpbusd.512",     "avx512vnni", Element::U8,   true},
  {Opcode::VPDPBUSD,   256, "llvm.x86.avx512.vpdpbusd.256",     "avxvnni",    Element::U8,   true},
  {Opcode::VPMADDUBSW, 512, "llvm.x86.avx512.pmaddubs.w.512",   "avx512bw",   Element::U8,   false},
  {Opcode::VPMADDUBSW, 256, "llvm.x86.avx2.pmadd.ub.sw",        "avx2",       Element::U8,   false},
  {Opcode::VPMADDWD,   512, "llvm.x86.avx512.pmaddw.d.512",     "avx512bw",   Element::I16,  false},
  {Opcode::VPMADDWD,   256, "llvm.x86.avx2.pmadd.wd",           "avx2",       Element::I16,  false},
  {Opcode::SDOT,       128, "llvm.aarch64.neon.sdot",           "dotprod",    Element::I8,   true},
};
// clang-format on
} // namespace

static const Intrinsic *findIntrinsic(Operation *op) {
  auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
  const Intrinsic *found = std::ranges::find(
      kIntrinsics, call ? call.getIntrin() : "", &Intrinsic::name);
  return found == std::end(kIntrinsics) ? nullptr : found;
}

StringRef aten_aot::getNeededFeature(Operation *op) {
  if (const Intrinsic *intrinsic = findIntrinsic(op))
    return intrinsic->feature;
  auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
  if (!call || !call.getIntrin().starts_with("llvm.x86.t"))
    return "";
  if (!call.getIntrin().starts_with("llvm.x86.tdp"))
    return "amx-tile";
  return call.getIntrin().contains("bf16") ? "amx-bf16" : "amx-int8";
}

/// LLVM would reassociate sums of integers across a loop's steps, and keep so
/// many products waiting that the sums spill. Empty assembly hides the chain.
static Value pin(LaneBuilder &builder, Value sums) {
  return LLVM::InlineAsmOp::create(
             builder, sums.getType(), sums, "", "=v,0",
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
             /*operand_attrs=*/nullptr)
      .getResult(0);
}

Value cpu::buildDotProduct(LaneBuilder &builder, Opcode opcode, Value sums,
                           Value left, Value right) {
  int64_t bits =
      getWidth(sums) * getElementTypeOrSelf(sums).getIntOrFloatBitWidth();
  Type type = sums.getType();
  bool widens =
      opcode == Opcode::VPMADDUBSW && getElementTypeOrSelf(sums).isInteger(32);
  if (widens)
    type = VectorType::get(bits / 16, builder.getI16Type());
  const Intrinsic &intrinsic =
      *llvm::find_if(kIntrinsics, [&](const Intrinsic &row) {
        return row.opcode == opcode && row.vectorBits == bits;
      });
  Type element =
      getSignless(Instruction::getType(builder.getContext(), intrinsic.lhs));
  auto terms = VectorType::get(bits / element.getIntOrFloatBitWidth(), element);
  SmallVector<Value> operands;
  if (intrinsic.accumulates)
    operands.push_back(sums);
  for (Value factor : {left, right})
    operands.push_back(builder.createOrFold<LLVM::BitcastOp>(terms, factor));
  Value result =
      LLVM::CallIntrinsicOp::create(
          builder, type, builder.getStringAttr(intrinsic.name), operands)
          .getResult(0);
  if (widens)
    return buildDotProduct(builder, Opcode::VPMADDWD, sums, result,
                           builder.constant(type, 1));
  return intrinsic.accumulates
             ? result
             : pin(builder, builder.combine(Combiner::addi, sums, result));
}

/// The last of a lane's terms comes first, as in vdpbf16ps. The products of
/// vpmaddubsw saturate.
static Value expand(Operation *op, const Intrinsic &intrinsic) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto type = cast<VectorType>(op->getResult(0).getType());
  auto words =
      type.clone(builder.getIntegerType(type.getElementTypeBitWidth()));
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantOp::create(
        builder, DenseElementsAttr::get(
                     words, APInt(words.getElementTypeBitWidth(), value)));
  };
  OperandRange factors = op->getOperands().take_back(2);
  int64_t all = type.getElementTypeBitWidth();
  int64_t bits = getElementTypeOrSelf(factors.front()).getIntOrFloatBitWidth();
  Value sums = intrinsic.accumulates ? op->getOperand(0) : number(0);
  for (int64_t above = 0; above < all; above += bits) {
    auto take = [&](Value factor, bool isUnsigned) -> Value {
      Value high = arith::ShLIOp::create(
          builder, LLVM::BitcastOp::create(builder, words, factor),
          number(above));
      if (type != words)
        return arith::BitcastOp::create(
            builder, type,
            arith::AndIOp::create(builder, high, number(0xffff0000)));
      if (isUnsigned)
        return arith::ShRUIOp::create(builder, high, number(all - bits));
      return arith::ShRSIOp::create(builder, high, number(all - bits));
    };
    Value left = take(factors[0], intrinsic.lhs == Element::U8);
    Value right = take(factors[1], /*isUnsigned=*/false);
    if (type != words) {
      sums = math::FmaOp::create(builder, left, right, sums);
      continue;
    }
    Value product = arith::MulIOp::create(builder, left, right);
    sums = intrinsic.opcode == Opcode::VPMADDUBSW
               ? Value(LLVM::SAddSat::create(builder, sums, product))
               : arith::AddIOp::create(builder, sums, product);
  }
  return sums;
}

namespace {
class ExpandDotProductsPass
    : public aten_aot::impl::ExpandDotProductsBase<ExpandDotProductsPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    SetVector<Operation *> pins;
    getOperation().walk([&](LLVM::CallIntrinsicOp op) {
      const Intrinsic *intrinsic = findIntrinsic(op);
      if (!intrinsic || llvm::is_contained(features, intrinsic->feature))
        return;
      // The pins go too, since this CPU may have no register for the sums.
      for (Operation *add : op->getUsers())
        for (Operation *user : add->getUsers())
          if (isa<LLVM::InlineAsmOp>(user))
            pins.insert(user);
      op.getResult(0).replaceAllUsesWith(expand(op, *intrinsic));
      op.erase();
    });
    for (Operation *op : pins) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  }
};
} // namespace
