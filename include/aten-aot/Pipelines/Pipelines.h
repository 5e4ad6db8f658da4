//===- Pipelines.h - The order of all passes --------------------*- C++ -*-===//

#ifndef ATEN_AOT_PIPELINES_PIPELINES_H
#define ATEN_AOT_PIPELINES_PIPELINES_H

#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {

struct FusionOptions {
  /// What the module's target must be. One without a target gets a default.
  Device device = Device::Any;
  Libraries libraries = Libraries::Auto;
  bool allowFallback = true;
  /// Operators, as "aten.gelu" or "aten.gelu.default".
  std::vector<std::string> forceFallback;
  /// Allows rewrites that change how results round.
  bool inexactRewrites = true;
};

/// From an imported model to kernels and a plan: `--fuse-elementwise`.
void buildFusionPipeline(mlir::OpPassManager &pm, const FusionOptions &options);

/// How far `buildKernelPipeline` goes.
enum class KernelPhase : uint8_t { Schedules, Tiles, Code };

/// From kernels, which may have come some of the way already, to vector code or
/// the gpu dialect.
void buildKernelPipeline(mlir::OpPassManager &pm, Device device,
                         KernelPhase last = KernelPhase::Code);

/// From there to the LLVM dialect. A CPU's vectors may be narrower than those
/// that its kernels are tiled for.
void buildCPULoweringPipeline(mlir::OpPassManager &pm, unsigned vectorBits);
void buildGPULoweringPipeline(mlir::OpPassManager &pm);

/// The phase of a compile that begins with this pass, or an empty name.
llvm::StringRef getPhaseBegunBy(const mlir::Pass &pass);
/// Whether a failure of this pass is a mistake in its input, which it names.
bool checksInput(llvm::StringRef passArgument);

/// Registers all passes of the pipelines, and the pipelines themselves.
void registerPasses();

} // namespace aten_aot

#endif // ATEN_AOT_PIPELINES_PIPELINES_H
