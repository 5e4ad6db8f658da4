//===- Architectures.h - The GPUs that we compile for -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TARGET_CUDA_ARCHITECTURES_H
#define ATEN_AOT_LIB_TARGET_CUDA_ARCHITECTURES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <string>

namespace aten_aot::cuda {

struct Architecture {
  /// 90 for sm_90.
  unsigned number;
  /// The version of PTX to write for it: 81 for 8.1.
  unsigned ptxVersion;
  /// Whether a bare `cuda` includes it. A cubin also runs on the later members
  /// of its generation.
  bool isDefault;

  std::string getName() const { return "sm_" + std::to_string(number); }
  /// The one thing in which our PTX differs between architectures.
  bool convertsBF16() const { return number >= 80; }
};

/// The architectures with the given names, oldest first and each once. No names
/// give one for each generation.
llvm::Expected<llvm::SmallVector<Architecture>>
parseArchitectures(llvm::ArrayRef<llvm::StringRef> names);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_TARGET_CUDA_ARCHITECTURES_H
