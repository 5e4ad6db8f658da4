//===- Dump.cpp - What ATEN_AOT_DUMP keeps of a compile -------------------===//

#include "Dump.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

std::error_code aten_aot::writeFile(const Twine &path, StringRef text) {
  std::error_code code;
  llvm::raw_fd_ostream file(path.str(), code);
  if (code)
    return code;
  file << text;
  file.close();
  code = file.error();
  file.clear_error();
  return code;
}

llvm::ErrorOr<std::string>
aten_aot::createNumberedFolder(const std::string &parent) {
  if (std::error_code code = fs::create_directories(parent))
    return code;
  for (unsigned number = 0;; ++number) {
    std::string folder = parent + "/" + std::to_string(number);
    std::error_code code =
        fs::create_directory(folder, /*IgnoreExisting=*/false);
    if (!code)
      return folder;
    if (code != std::errc::file_exists)
      return code;
  }
}

/// A kernel's own module goes by the name of its first function with a body.
static StringRef getName(Operation *op) {
  if (!op->getParentOp())
    return "module";
  if (auto name = op->getAttrOfType<StringAttr>("sym_name"))
    return name;
  for (Region &region : op->getRegions())
    for (auto function : region.getOps<FunctionOpInterface>())
      if (!function.isExternal())
        return function.getName();
  return "unnamed";
}

/// A user chooses the names of entry points.
static std::string asFileName(StringRef name) {
  std::string text = name.take_front(64).str();
  std::ranges::replace_if(text, std::not_fn(llvm::isAlnum), '_');
  return text;
}

namespace {
class PassDumper : public PassInstrumentation {
public:
  explicit PassDumper(std::string folder) : folder(std::move(folder)) {}

  void runAfterPass(Pass *pass, Operation *op) override {
    // A pass without a name only runs nested ones.
    if (hasFailed || pass->getArgument().empty())
      return;
    std::string path =
        llvm::formatv("{0}/{1,0+5}-{2}-{3}.mlir", folder, count++,
                      asFileName(getName(op)), pass->getArgument());
    if (std::error_code code = write(op, path)) {
      llvm::WithColor::warning()
          << "cannot dump to " << path << ": " << code.message() << "\n";
      hasFailed = true;
    }
  }

private:
  std::error_code write(Operation *op, StringRef path) const {
    if (std::error_code code = fs::create_directory(folder))
      return code;
    std::string text;
    llvm::raw_string_ostream stream(text);
    // Otherwise each function would cost a walk of the whole module.
    op->print(stream, op->getParentOp() ? OpPrintingFlags().useLocalScope()
                                        : OpPrintingFlags());
    stream << "\n";
    return aten_aot::writeFile(path, text);
  }

  std::string folder;
  unsigned count = 0;
  bool hasFailed = false;
};
} // namespace

void aten_aot::dumpAfterEachPass(PassManager &pm, const std::string &folder) {
  pm.getContext()->disableMultithreading();
  pm.addInstrumentation(std::make_unique<PassDumper>(folder));
}
