//===- Sorting.h - Order things by an estimate ------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_SORTING_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_SORTING_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace aten_aot {

/// Puts the largest first, and keeps the order of equals. Each estimate is made
/// once. libstdc++ 12's stable_sort would trip its own deprecation warning.
template <typename T, typename Estimate>
void sortLargestFirst(llvm::SmallVectorImpl<T> &items, Estimate estimate) {
  llvm::SmallVector<std::pair<double, size_t>> keys;
  for (auto [position, item] : llvm::enumerate(items))
    keys.emplace_back(-estimate(item), position);
  llvm::sort(keys);
  llvm::SmallVector<T> original(items.begin(), items.end());
  for (auto [item, key] : llvm::zip_equal(items, keys))
    item = original[key.second];
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_SORTING_H
