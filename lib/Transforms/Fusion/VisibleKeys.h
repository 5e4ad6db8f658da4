//===- VisibleKeys.h - Which keys an attention's mask leaves ----*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_VISIBLEKEYS_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_VISIBLEKEYS_H

#include "aten-aot/Dialect/Kernel/Attention.h"

namespace aten_aot {

/// Builds the tensors that say which cells of scores can count, and gives a
/// `visible` region that reads them. Null if the score has no mask.
///
/// Eager multiplies hidden keys and values too, so a NaN there reaches the
/// result. With `checksHidden`, such a batch skips nothing.
Attention::RegionFn findVisibleKeys(TensorBuilder &builder,
                                    const Attention &attention,
                                    bool checksHidden);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_VISIBLEKEYS_H
