//===- SerializeScalars.cpp - From arith ops to instructions --------------===//

#include "Literals.h"
#include "Serialize.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace aten_aot;
using namespace mlir;
using Opcode = fb::ScalarOpcode;

/// The opcode, and whether it takes the op's operands the other way round.
static std::optional<std::pair<Opcode, bool>> getOpcode(Operation *op) {
  using enum Opcode;
  std::string name = op->getName().stripDialect().str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    name = stringifyEnum(compare.getPredicate());
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    name = stringifyEnum(compare.getPredicate());
  static const llvm::StringMap<Opcode> opcodes = {{"addi", AddI},
                                                  {"subi", SubI},
                                                  {"muli", MulI},
                                                  {"floordivsi", FloorDivI},
                                                  {"divui", FloorDivI},
                                                  {"minsi", MinI},
                                                  {"maxsi", MaxI},
                                                  {"ipowi", PowI},
                                                  {"andi", AndI},
                                                  {"ori", OrI},
                                                  {"xori", XorI},
                                                  {"eq", EqI},
                                                  {"ne", NeI},
                                                  {"slt", LtI},
                                                  {"sle", LeI},
                                                  {"sgt", LtI},
                                                  {"sge", LeI},
                                                  {"select", Select},
                                                  {"addf", AddF},
                                                  {"subf", SubF},
                                                  {"mulf", MulF},
                                                  {"divf", DivF},
                                                  {"minimumf", MinF},
                                                  {"maximumf", MaxF},
                                                  {"powf", PowF},
                                                  {"oeq", EqF},
                                                  {"une", NeF},
                                                  {"olt", LtF},
                                                  {"ole", LeF},
                                                  {"ogt", LtF},
                                                  {"oge", LeF},
                                                  {"negf", NegF},
                                                  {"absf", AbsF},
                                                  {"sqrt", SqrtF},
                                                  {"log2", Log2F},
                                                  {"floor", FloorF},
                                                  {"ceil", CeilF},
                                                  {"roundeven", RoundEvenF},
                                                  {"sitofp", IntToFloat},
                                                  {"uitofp", IntToFloat},
                                                  {"fptosi", TruncToInt}};
  auto found = opcodes.find(name);
  if (found == opcodes.end())
    return std::nullopt;
  return {
      {found->second, llvm::is_contained({"sgt", "sge", "ogt", "oge"}, name)}};
}

LogicalResult aten_aot::serializeScalarOp(FunctionBuilder &builder,
                                          Operation *op) {
  uint32_t index = 0;
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    std::unique_ptr<fb::ArgumentT> value = convertConstant(constant.getValue());
    index = builder.scalar(value->integer | value->real_bits);
  } else if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtUIOp>(
                 op)) {
    index = builder.scalar(op->getOperand(0));
  } else if (auto opcode = getOpcode(op)) {
    std::vector<uint32_t> operands = builder.scalars(op->getOperands());
    operands.resize(3);
    if (opcode->second)
      std::swap(operands[0], operands[1]);
    index =
        builder.compute(opcode->first, operands[0], operands[1], operands[2]);
  } else {
    return op->emitOpError("has no instruction in the runtime");
  }
  Value result = op->getResult(0);
  builder.bind(result, {index, getRegisterKind(result.getType())});
  return success();
}
