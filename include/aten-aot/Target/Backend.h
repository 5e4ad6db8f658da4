//===- Backend.h - From kernels to machine code -----------------*- C++ -*-===//

#ifndef ATEN_AOT_TARGET_BACKEND_H
#define ATEN_AOT_TARGET_BACKEND_H

#include "aten-aot/Artifact/Program_generated.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace aten_aot {

/// What `--emit` asks for.
enum class Emit : uint8_t {
  Artifact,
  Linalg,
  Schedules,
  Tiles,
  GPU,
  LLVM,
  Assembly,
  PTX,
  Cubin
};

/// All kernels, for one kind of processor. The driver sets `description.blob`.
struct GeneratedCode {
  fb::CodeT description;
  std::string bytes;
};

class Backend;
using Backends = std::vector<std::unique_ptr<Backend>>;

class Backend {
public:
  virtual ~Backend() = default;

  virtual fb::Device getDevice() const = 0;
  /// What kernels are tiled for.
  virtual Target getTarget(mlir::MLIRContext *context) const = 0;
  /// A back end for each set of instructions among its processors, with the
  /// best first, or none if they all have the same. This one can generate code
  /// from a plan that was made for the last.
  virtual Backends split() const { return {}; }
  /// Whether this target has the given form, of those from `GPU` on.
  virtual bool canEmit(Emit form) const = 0;

  /// Lowers vector code, or the gpu dialect, to the LLVM dialect.
  virtual void addLoweringPasses(mlir::OpPassManager &pm) const = 0;

  /// Compiles lowered kernels. For a form other than the artifact, the bytes of
  /// all results together are the output. Failures are diagnostics on `module`.
  virtual mlir::FailureOr<std::vector<GeneratedCode>>
  generate(mlir::ModuleOp module, Emit form) const = 0;
};

/// `variants` is what follows the colon in `--target`, and may be empty. An
/// error names the variant that is unknown, and lists the known ones.
///
/// Each CPU level has a plan, and so a back end, of its own. The best is first.
llvm::Expected<Backends>
createCPUBackends(llvm::ArrayRef<llvm::StringRef> variants);
llvm::Expected<std::unique_ptr<Backend>>
createCUDABackend(llvm::ArrayRef<llvm::StringRef> variants);

} // namespace aten_aot

#endif // ATEN_AOT_TARGET_BACKEND_H
