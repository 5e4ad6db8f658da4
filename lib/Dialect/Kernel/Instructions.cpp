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
    // name           opcode      lhs   rhs   sum  shape           layout         cycles CPU           GPU
    {"mma.bf16",      MMA,        BF16, BF16, F32, 16, 8,      16, Fragments,     2,     {},           80},
    {"mma.f16",       MMA,        F16,  F16,  F32, 16, 8,      16, Fragments,     2,     {},           80},
    {"mma.u8",        MMA,        U8,   I8,   I32, 16, 8,      32, Fragments,     2,     {},           80},
    {"mma.s8",        MMA,        I8,   I8,   I32, 16, 8,      32, Fragments,     2,     {},           80},
    {"tdpbf16ps",     AMX,        BF16, BF16, F32, 16, 16,     32, Tiles,         16,    "amx-bf16",   {}},
    {"tdpbusd",       AMX,        U8,   I8,   I32, 16, 16,     64, Tiles,         16,    "amx-int8",   {}},
    {"tdpbssd",       AMX,        I8,   I8,   I32, 16, 16,     64, Tiles,         16,    "amx-int8",   {}},
    {"vdpbf16ps",     VDPBF16PS,  BF16, BF16, F32, 1,  16,      2, AdjacentTerms, 0.5,   "avx512bf16", {}},
    {"vpdpbusd.512",  VPDPBUSD,   U8,   I8,   I32, 1,  16,      4, AdjacentTerms, 0.5,   "avx512vnni", {}},
    {"vpdpbusd.256",  VPDPBUSD,   U8,   I8,   I32, 1,  8,       4, AdjacentTerms, 0.5,   "avxvnni",    {}},
    {"sdot",          SDOT,       I8,   I8,   I32, 1,  4,       4, AdjacentTerms, 0.5,   "dotprod",    {}},
    // Its sums of two saturate at 16 bits, which a whole byte could reach.
    {"vpmaddubsw",    VPMADDUBSW, U8,   I5,   I32, 1,  kVector, 4, AdjacentTerms, 0.6,   "avx2",       {}},
    {"vpmaddubsw.i8", VPMADDUBSW, I16,  I8,   I32, 1,  kVector, 4, AdjacentTerms, 1,     "avx2",       {}},
    {"vpmaddwd",      VPMADDWD,   I16,  I16,  I32, 1,  kVector, 2, AdjacentTerms, 0.7,   "avx2",       {}},
    {"fma.f32",       FMA,        F32,  F32,  F32, 1,  kVector, 1, Registers,     0.5,   "",           75},
    {"fma.f64",       FMA,        F64,  F64,  F64, 1,  kVector, 1, Registers,     0.5,   "",           75},
    {"mad.i32",       FMA,        I32,  I32,  I32, 1,  kVector, 1, Registers,     1,     "",           75},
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
  // Only x86 has such vectors, from AVX2 on.
  if (cpuFeature == "avx2")
    return target.getCPU().getVectorBits() >= 256;
  ArrayAttr features = target.getCPU().getFeatures();
  return cpuFeature && (cpuFeature->empty() ||
                        (features && llvm::is_contained(
                                         features.getAsValueRange<StringAttr>(),
                                         *cpuFeature)));
}

Type Instruction::getType(MLIRContext *context, Element element) {
  switch (element) {
  case Element::I5:
    return IntegerType::get(context, 5);
  case Element::U8:
    return IntegerType::get(context, 8, IntegerType::Unsigned);
  case Element::I8:
    return IntegerType::get(context, 8);
  case Element::I16:
    return IntegerType::get(context, 16);
  case Element::I32:
    return IntegerType::get(context, 32);
  case Element::F16:
    return Float16Type::get(context);
  case Element::BF16:
    return BFloat16Type::get(context);
  case Element::F32:
    return Float32Type::get(context);
  case Element::F64:
    return Float64Type::get(context);
  }
  llvm_unreachable("unknown element");
}

bool Instruction::has(Type lhsType, Type rhsType, Type sumType) const {
  MLIRContext *context = sumType.getContext();
  return lhsType == getType(context, lhs) && rhsType == getType(context, rhs) &&
         sumType == getType(context, sum);
}

bool Instruction::takes(Type lhsType, Type rhsType, Type sumType) const {
  MLIRContext *context = sumType.getContext();
  if (sumType != getType(context, sum))
    return false;
  // A contraction's factors all widen to its products, and a warp widens none.
  if (isOnRegisters() || isByWarp())
    return isOnRegisters() || has(lhsType, rhsType, sumType);
  return holdsExactly(getType(context, lhs), lhsType) &&
         holdsExactly(getType(context, rhs), rhsType);
}

bool Instruction::takes(kernel::ContractOp op, bool swaps) const {
  Type left = getFactorType(op.getLhs()), right = getFactorType(op.getRhs());
  if (swaps)
    std::swap(left, right);
  Type type = getProductType(op);
  return takes(left, right, type) &&
         (isOnRegisters() || isByWarp() || op.getMask().empty()) &&
         (scalesGroups() || type == op.getSumType());
}

int64_t Instruction::getStagedBytes(MLIRContext *context) const {
  // Any term may be an outlier, whose entry in the list is an i32.
  return listsOutliers() ? 4
                         : getType(context, lhs).getIntOrFloatBitWidth() / 8;
}

bool Instruction::isRepaidBy(ArrayRef<IndexExpr> sizes, Type lhsType) const {
  constexpr double kMinColumns = 32;
  // Values around a zero point have many more outliers than those after a ReLU.
  double minTerms = lhsType.isUnsignedInteger() ? 64 : 256;
  return !listsOutliers() ||
         (sizes[kColumn].estimate() >= kMinColumns &&
          product(sizes.drop_front(kFirstReduced)).estimate() >= minTerms);
}

bool Instruction::convertsRhs(kernel::ContractOp op) const {
  return rhs == Element::BF16 &&
         (!getFactorType(op.getRhs()).isBF16() || !op.getScale().empty());
}

bool Instruction::fitsPanels(kernel::ContractOp op, ArrayRef<IndexExpr> sizes,
                             bool isGrouped, Target target) const {
  if (!isAvailable(target) || !takes(op))
    return false;
  return isOnRegisters() ||
         (!isGrouped && exactDiv(sizes.back(), terms) &&
          op.getPanel().value_or(1) % getColumns(target, op.getSumType()) ==
              0 &&
          (convertsRhs(op) ||
           std::cmp_equal(op.getPanelTerms(), getAdjacentTerms())));
}

const Instruction &aten_aot::chooseForPanels(kernel::ContractOp op,
                                             ArrayRef<IndexExpr> sizes,
                                             bool isGrouped, Target target) {
  // Up to this many rows, FMA is faster than converting the right factor.
  constexpr double kMaxRowsForFMA = 4;
  // FMA takes all that a kernel.contract may hold.
  return *llvm::find_if(getInstructions(), [&](const Instruction &row) {
    return row.fitsPanels(op, sizes, isGrouped, target) &&
           (!row.convertsRhs(op) || sizes[kRow].estimate() > kMaxRowsForFMA);
  });
}
