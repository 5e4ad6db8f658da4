//===- Partition.h - Decide which generics share a kernel -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_PARTITION_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_PARTITION_H

#include "KernelGroup.h"

#include <variant>

namespace aten_aot {

/// A future kernel, or an op that is not a generic.
using Step = std::variant<mlir::Operation *, KernelGroup>;

/// All ops of `block`, in an order in which they can run.
std::vector<Step> partition(IndexContext &context, mlir::Block &block);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_PARTITION_H
