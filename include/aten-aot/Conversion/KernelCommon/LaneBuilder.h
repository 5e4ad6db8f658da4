//===- LaneBuilder.h - Loops, indices and memory, by lanes ------*- C++ -*-===//
//
// A vector loop runs over `width * step + lane`, where `lane` is a loop of the
// index algebra that is never emitted. How an offset depends on it tells a
// broadcast from a plain load, a shuffle or a gather.
//
// A value is a scalar while it is the same in all lanes. f16 and bf16 are held
// as i16, the 8-bit floats as i8, and bool as i1 in registers and i8 in memory.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_KERNELCOMMON_LANEBUILDER_H
#define ATEN_AOT_CONVERSION_KERNELCOMMON_LANEBUILDER_H

#include "aten-aot/Dialect/Kernel/Kernel.h"

namespace aten_aot {

/// The lanes that one piece of code computes at once.
struct Lanes {
  /// Null for scalar code.
  const Atom *lane = nullptr;
  /// Null if all lanes are active. Otherwise at least one must be.
  mlir::Value mask;

  int64_t getWidth() const { return lane ? *lane->lhs.getConstant() : 1; }
  IndexExpr getIndex() const { return lane ? IndexExpr(lane) : 0; }
};

/// An array in memory.
struct Buffer {
  mlir::Value pointer;
  mlir::Type elementType;
  /// Of the first element, in bytes, if more than its type's is known.
  unsigned alignment = 1;
  /// Nothing writes it while the kernel runs.
  bool invariant = false;
  /// Stores may bypass the caches.
  bool streaming = false;
};

class LaneBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Values = llvm::SmallVector<mlir::Value>;

  /// Indices are integers of `indexBits`. An irregular load whose lanes lie
  /// within `maxShuffleSpan` times their number reads all between, and
  /// shuffles.
  LaneBuilder(mlir::Location loc, IndexContext &context, unsigned indexBits,
              int64_t maxShuffleSpan);

  IndexContext &getIndexContext() { return context; }
  mlir::IntegerType getOffsetType() const { return offsetType; }

  //===--- Values ---------------------------------------------------------===//

  /// The type in which an element, or an `index`, is held.
  mlir::Type getRegisterType(mlir::Type type);
  /// `value` in each of `width` lanes, unless it is a vector already.
  mlir::Value spread(mlir::Value value, int64_t width);
  /// Converts between integer widths, keeping the sign and any lanes.
  mlir::Value resize(mlir::Value value, unsigned bits);
  mlir::Value constant(mlir::Type type, int64_t value);
  mlir::Value identity(Combiner combiner, mlir::Type type, int64_t width);
  mlir::Value combine(Combiner combiner, mlir::Value lhs, mlir::Value rhs);
  /// `left * right + sum`, rounded once.
  mlir::Value multiplyAdd(mlir::Value left, mlir::Value right, mlir::Value sum);
  /// Combines halves until `width` lanes are left. One lane is a scalar.
  mlir::Value fold(Combiner combiner, mlir::Value vector, int64_t width);
  mlir::Value anyLane(mlir::Value condition);
  /// The lanes that are active and for which `condition` holds.
  Lanes restrict(const Lanes &lanes, mlir::Value condition);

  //===--- Indices --------------------------------------------------------===//

  Lanes createLanes(int64_t width);
  /// Gives a loop, or a symbol, its value. That of a symbol may be a vector.
  void bind(const Atom *atom, mlir::Value value);
  /// A new variable over [0, size) that holds `value`.
  IndexExpr createVariable(const IndexExpr &size, mlir::Value value);
  /// A scalar, unless `expr` differs between lanes.
  mlir::Value index(const IndexExpr &expr, const Lanes &lanes = {});
  mlir::Value isNegative(const IndexExpr &expr, const Lanes &lanes = {});
  mlir::Value isZero(const IndexExpr &expr, const Lanes &lanes = {});

  //===--- Control flow ---------------------------------------------------===//

  /// Loops over [0, count), carrying values from one iteration to the next.
  Values forEach(const IndexExpr &count, Values carried,
                 llvm::function_ref<Values(const IndexExpr &, Values)> body);
  void forEach(const IndexExpr &count,
               llvm::function_ref<void(const IndexExpr &)> body);
  /// Gives `otherwise` unless the scalar `condition` holds.
  Values when(mlir::Value condition, Values otherwise,
              llvm::function_ref<Values()> body);

  //===--- Memory ---------------------------------------------------------===//

  /// Lets later accesses rely on these, and no others, for their alignment.
  void assumeMultiples(llvm::ArrayRef<Multiple> known) {
    multiples.assign(known);
  }

  /// Inactive lanes read nothing, and hold zero.
  mlir::Value load(const Buffer &buffer, const IndexExpr &offset,
                   const Lanes &lanes);
  void store(mlir::Value value, const Buffer &buffer, const IndexExpr &offset,
             const Lanes &lanes);
  mlir::Value getAddress(const Buffer &buffer, const IndexExpr &offset);
  mlir::Type getMemoryType(mlir::Type elementType);

private:
  bool differsByLane(const IndexExpr &expr, const Lanes &lanes) const;
  /// Writes `expr` as a part that is the same in all lanes plus the rest.
  std::pair<IndexExpr, IndexExpr> splitByLane(const IndexExpr &expr,
                                              const Lanes &lanes) const;
  /// The value of `expr` in each lane, if those are constants.
  std::optional<llvm::SmallVector<int64_t>> getPattern(const IndexExpr &expr,
                                                       const Lanes &lanes);
  /// Builds `expr` in the narrowest of i32 and the offset type that holds it.
  mlir::Value buildLaneIndex(const IndexExpr &expr, const Lanes &lanes);
  mlir::Value compareWithZero(mlir::arith::CmpIPredicate predicate,
                              const IndexExpr &expr, const Lanes &lanes);
  mlir::Value getLaneAddresses(const Buffer &buffer, const IndexExpr &offset,
                               const Lanes &lanes);
  unsigned getAlignment(const Buffer &buffer, const IndexExpr &offset);
  mlir::Value loadAdjacent(const Buffer &buffer, const IndexExpr &offset,
                           int64_t count, mlir::Value mask);
  mlir::Value loadShuffled(const Buffer &buffer, const IndexExpr &base,
                           llvm::ArrayRef<int64_t> pattern, mlir::Value mask);
  mlir::Value loadRaw(const Buffer &buffer, const IndexExpr &offset,
                      const Lanes &lanes);

  IndexContext &context;
  mlir::IntegerType offsetType;
  int64_t maxShuffleSpan;
  llvm::DenseMap<const Atom *, mlir::Value> bindings;
  llvm::SmallVector<Multiple, 2> multiples;
};

/// Whether a register holds the bits of this float, as an integer.
inline bool isNarrowFloat(mlir::Type type) {
  return llvm::isa<mlir::FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

/// How sums of `type` are added.
inline Combiner getAddition(mlir::Type type) {
  return getElementTypeOrSelf(type).isInteger() ? Combiner::addi
                                                : Combiner::addf;
}

/// The number of lanes of a value: 1 for a scalar.
int64_t getWidth(mlir::Value value);
/// `element` in as many lanes as `like` has.
mlir::Type withLanesOf(mlir::Type element, mlir::Value like);

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_KERNELCOMMON_LANEBUILDER_H
