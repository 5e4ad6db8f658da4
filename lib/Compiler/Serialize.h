//===- Serialize.h - From the plan to instructions --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_SERIALIZE_H
#define ATEN_AOT_LIB_COMPILER_SERIALIZE_H

#include "FunctionBuilder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace aten_aot {

void serializeInput(FunctionBuilder &builder, mlir::func::FuncOp function,
                    mlir::BlockArgument argument);
void serializeOutput(FunctionBuilder &builder, mlir::func::FuncOp function,
                     mlir::OpOperand &returned);
/// Fails unless the runtime has an instruction for this arith or math op.
mlir::LogicalResult serializeScalarOp(FunctionBuilder &builder,
                                      mlir::Operation *op);

/// Appends an `aten.call`, after the views that it takes.
void serializeCall(FunctionBuilder &builder, mlir::Operation *call);

/// The number of each slot and each kernel in the program.
using SymbolNumbers = llvm::StringMap<uint32_t>;

/// What all the functions of a program refer to.
struct ProgramContext {
  const SymbolNumbers &numbers;
  const mlir::SymbolTable &symbols;
  fb::Device device;
};

/// Appends the instructions of a block, whose arguments have their registers.
mlir::LogicalResult serializeBlock(FunctionBuilder &builder, mlir::Block &block,
                                   const ProgramContext &program);
/// Appends an `aten.if` or an `aten.while`, with its bodies.
mlir::LogicalResult serializeControlFlow(FunctionBuilder &builder,
                                         mlir::Operation *op,
                                         const ProgramContext &program);

mlir::FailureOr<std::unique_ptr<fb::FunctionT>>
serializeFunction(mlir::func::FuncOp function, const ProgramContext &program);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_SERIALIZE_H
