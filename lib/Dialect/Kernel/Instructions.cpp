//===- Instructions.cpp - The instructions that multiply and add ----------===//

#include "aten-aot/Dialect/Kernel/Instructions.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace aten_aot;
using namespace mlir;

ArrayRef<Instruction> aten_aot::getInstructions() {
  using enum Instruction::Opcode;
  using enum Instruction::Layout;
  using enum Instruction::Element;
  constexpr int64_t kVector = Instruction::kVector;
  // clang-format off
  static constexpr Instruction kTable[] = {
    // name       opcode     lhs   rhs   sum  shape          layout         cycles CPU          GPU
    {"mma.bf16",  MMA,       BF16, BF16, F32, 16, 8,     16, Fragments,     2,     {},           80},
    {"mma.f16",   MMA,       F16,  F16,  F32, 16, 8,     16, Fragments,     2,     {},           80},
    {"vdpbf16ps", VDPBF16PS, BF16, BF16, F32, 1, 16,      2, AdjacentTerms, 0.5,   "avx512bf16", {}},
    {"fma.f32",   FMA,       F32,  F32,  F32, 1, kVector, 1, Registers,     0.5,   "",           75},
    {"fma.f64",   FMA,       F64,  F64,  F64, 1, kVector, 1, Registers,     0.5,   "",           75},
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
  if (kernel::CUDAAttr gpu = target.getCUDA())
    return sm && gpu.getSm() >= *sm;
  ArrayAttr features = target.getCPU().getFeatures();
  return cpuFeature && (cpuFeature->empty() ||
                        (features && llvm::is_contained(
                                         features.getAsValueRange<StringAttr>(),
                                         *cpuFeature)));
}

static bool is(Type type, Instruction::Element element) {
  switch (element) {
  case Instruction::Element::F16:
    return type.isF16();
  case Instruction::Element::BF16:
    return type.isBF16();
  case Instruction::Element::F32:
    return type.isF32();
  case Instruction::Element::F64:
    return type.isF64();
  }
  llvm_unreachable("unknown element");
}

bool Instruction::has(Type lhsType, Type rhsType, Type sumType) const {
  return is(lhsType, lhs) && is(rhsType, rhs) && is(sumType, sum);
}

bool Instruction::takes(Type lhsType, Type rhsType, Type sumType) const {
  // A contraction's factors all widen to its sums.
  return layout == Layout::Registers ? has(sumType, sumType, sumType)
                                     : has(lhsType, rhsType, sumType);
}
