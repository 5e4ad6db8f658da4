//===- Schema.h - PyTorch's operator schemas ------------------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_SCHEMA_H
#define ATEN_AOT_DIALECT_ATEN_SCHEMA_H

#include "mlir/IR/Attributes.h"
#include "mlir/IR/TypeRange.h"

#include <string>

namespace aten_aot::aten {

/// One formal argument, such as `int[2] stride=[]`.
struct Parameter {
  enum class Kind { Tensor, Scalar, Int, SymInt, Float, Bool, DType, String };

  llvm::StringRef name;
  llvm::StringRef typeText;
  /// Empty for a required argument.
  llvm::StringRef defaultText;
  Kind kind = Kind::Tensor;
  bool isOptional = false;
  bool isList = false;
  bool hasOptionalItems = false;
  bool isKeywordOnly = false;
  /// N for `int[N]`, where one number stands for N copies. Otherwise 0.
  unsigned length = 0;

  mlir::Attribute getDefault(mlir::MLIRContext *context) const;

  /// `operandTypes` gives the type of each `#aten.operand` in `value`.
  bool accepts(mlir::Attribute value, mlir::TypeRange operandTypes,
               bool numberForTensor) const;
};

/// One overload. It refers into its text, which comes from our declarations.
struct Schema {
  explicit Schema(llvm::StringRef text);

  const Parameter *find(llvm::StringRef parameter) const;

  /// The name that `aten.call` uses, such as "aten.relu.default".
  std::string getCallee() const;

  llvm::StringRef text;
  llvm::StringRef name;
  llvm::StringRef overload;
  llvm::SmallVector<Parameter, 4> parameters;
  /// A list counts as one result.
  unsigned resultCount;
};

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_SCHEMA_H
