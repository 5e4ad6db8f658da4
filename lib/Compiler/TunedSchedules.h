//===- TunedSchedules.h - The file that aten-aot tune writes ----*- C++ -*-===//
//
// It names a kernel by a digest of what that computes, so an entry serves any
// model, target or release that has the same kernel, if its schedule fits. On a
// GPU an entry may also name a product, and choose "library" or "generated".
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_COMPILER_TUNEDSCHEDULES_H
#define ATEN_AOT_LIB_COMPILER_TUNEDSCHEDULES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "llvm/Support/Error.h"

#include <map>

namespace aten_aot {

class TunedSchedules {
public:
  static llvm::Expected<TunedSchedules> read(llvm::StringRef path);

  /// A pass that gives each kernel without a schedule its first entry that
  /// fits. This must outlive it.
  std::unique_ptr<mlir::Pass> createPass();
  void apply(mlir::ModuleOp module);
  /// Marks the products of a GPU's module that has not been lowered yet.
  void chooseLibraries(mlir::ModuleOp module);
  /// As JSON: each kernel's name, digest and schedule, and its neighbours. The
  /// products follow, with a title for a name.
  std::string listNeighbours(mlir::ModuleOp scheduled) const;
  /// A line for each entry that no plan has used, with the reason.
  std::vector<std::string> describeUnused() const;

private:
  struct Entry {
    std::string kernel, schedule, title;
    /// Empty once it has been used.
    std::string problem = "the model has no such kernel for this target";
  };
  struct Product {
    std::string title;
    bool usesLibrary;
  };
  std::vector<Entry> entries;
  /// By their digests.
  std::map<std::string, Product> products;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_TUNEDSCHEDULES_H
