//===- TypeChecker.h - The vocabulary of type rules -----------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_TYPERULES_TYPECHECKER_H
#define ATEN_AOT_DIALECT_ATEN_TYPERULES_TYPECHECKER_H

#include "aten-aot/Dialect/ATen/Operator.h"
#include "llvm/Support/FormatVariadic.h"

namespace aten_aot::aten {

using Shape = llvm::SmallVector<int64_t>;

/// A dtype that a rule expects. Where PyTorch takes its default dtype, which
/// the user can set, any float will do.
struct ExpectedDType {
  ExpectedDType(mlir::Type type) : type(type) {}
  static ExpectedDType anyFloat() { return {mlir::Type()}; }
  /// `type` if it is a float, and otherwise the default dtype.
  static ExpectedDType floatFor(mlir::Type type) {
    return isa<mlir::FloatType>(type) ? type : anyFloat();
  }
  mlir::Type type;
};

/// Checks one op. It keeps the first objection and hands out harmless values
/// after it, so that a rule reads as straight-line code. A rule lists every
/// result, in order.
class TypeChecker : public Invocation {
public:
  explicit TypeChecker(const Invocation &call) : Invocation(call) {}

  /// Objects unless `condition` holds. Returns whether all is well so far.
  template <typename... Ts>
  bool require(bool condition, const char *format, Ts &&...values) {
    if (!condition && !objection)
      objection = llvm::formatv(format, std::forward<Ts>(values)...).str();
    return ok();
  }
  bool ok() const { return !objection; }

  /// The shape of an argument that has to be a tensor with a rank in a range.
  Shape shape(llvm::StringRef name, int64_t minRank = 0,
              int64_t maxRank = INT64_MAX);
  /// Wraps a negative dimension. A 0-d tensor accepts 0 and -1.
  int64_t dim(int64_t dim, size_t rank);
  /// The same for a list, in which none may repeat.
  llvm::SmallVector<int64_t> dims(llvm::ArrayRef<int64_t> dims, size_t rank);
  /// A list of sizes, none of them negative.
  Shape sizes(llvm::StringRef name);
  Shape broadcast(llvm::ArrayRef<int64_t> left, llvm::ArrayRef<int64_t> right);

  /// Requires that a tensor argument, if present, has a shape.
  void requireShape(llvm::StringRef name, llvm::ArrayRef<int64_t> shape);
  /// Requires that an argument, if present, broadcasts to a shape.
  void requireBroadcastsTo(llvm::StringRef name, llvm::ArrayRef<int64_t> shape);
  void requireDType(llvm::StringRef name, mlir::Type dtype);
  void requireFloat(mlir::Type dtype);
  /// Requires a shape of an argument, and a dtype that has to be a float.
  void requireGradient(llvm::StringRef name, llvm::ArrayRef<int64_t> shape,
                       mlir::Type dtype);

  /// Arithmetic on sizes, which carries `?` along and objects to overflow.
  int64_t add(int64_t left, int64_t right);
  int64_t multiply(int64_t left, int64_t right);
  int64_t product(llvm::ArrayRef<int64_t> sizes);

  /// Checks the next result.
  void result(llvm::ArrayRef<int64_t> shape, ExpectedDType dtype);
  /// Passes over a result that is not computed, which may have any type.
  void skipResult() { ++resultCount; }
  /// Checks the gradients of a layer's input, weight and bias. One that is not
  /// wanted may have the type `none`.
  void layerGradients(llvm::ArrayRef<int64_t> weight,
                      llvm::ArrayRef<int64_t> bias, ExpectedDType dtype);

  Objection finish();

private:
  Objection objection;
  unsigned resultCount = 0;
};

inline bool isStatic(int64_t size) { return mlir::ShapedType::isStatic(size); }

/// Whether two sizes can be equal at run time.
inline bool mayEqual(int64_t left, int64_t right) {
  return left == right || !isStatic(left) || !isStatic(right);
}

/// Such as "[?, 8]".
std::string describe(llvm::ArrayRef<int64_t> shape);

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_TYPERULES_TYPECHECKER_H
