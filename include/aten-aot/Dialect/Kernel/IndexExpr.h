//===- IndexExpr.h - Symbolic sizes and indices -----------------*- C++ -*-===//
//
// Sizes, strides and indices as integer polynomials in a normal form, so that
// `==` recognises equal expressions. AffineExpr cannot serve: it neither knows
// the ranges of loops nor simplifies division by a dynamic size.
//
// There is no remainder. `a mod b` is `a - b * (a / b)`, which lets a reshape
// cancel against the strides of the tensor that it reads:
//
//   (i / 64) * 64 + i mod 64   is   i
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_INDEXEXPR_H
#define ATEN_AOT_DIALECT_KERNEL_INDEXEXPR_H

#include "mlir/IR/Value.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

#include <deque>
#include <optional>
#include <unordered_map>

namespace aten_aot {

struct Atom;
class IndexContext;
class IndexExpr;

using Substitution = llvm::SmallDenseMap<const Atom *, IndexExpr, 4>;

class IndexExpr {
public:
  /// A coefficient times a product of atoms, which are ordered by age.
  struct Term {
    int64_t coefficient;
    llvm::SmallVector<const Atom *, 2> factors;
    bool operator==(const Term &) const = default;
  };

  IndexExpr(int64_t constant = 0);
  explicit IndexExpr(const Atom *atom);
  explicit IndexExpr(Term term);

  llvm::ArrayRef<Term> getTerms() const { return terms; }
  std::optional<int64_t> getConstant() const;
  /// The atom, if the expression is exactly one.
  const Atom *getAtom() const;

  /// Whether it differs from one iteration of a loop nest to another.
  bool isVarying() const;
  bool dependsOn(const Atom *atom) const;
  /// The `c` for which this is `c * loop + rest`, with neither using `loop`.
  std::optional<IndexExpr> getCoefficient(const Atom *loop) const;
  /// Visits every atom, operands before the atoms made from them.
  void walk(llvm::function_ref<void(const Atom *)> visit) const;
  IndexExpr substitute(const Substitution &replacements) const;

  /// For heuristics: the value with each symbol at its own estimate.
  double estimate() const;

  /// Equality of form. Expressions that differ may still be equal at run time.
  bool operator==(const IndexExpr &) const = default;
  friend IndexExpr operator+(const IndexExpr &lhs, const IndexExpr &rhs);
  friend IndexExpr operator*(const IndexExpr &lhs, const IndexExpr &rhs);
  friend IndexExpr operator-(const IndexExpr &operand) { return operand * -1; }
  friend IndexExpr operator-(const IndexExpr &lhs, const IndexExpr &rhs) {
    return lhs + -rhs;
  }

private:
  llvm::SmallVector<Term, 1> terms;
};

using Indices = llvm::SmallVector<IndexExpr, 4>;
using Shape = llvm::SmallVector<IndexExpr, 4>;

IndexExpr floorDiv(const IndexExpr &lhs, const IndexExpr &rhs);
IndexExpr ceilDiv(const IndexExpr &lhs, const IndexExpr &rhs);
IndexExpr floorMod(const IndexExpr &lhs, const IndexExpr &rhs);
IndexExpr minOf(const IndexExpr &lhs, const IndexExpr &rhs);
IndexExpr maxOf(const IndexExpr &lhs, const IndexExpr &rhs);
/// The quotient, if `rhs` is one term and divides every term of `lhs`.
std::optional<IndexExpr> exactDiv(const IndexExpr &lhs, const IndexExpr &rhs);

/// `max(size, 0)` as a single term, so that sizes and strides divide each other
/// factor by factor. Every size of a tensor or loop is in this form.
IndexExpr asSize(const IndexExpr &size);

bool isKnownNonNegative(const IndexExpr &expr);
inline bool isKnownLess(const IndexExpr &lhs, const IndexExpr &rhs) {
  return isKnownNonNegative(rhs - lhs - 1);
}
/// A bound over all iterations, in terms of sizes alone.
std::optional<IndexExpr> getLowerBound(const IndexExpr &expr);
std::optional<IndexExpr> getUpperBound(const IndexExpr &expr);

IndexExpr product(llvm::ArrayRef<IndexExpr> factors);
IndexExpr dot(llvm::ArrayRef<IndexExpr> lhs, llvm::ArrayRef<IndexExpr> rhs);
/// Row-major conversions between indices and a flat position.
IndexExpr linearize(llvm::ArrayRef<IndexExpr> indices,
                    llvm::ArrayRef<IndexExpr> shape);
Indices delinearize(const IndexExpr &position, llvm::ArrayRef<IndexExpr> shape);
/// Gives each loop its value. A loop of size 1 is 0, and takes none.
Substitution pairLoops(llvm::ArrayRef<IndexExpr> loops,
                       llvm::ArrayRef<IndexExpr> values);

Indices substitute(llvm::ArrayRef<IndexExpr> exprs,
                   const Substitution &replacements);

/// A part of a loop.
struct Piece {
  IndexExpr begin, count;
};

/// Piece number `piece` of a loop that is cut into pieces of `tile`. Its count
/// is a visible multiple of `step` if the loop's size is. `makeVariable` gives
/// a variable that holds a value below a limit.
Piece getPiece(const IndexExpr &size, const IndexExpr &tile,
               const IndexExpr &piece, int64_t step,
               llvm::function_ref<IndexExpr(const IndexExpr &value,
                                            const IndexExpr &limit)>
                   makeVariable);

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const IndexExpr &expr);

/// The estimate of a size that has neither an example nor a range.
inline constexpr double kUnknownSize = 64;

/// What polynomials are made of.
struct Atom {
  enum Kind : uint8_t {
    /// Takes every value in [0, lhs).
    Loop,
    /// The SSA `value`: a size, or if `varying` an index computed from data.
    Symbol,
    FloorDiv,
    Min,
    Max,
  };

  Kind kind;
  IndexExpr lhs, rhs;
  mlir::Value value;
  bool varying = false;
  bool nonNegative = false;
  /// Inclusive bounds of a varying atom, where known.
  std::optional<IndexExpr> lower, upper;
  /// For heuristics: a likely value of a symbol.
  double estimate = kUnknownSize;
  unsigned id = 0;
  IndexContext *context = nullptr;
};

/// Owns and uniques atoms. It must outlive its expressions, and the SSA values
/// that it was given must outlive it.
class IndexContext {
public:
  IndexContext() = default;
  IndexContext(const IndexContext &) = delete;

  /// A new variable over [0, size), or 0 if the size is 1.
  IndexExpr createLoop(const IndexExpr &size);
  Indices createLoops(llvm::ArrayRef<IndexExpr> sizes);

  IndexExpr getSymbol(mlir::Value value, bool nonNegative,
                      double estimate = kUnknownSize);
  /// An index that is computed from tensor elements.
  IndexExpr getDataDependent(mlir::Value value);

  /// Uniques a FloorDiv, Min or Max that could not be simplified.
  IndexExpr getCompound(Atom::Kind kind, const IndexExpr &lhs,
                        const IndexExpr &rhs);

private:
  Atom &create(Atom::Kind kind);

  std::deque<Atom> atoms;
  llvm::DenseMap<mlir::Value, const Atom *> symbols;
  std::unordered_multimap<size_t, const Atom *> compounds;
};

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_INDEXEXPR_H
