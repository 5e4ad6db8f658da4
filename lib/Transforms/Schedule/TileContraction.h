//===- TileContraction.h - The loops around tile products -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_TILECONTRACTION_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_TILECONTRACTION_H

#include "TileBuilder.h"
#include "aten-aot/Dialect/Kernel/ContractionKernel.h"

namespace aten_aot {

/// Builds the grid for a schedule that has been verified.
void tileContraction(TileBuilder &builder, const ContractionKernel &product,
                     kernel::TiledAttr schedule);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_TILECONTRACTION_H
