//===- Instructions.cpp - The instructions that multiply and add ----------===//

#include "aten-aot/Dialect/Kernel/Instructions.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace aten_aot;
using namespace mlir;

ArrayRef<Instruction> aten_aot::getInstructions() {
  using enum Instruction::Opcode;
  using enum Instruction::Layout;
  constexpr int64_t kVector = Instruction::kVector;
  TypeID bf16 = TypeID::get<BFloat16Type>(), f32 = TypeID::get<Float32Type>(),
         f64 = TypeID::get<Float64Type>();
  // clang-format off
  static const Instruction kTable[] = {
    // name       opcode     types      shape          layout         cycles feature
    {"vdpbf16ps", VDPBF16PS, bf16, f32, 1, 16,      2, AdjacentTerms, 0.5,   "avx512bf16"},
    {"fma.f32",   FMA,       f32,  f32, 1, kVector, 1, Registers,     0.5,   ""},
    {"fma.f64",   FMA,       f64,  f64, 1, kVector, 1, Registers,     0.5,   ""},
  };
  // clang-format on
  return kTable;
}

const Instruction *aten_aot::findInstruction(StringRef name) {
  ArrayRef<Instruction> table = getInstructions();
  const auto *found = std::ranges::find(table, name, &Instruction::name);
  return found == table.end() ? nullptr : found;
}

int64_t Instruction::getColumns(Target target, Type sumType) const {
  if (columns != kVector)
    return columns;
  return target.getCPU() ? target.getCPU().getLanes(sumType) : 1;
}

bool Instruction::isAvailable(Target target) const {
  // Only the conversion to vectors lowers those that read memory themselves.
  if (layout == Layout::AdjacentTerms && !target.getCPU())
    return false;
  return feature.empty() || llvm::is_contained(target.getFeatures(), feature);
}

bool Instruction::takes(Type lhs, Type rhs, Type sumType) const {
  auto isOperand = [&](Type type) {
    return type.getTypeID() == operand ||
           (layout == Layout::Registers && isa<FloatType>(type) &&
            type.getIntOrFloatBitWidth() < sumType.getIntOrFloatBitWidth());
  };
  return sumType.getTypeID() == sum && isOperand(lhs) && isOperand(rhs);
}
