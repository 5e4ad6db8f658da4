//===- Operator.h - Declared operators and their arguments ----------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_OPERATOR_H
#define ATEN_AOT_DIALECT_ATEN_OPERATOR_H

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/ATen/Schema.h"

#include <optional>

namespace aten_aot::aten {

class TypeChecker;

/// What is wrong with an op or keeps it from compiling, if anything.
using Objection = std::optional<std::string>;

/// The largest size, pad or step that is compiled, so that sums of them cannot
/// overflow.
inline constexpr int64_t kLargestSize = int64_t(1) << 48;

/// What an ODS declaration says about an operator.
struct OperatorDefinition {
  using TypeRule = void (*)(TypeChecker &);

  OperatorDefinition(std::initializer_list<const char *> schemas,
                     TypeRule typeRule,
                     std::initializer_list<const char *> promoted);

  /// The first overload that takes these arguments, or null. A number stands
  /// for a tensor only if no overload takes it as a number.
  const Schema *resolve(llvm::ArrayRef<mlir::Attribute> positional,
                        llvm::ArrayRef<mlir::NamedAttribute> keywords,
                        mlir::TypeRange operandTypes) const;

  std::vector<Schema> overloads;
  TypeRule typeRule;
  /// The arguments whose dtypes promote to the one that the op computes in.
  llvm::SmallVector<llvm::StringRef, 3> promoted;
};

/// The value of one argument: a literal, an SSA operand or a list of them. The
/// schema says which getters apply.
class Argument {
public:
  Argument(mlir::Attribute attribute, mlir::Operation *op)
      : attribute(attribute), op(op) {}

  /// False for None, and for an argument that the overload does not have.
  explicit operator bool() const;

  /// Null for an SSA operand.
  mlir::Attribute getLiteral() const;
  /// Null for a literal.
  mlir::Value getValue() const;
  /// Null for anything but a tensor.
  mlir::RankedTensorType getTensorType() const;
  bool isTensor() const { return static_cast<bool>(getTensorType()); }

  /// The shape of a tensor. A number has the shape of a 0-d tensor.
  llvm::ArrayRef<int64_t> getShape() const;
  int64_t getRank() const { return static_cast<int64_t>(getShape().size()); }
  /// A tensor's dtype, a dtype argument, or for a number i1, i64, f64 or
  /// complex<f64>. Null for anything else.
  mlir::Type getDType() const;

  /// `ShapedType::kDynamic` for a symbolic integer.
  int64_t getInt() const;
  /// Nothing for a tensor or a symbolic number.
  std::optional<double> getNumber() const;
  /// An absent argument is false.
  bool getBool() const;
  llvm::StringRef getString() const;

  /// A list's items. One value stands for `length` copies, and None for none.
  llvm::SmallVector<Argument, 4> getItems(size_t length = 1) const;
  llvm::SmallVector<int64_t> getInts(size_t length = 1) const;

private:
  mlir::Attribute attribute;
  mlir::Operation *op;
};

/// An op's arguments, bound to the overload that they select.
class Invocation {
public:
  /// `op` is a verified declared operator.
  explicit Invocation(mlir::Operation *op);

  /// Nothing unless the callee is a declared overload that takes the arguments.
  static std::optional<Invocation> get(CallOp call);

  /// The argument of this name, or the schema's default.
  Argument operator[](llvm::StringRef name) const;
  Argument operator[](size_t position) const;
  /// Whether the overload has a parameter of this name.
  bool has(llvm::StringRef name) const { return schema->find(name); }

  mlir::Operation *getOp() const { return op; }
  mlir::MLIRContext *getContext() const { return op->getContext(); }
  const Schema &getSchema() const { return *schema; }
  const OperatorDefinition &getDefinition() const { return *definition; }
  /// The operator's name without its namespace, such as "add".
  llvm::StringRef getName() const { return schema->name; }
  /// Null if the result is not a tensor.
  mlir::RankedTensorType getResultType(unsigned index = 0) const;

  /// Names what puts the op beyond the type rules and the lowerings: a value
  /// that is opaque or has a rare dtype, or a symbol where a literal is usual.
  Objection findOddity() const;

  /// Applies the operator's type rule, unless the op is odd.
  Objection checkTypes() const;

private:
  Invocation(mlir::Operation *op, const OperatorDefinition &definition,
             mlir::DictionaryAttr arguments);

  mlir::Operation *op;
  const OperatorDefinition *definition;
  mlir::DictionaryAttr arguments;
  const Schema *schema;
};

/// Which dimensions of `self` a reduction combines.
llvm::SmallVector<bool> getReducedDims(const Invocation &reduction);

/// Whether an item of a subscript selects by truth rather than by position.
bool isMask(const Argument &index);
/// Where the dimensions of a subscript's indices go among those that it leaves
/// alone: in their place if they are adjacent, and otherwise first.
size_t getIndexedPlace(llvm::ArrayRef<Argument> indices);

/// The definition of a declared op such as "aten.add", or null.
const OperatorDefinition *lookupOperator(llvm::StringRef name,
                                         mlir::MLIRContext *context);

/// The declared op that does what `call` does. See `Invocation::get`.
mlir::Operation *createOperator(mlir::OpBuilder &builder, CallOp call);

/// The `aten.call` that does what the declared `op` does.
CallOp createCall(mlir::OpBuilder &builder, mlir::Operation *op);

/// The hooks that every declared operator shares.
mlir::ParseResult parseOperator(mlir::OpAsmParser &parser,
                                mlir::OperationState &state,
                                const OperatorDefinition &definition);
void printOperator(mlir::OpAsmPrinter &printer, mlir::Operation *op);
mlir::LogicalResult verifyOperator(mlir::Operation *op);

} // namespace aten_aot::aten

#include "aten-aot/Dialect/ATen/Operator.h.inc"

#endif // ATEN_AOT_DIALECT_ATEN_OPERATOR_H
