//===- StageEmitter.h - Emit the body of a kernel's stage -------*- C++ -*-===//
//
// A schedule decides the loops, and where values wait between phases. This
// turns a stage's scalar body into code for some lanes at one point of those
// loops.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_KERNELCOMMON_STAGEEMITTER_H
#define ATEN_AOT_CONVERSION_KERNELCOMMON_STAGEEMITTER_H

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "mlir/IR/IRMapping.h"

namespace aten_aot {

/// Values for a kernel's loops, of which one may include the lane.
struct Point {
  Indices loops;
  Lanes lanes;
};

/// The values of stages at one point, or for one row.
using StageValues = llvm::SmallDenseMap<const Stage *, mlir::Value, 8>;

class StageEmitter {
public:
  StageEmitter(Kernel &kernel, LaneBuilder &builder)
      : kernel(kernel), builder(builder) {}
  virtual ~StageEmitter() = default;

  /// Takes the generated function's view of the kernel's tensor arguments, its
  /// results and its scalar arguments. Call it first, in the entry block.
  void bindArguments(llvm::ArrayRef<Buffer> inputs,
                     llvm::ArrayRef<Buffer> results, mlir::ValueRange scalars);

  /// The stage's element at `point`, or for a reduction its term. Other stages
  /// are taken from `known`, or else computed and added to it.
  mlir::Value emit(const Stage &stage, const Point &point, StageValues &known);
  /// The same for any value in the body of a generic.
  mlir::Value emitValue(const Stage &stage, mlir::Value value,
                        const Point &point, StageValues &known);
  /// Adds the term of a reduction at `point` to `accumulator`, in active lanes.
  mlir::Value accumulate(const Stage &stage, mlir::Value accumulator,
                         const Point &point, StageValues &known);

  /// One factor of a contraction at `point`, in the type of the products. It is
  /// zero where its term is left out.
  mlir::Value emitFactor(const Stage &contraction, mlir::Region &factor,
                         const Point &point);
  /// The same, in the factor's own type.
  mlir::Value emitNarrowFactor(const Stage &contraction, mlir::Region &factor,
                               const Point &point);
  /// One region of an attention. `sum` is for those that take one.
  mlir::Value emitAttentionRegion(const Stage &attention, mlir::Region &region,
                                  const Point &point,
                                  mlir::Value sum = nullptr) {
    return emitRegion(attention, region, point, sum).value;
  }

  /// Whether the contraction's mask, if it has one, keeps the row at `loops`.
  mlir::Value keepsRow(const Stage &contraction, IndexRange loops);
  /// Computes and stores the kernel's results at a point of its parallel loops,
  /// given the sum of the products of `emitFactor` there.
  void emitEpilogue(const Stage &contraction, mlir::Value sum,
                    const Point &point);

  void storeResult(const Stage &stage, mlir::Value value, const Point &point);
  mlir::Value loadResult(const Stage &stage, const Point &point);

  /// Limits the updates of a scatter to those for which `filter` gives true. It
  /// gets the part of each one's offset that depends on data.
  void filterUpdates(std::function<mlir::Value(mlir::Value)> filter) {
    updateFilter = std::move(filter);
  }

  const Buffer &getInput(mlir::Value argument) const {
    return inputs[mlir::cast<mlir::BlockArgument>(argument).getArgNumber()];
  }
  const Buffer &getResult(const Stage &stage) const {
    return results[*stage.result];
  }
  /// The message of each check, by the number given to reportFailure.
  llvm::ArrayRef<llvm::StringRef> getErrors() const {
    return errors.getArrayRef();
  }

  /// Conversions between an f32 and the integer that holds a narrower float.
  mlir::Value widen(mlir::Value bits, mlir::Type half);
  virtual mlir::Value narrow(mlir::Value value, mlir::Type half);
  /// Converts a number of type `from`, as a register holds it, to a type that
  /// holds its value.
  mlir::Value widenTo(mlir::Value value, mlir::Type from, mlir::Type to);

protected:
  /// Emits what happens when a check fails. Code goes on after it.
  virtual void reportFailure(unsigned error) = 0;
  /// Reads an argument. A schedule may have staged it somewhere closer.
  virtual mlir::Value readInput(mlir::Value argument, const IndexExpr &offset,
                                const Lanes &lanes) {
    return builder.load(getInput(argument), offset, lanes);
  }
  /// The value of an inner stage that an earlier phase kept, or null.
  virtual mlir::Value recall(const Stage &stage, const Point &point) {
    return {};
  }

  Kernel &kernel;
  LaneBuilder &builder;

private:
  class BodyEmitter;

  mlir::Value getChecksPassed();
  /// The value of a contraction's region, and whether its term is present.
  FactorValue emitRegion(const Stage &contraction, mlir::Region &region,
                         const Point &point, mlir::Value sum = nullptr);
  mlir::Value emitTerm(const Stage &contraction, const Point &point);
  /// Adds the terms of the loops that `point` lacks, one at a time.
  mlir::Value addTerms(const Stage &contraction, const Point &point,
                       mlir::Value sum);

  llvm::SmallVector<Buffer> inputs, results;
  std::function<mlir::Value(mlir::Value)> updateFilter;
  /// The place of the scatter's update that was emitted last.
  IndexExpr updateOffset;
  mlir::Value isUpdateValid;
  /// An update may land in state, so one computed after a failed check is left
  /// out.
  mlir::Value checksPassed;
  /// The sum in the epilogue that is being emitted, if its factors are bf16.
  mlir::Value sumOfBF16;
  mlir::IRMapping scalars;
  llvm::SetVector<llvm::StringRef> errors;
};

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_KERNELCOMMON_STAGEEMITTER_H
