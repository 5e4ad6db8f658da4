//===- TensorCores.cpp - The instructions of tensor-core kernels ----------===//

#include "TensorCores.h"

#include "aten-aot/Dialect/Kernel/Axis.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using Values = LaneBuilder::Values;

static Type getFourOf(Type element) {
  return LLVM::LLVMStructType::getLiteral(element.getContext(),
                                          SmallVector<Type>(4, element));
}

static Values unpackFour(LaneBuilder &builder, Value four) {
  Values values;
  for (int64_t position : llvm::seq(4))
    values.push_back(LLVM::ExtractValueOp::create(builder, four, position));
  return values;
}

void cuda::multiplyFragments(LaneBuilder &builder,
                             const Instruction &instruction, ValueRange lhs,
                             ValueRange rhs, MutableArrayRef<Value> sums) {
  bool isF16 = instruction.lhs == Instruction::Element::F16;
  // NVVM takes bf16 and bytes as words, and f16 as pairs.
  auto convert = [&](ValueRange words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      return isF16
                 ? LLVM::BitcastOp::create(
                       builder, VectorType::get(2, builder.getF16Type()), word)
                 : word;
    });
  };
  SmallVector<Value> left = convert(lhs), right = convert(rhs);
  auto getType = [](Instruction::Element element) {
    switch (element) {
    case Instruction::Element::U8:
      return NVVM::MMATypes::u8;
    case Instruction::Element::I8:
      return NVVM::MMATypes::s8;
    case Instruction::Element::F16:
      return NVVM::MMATypes::f16;
    default:
      return NVVM::MMATypes::bf16;
    }
  };
  Type sumType = sums.front().getType();
  Value result = NVVM::MmaOp::create(
      builder, getFourOf(sumType), left, right, ValueRange(sums),
      {instruction.rows, instruction.columns, instruction.terms},
      /*b1Op=*/std::nullopt,
      sumType.isInteger() ? std::optional(NVVM::MMAIntOverflow::wrapped)
                          : std::nullopt,
      std::array{getType(instruction.lhs), getType(instruction.rhs)},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  llvm::copy(unpackFour(builder, result), sums.begin());
}

Values cuda::loadMatrices(LaneBuilder &builder, Value row, bool transposes) {
  return unpackFour(
      builder,
      NVVM::LdMatrixOp::create(
          builder, getFourOf(builder.getI32Type()), row, /*num=*/4,
          transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
          builder.getAttr<NVVM::LdStMatrixShapeAttr>(kMatrixSide, kMatrixSide),
          NVVM::LdStMatrixEltType::B16));
}

void cuda::copyChunk(LaneBuilder &builder, Value destination, Value source,
                     Value bytes) {
  APInt known;
  bool isWhole =
      matchPattern(bytes, m_ConstantInt(&known)) && known == kVectorBytes;
  // No other block of the multiprocessor is likely to want it, so it skips L1.
  NVVM::CpAsyncOp::create(builder, destination, source, kVectorBytes,
                          NVVM::LoadCacheModifierKind::CG,
                          isWhole ? Value() : builder.resize(bytes, 32));
}

void cuda::commitCopies(LaneBuilder &builder) {
  NVVM::CpAsyncCommitGroupOp::create(builder);
}

void cuda::waitForCopies(LaneBuilder &builder, int64_t pendingGroups) {
  NVVM::CpAsyncWaitGroupOp::create(builder, pendingGroups);
}
