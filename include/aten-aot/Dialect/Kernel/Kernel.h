//===- Kernel.h - What a schedule knows about a kernel ----------*- C++ -*-===//
//
// For each point of its parallel loops, a kernel runs in phases. A phase
// computes what is known for the whole row, and then sweeps the reduced loops:
//
//   phase 0                      sweep: max of x
//   phase 1                      sweep: e = exp(x - max), sum of e
//   phase 2   scale = 1 / sum    sweep: y = e * scale
//
// An elementwise kernel has no reduced loops, and so only outer stages.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_KERNEL_H
#define ATEN_AOT_DIALECT_KERNEL_KERNEL_H

#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace aten_aot {

struct Stage {
  enum Kind : uint8_t {
    /// One value for each point of the parallel loops.
    Outer,
    /// One value for each point of all loops.
    Inner,
    /// An outer value, known from the phase after its own.
    Reduction,
  };

  ComputeOp op;
  Kind kind;
  unsigned phase = 0;
  /// The last phase in which another stage reads it.
  unsigned lastUse = 0;
  /// Its number among the kernel's results, if it is one.
  std::optional<unsigned> result;

  mlir::Type getType() const;
};

/// A read of an argument or a write of a result, at the kernel's own loops.
struct MemoryAccess {
  /// The argument, or the result of the stage that is written.
  mlir::Value tensor;
  IndexExpr offset;
  bool isWrite = false;
  bool conditional = false;
};

/// Whether an access is a read whose offset is known before any stage has run.
bool isPlainRead(const MemoryAccess &access);

/// A product of dynamic sizes, and a power of two that divides it.
struct Multiple {
  IndexExpr size;
  int64_t factor;
};

class Kernel {
public:
  explicit Kernel(mlir::func::FuncOp function);

  mlir::func::FuncOp getFunction() const { return function; }
  IndexContext &getContext() { return context; }

  /// The parallel loops come first. No loop has the static size 1.
  IndexRange getLoops() const { return loops; }
  IndexRange getSizes() const { return sizes; }
  unsigned getNumParallel() const { return numParallel; }
  IndexRange getParallelSizes() const {
    return getSizes().take_front(numParallel);
  }
  IndexRange getReducedSizes() const {
    return getSizes().drop_front(numParallel);
  }

  bool reduces() const { return numParallel < loops.size(); }

  llvm::ArrayRef<Stage> getStages() const { return stages; }
  /// The stage that computes `tensor`, or null for an argument.
  const Stage *getStage(mlir::Value tensor) const;
  unsigned getNumPhases() const { return numPhases; }
  /// What the sweep of a phase is for: its reductions and its inner results.
  llvm::SmallVector<const Stage *> getSweep(unsigned phase) const;

  /// A scatter has one stage, whose result is written where its data says.
  bool isScatter() const { return plan::getReplaceOp(stages.front().op); }
  /// Whether a scatter's updates may collide along this loop, so that they must
  /// keep their order.
  bool isOrdered(unsigned loop) const {
    return isScatter() &&
           !accesses.back().offset.dependsOn(loops[loop].getAtom());
  }

  /// Tensor arguments precede scalar ones.
  unsigned getNumInputs() const { return numInputs; }
  llvm::ArrayRef<MemoryAccess> getAccesses() const { return accesses; }
  /// Where an `ins` operand of a stage is read at `point`.
  IndexExpr getOffset(mlir::OpOperand &operand, IndexRange point) const;
  /// Where the result of a stage is written at `point`.
  IndexExpr getResultOffset(const Stage &stage, IndexRange point) const;
  /// The values of a stage's own loops at `point`. Unlike the kernel, a
  /// contraction keeps those of size 1.
  Indices getOwnLoops(const Stage &stage, IndexRange point) const;
  IndexUses getIndexUses(const Stage &stage);
  /// An expression of the kernel's own loops, at `point`.
  IndexExpr getValueAt(const IndexExpr &expr, IndexRange point) const;

  /// The work at one point of all loops, in simple arithmetic ops.
  double estimateCost() const;

  /// Gives a launch of this kernel its numbers of tasks and its work, from the
  /// kernel's sizes.
  void setLaunchSize(plan::LaunchOp launch, const IndexExpr &tasks,
                     const IndexExpr &grain) const;

private:
  void assignPhases();
  void collectAccesses();
  IndexExpr countOperations() const;
  IndexExpr countBytes() const;

  mlir::func::FuncOp function;
  IndexContext context;
  Shape sizes;
  Indices loops;
  unsigned numParallel = 0;
  unsigned numInputs = 0;
  unsigned numPhases = 1;
  llvm::SmallVector<Stage, 4> stages;
  llvm::SmallVector<MemoryAccess, 4> accesses;
};

/// The static sizes of the kernel's loops that a stage runs over, and how many
/// of them are parallel.
std::pair<llvm::SmallVector<int64_t>, unsigned> getKernelLoops(ComputeOp stage);
/// The kernel's loop behind each dimension of a stage's result.
llvm::SmallVector<unsigned> getKernelResultLoops(ComputeOp stage);

/// The kernels that have not been lowered yet.
llvm::SmallVector<mlir::func::FuncOp> getKernels(mlir::ModuleOp module);
/// The launches of each of those.
llvm::MapVector<mlir::func::FuncOp, llvm::SmallVector<plan::LaunchOp>>
collectLaunches(mlir::ModuleOp module);

/// Turns a lowered kernel into a declaration, with what the artifact records.
void markLowered(mlir::func::FuncOp kernel,
                 llvm::ArrayRef<llvm::StringRef> errors);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_KERNEL_H
