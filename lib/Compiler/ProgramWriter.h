//===- ProgramWriter.h - Collect what an artifact holds ---------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_PROGRAMWRITER_H
#define ATEN_AOT_LIB_COMPILER_PROGRAMWRITER_H

#include "RemarkCollector.h"
#include "Serialize.h"
#include "aten-aot/Artifact/Safetensors.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Target/Backend.h"

#include <deque>

namespace aten_aot {

/// Collects what an artifact holds, and owns or maps its blobs.
class ProgramWriter {
public:
  /// Finds each weight, so that a missing one is reported before any work.
  /// `path` is the weights file, or empty if the module names none.
  mlir::LogicalResult addWeights(mlir::ModuleOp module, llvm::StringRef path);
  /// Takes a module whose kernels are scheduled. Each after the first is an
  /// alternative, and gets the code that is added next.
  mlir::LogicalResult addPlan(mlir::ModuleOp module, llvm::StringRef target,
                              fb::Device device);
  void addCode(GeneratedCode code);
  /// To the last plan.
  void addRemarks(const Remarks &remarks);
  /// For reports, by entry point.
  void addGraphs(const llvm::StringMap<std::string> &graphs);
  void recordForcedOperators(const std::vector<std::string> &names);
  /// These throw aten_aot::Error.
  void attach(const std::string &path);
  void write(const std::string &path);

private:
  uint32_t addBlob(std::string bytes);
  mlir::LogicalResult addWeight(aten::GlobalOp global, llvm::StringRef path);
  /// Checks the slot's blob against the global's range, and packs it.
  mlir::LogicalResult applyRange(aten::GlobalOp global, fb::SlotT &slot);
  void dropUnusedWeights();

  std::vector<fb::ProgramT *> getPrograms();

  fb::ProgramT root;
  std::vector<fb::SlotT> storedSlots;
  SymbolNumbers storedNumbers;
  /// The stored slots that some plan loads.
  llvm::DenseSet<uint32_t> loaded;
  std::optional<SafetensorsFile> weights;
  std::deque<std::string> ownedBlobs;
  std::vector<std::span<const std::byte>> blobs;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_PROGRAMWRITER_H
