//===- Module.h - What all instances of a model share -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_MODULE_H
#define ATEN_AOT_LIB_RUNTIME_MODULE_H

#include "Function.h"
#include "Weights.h"

#include <mutex>

namespace aten_aot {

/// A program that is ready to run on a device.
struct Executable {
  Executable(const std::shared_ptr<const Artifact> &artifact,
             std::span<const Signature> signatures, const LoadOptions &options);

  std::unique_ptr<const Device> device;
  std::vector<Function> entryPoints;
  Weights weights;
};

/// An open artifact. Describing and saving it need no device, so its Executable
/// is made only when it is first asked for.
class Module {
public:
  Module(const std::string &path, const LoadOptions &options);

  const std::shared_ptr<const Artifact> &artifact() const { return file; }
  const fb::Program &program() const { return file->program(); }

  std::vector<std::string> entryPointNames() const;
  /// An empty name is the only entry point, or "main".
  const Signature &signature(std::string_view entry) const;

  /// A failure can be mended, say by registering an operator, and tried again.
  const Executable &executable();

private:
  std::shared_ptr<const Artifact> file;
  LoadOptions options;
  std::vector<Signature> signatures;

  std::mutex mutex;
  std::optional<Executable> prepared;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_MODULE_H
