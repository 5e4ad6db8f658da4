//===- AMX.h - AMX's tile registers -----------------------------*- C++ -*-===//
//
// Four tile registers hold 32x32 sums, and two hold each factor, so there is
// one load for each product. The registers are named here and configured once a
// call. LLVM's own allocation spills them around calls, and in LLVM 22 leaves
// some that it uses out of the configuration.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_AMX_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_AMX_H

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"

namespace aten_aot::cpu::amx {

/// Every register is configured for this many rows, of this many bytes.
inline constexpr int64_t kSide = 16, kRowBytes = 64;
/// The first register of the sums, and of each factor.
enum : uint8_t { kSums = 0, kLhs = 4, kRhs = 6, kRegisters = 8 };

/// Calls the intrinsic `llvm.x86.<name>`.
void call(LaneBuilder &builder, const llvm::Twine &name,
          llvm::ArrayRef<int64_t> registers, mlir::ValueRange operands = {});

/// The address of a register's first row, and the bytes to the next.
llvm::SmallVector<mlir::Value> locate(LaneBuilder &builder,
                                      const Buffer &buffer,
                                      const IndexExpr &offset,
                                      const IndexExpr &pitch);

/// Configures the registers before `body`, in `scratch` of kRowBytes, and
/// releases them after it.
void withTiles(LaneBuilder &builder, const Buffer &scratch,
               llvm::function_ref<void()> body);

} // namespace aten_aot::cpu::amx

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_AMX_H
