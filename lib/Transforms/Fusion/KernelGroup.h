//===- KernelGroup.h - Stages that run over the same loops ------*- C++ -*-===//
//
// A group is a set of loops, some of them reduced, and for each member the
// values of its own loops in terms of them. Softmax of a reshaped tensor:
//
//   loops   a, b, r (reduced)
//   max     rows (8 * a + b), terms r       gives one value for each (a, b)
//   exp     (a, b, r)                       gives one for each (a, b, r)
//
// Every member spans either all loops or just the parallel ones, and reads
// other members only at the point where it is itself.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_KERNELGROUP_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_KERNELGROUP_H

#include "aten-aot/Dialect/Kernel/Generic.h"

namespace aten_aot {

class KernelGroup {
public:
  using Loops = llvm::SmallVector<const Atom *>;

  struct Access {
    mlir::Value tensor;
    IndexExpr offset;
  };

  struct Member {
    ComputeOp op;
    /// The values of the op's own loops.
    Indices loops;
    Access write;
    llvm::SmallVector<Access> reads;
    Indices otherIndices;
  };

  KernelGroup(IndexContext &context, ComputeOp op);

  /// Joins two groups so that both touch the same element of `tensor` at each
  /// point. With no tensor, their loops are paired in order.
  static std::optional<KernelGroup> merge(KernelGroup first, KernelGroup second,
                                          mlir::Value tensor);

  /// Orders the loops by stride, parallel ones first, and merges neighbours
  /// that no access tells apart.
  void arrangeLoops();

  llvm::ArrayRef<const Atom *> getLoops() const { return loops; }
  /// In program order.
  llvm::ArrayRef<Member> getMembers() const { return members; }
  bool isReduced(const Atom *loop) const {
    return llvm::is_contained(reduced, loop);
  }
  /// The updates of a scatter are always alone in their group.
  bool isScatter() const;
  /// The contraction or attention, whose loops are then the group's in their
  /// own order.
  const Member *getContraction() const;
  bool spansReducedLoops(const Member &member) const;
  const Member *getWriter(mlir::Value tensor) const;
  /// Whether the member's result is used outside the group.
  bool isStored(const Member &member) const;
  double estimateIterations() const;

private:
  void forEachIndex(llvm::function_ref<void(IndexExpr &)> visit);
  void substitute(const Substitution &replacements);
  /// Replaces `loop` by an outer and an inner loop, and returns them.
  std::pair<const Atom *, const Atom *> split(const Atom *loop,
                                              const IndexExpr &innerSize);
  void splitAtDivisions();
  bool mergeLoops(const Atom *outer, const Atom *inner);
  /// Replaces loops of `other` by those of this group, innermost first.
  bool pairLoops(KernelGroup &other, Loops mine, Loops theirs);
  /// The same, so that both groups touch the same element of `tensor`.
  bool pairLoopsOver(KernelGroup &other, mlir::Value tensor);
  /// Where the group writes `tensor`, or else first reads it, or else 0.
  IndexExpr getOffsetIn(mlir::Value tensor) const;
  /// The access to memory that covers the most, among those that `filter`
  /// takes.
  IndexExpr
  getLargestAccess(llvm::function_ref<bool(const IndexExpr &)> filter) const;
  const Atom *getFastestLoop() const;
  bool isStreamed() const;
  bool readsMembersInPlace() const;
  /// Takes in an elementwise group that reads all of `tensor`, once.
  bool addEpilogue(KernelGroup other, mlir::Value tensor);
  void addMembers(const KernelGroup &other);

  IndexContext *context;
  /// Of all members, for one element.
  double cost;
  Loops loops;
  Loops reduced;
  llvm::SmallVector<Member, 1> members;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_KERNELGROUP_H
