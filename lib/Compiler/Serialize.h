//===- Serialize.h - From a plan to the artifact's program ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_SERIALIZE_H
#define ATEN_AOT_LIB_COMPILER_SERIALIZE_H

#include "aten-aot/Artifact/Safetensors.h"
#include "aten-aot/Compiler/Compiler.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace aten_aot {

fb::DType getDType(mlir::Type elementType);

/// Converts an argument of an eager call. `getOperand` supplies SSA operands.
std::unique_ptr<fb::ArgumentT>
convertLiteral(mlir::Attribute value,
               llvm::function_ref<fb::Register(unsigned)> getOperand);

/// The same, for an attribute that names no operand.
std::unique_ptr<fb::ArgumentT> convertConstant(mlir::Attribute value);

/// The elements as they lie in a contiguous tensor.
std::string getElementData(mlir::DenseElementsAttr elements);

class FunctionBuilder;
void serializeInput(FunctionBuilder &builder, mlir::func::FuncOp function,
                    mlir::BlockArgument argument);
void serializeOutput(FunctionBuilder &builder, mlir::func::FuncOp function,
                     mlir::OpOperand &returned);
mlir::LogicalResult serializeScalarOp(FunctionBuilder &builder,
                                      mlir::Operation *op);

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

/// Collects what an artifact holds, and owns or maps its blobs.
class ProgramWriter {
public:
  /// Finds each weight, so that a missing one is reported before any work.
  /// `path` is the weights file, or empty if the module names none.
  mlir::LogicalResult addWeights(mlir::ModuleOp module, llvm::StringRef path);
  /// Takes a module whose kernels are scheduled. Each after the first is an
  /// alternative, and gets the code that is added next.
  mlir::LogicalResult addPlan(mlir::ModuleOp module, llvm::StringRef target,
                              fb::Device device);
  void addCode(GeneratedCode code);
  /// What reports tell of the compile. `graphs` are by entry point.
  void addRecords(const llvm::StringMap<std::string> &graphs,
                  llvm::ArrayRef<Phase> phases);
  /// Throws aten_aot::Error.
  void write(const std::string &path) const;

private:
  uint32_t addBlob(std::string bytes);

  std::vector<fb::ProgramT *> getPrograms();

  fb::ProgramT root;
  std::vector<fb::SlotT> storedSlots;
  SymbolNumbers storedNumbers;
  std::optional<SafetensorsFile> weights;
  std::deque<std::string> ownedBlobs;
  std::vector<std::span<const std::byte>> blobs;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_SERIALIZE_H
