//===- OnlineSoftmax.h - A maximum and a sum in one sweep -------*- C++ -*-===//
//
// The sum of exp(x - max x) need not wait for the maximum. A thread sums
// relative to the largest term that it has seen, and rescales the sum when that
// grows. A row that does not fit in registers is then read twice, not three
// times.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_ONLINESOFTMAX_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_ONLINESOFTMAX_H

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"

namespace aten_aot::cuda {

/// The maximum that `phase` computes, if all that the next phase's sweep does
/// is to sum the exponentials of the same terms, less that maximum.
const Stage *findSoftmaxMaximum(const Kernel &kernel, unsigned phase);

/// The largest of some terms, and the sum of exp(term - maximum) over them.
struct ExpSum {
  mlir::Value maximum, sum;

  /// The sum relative to a maximum that is no smaller.
  mlir::Value rescale(LaneBuilder &builder, mlir::Value larger) const;
  /// The sum with more `terms`, where `larger` is the maximum of all.
  mlir::Value add(LaneBuilder &builder, mlir::Value terms,
                  mlir::Value larger) const;
  mlir::Value add(LaneBuilder &builder, const ExpSum &other,
                  mlir::Value larger) const;
};

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_ONLINESOFTMAX_H
