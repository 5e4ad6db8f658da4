//===- ProgramWriter.cpp - Collect what an artifact holds -----------------===//

#include "ProgramWriter.h"

#include "Capture.h"
#include "Literals.h"
#include "aten-aot/Artifact/DType.h"
#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Artifact/StoredForms.h"
#include "aten-aot/Artifact/Writer.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "llvm/Support/MathExtras.h"

using namespace aten_aot;
using namespace mlir;

/// A splat is stored in full, so a short line could ask for any amount of
/// memory.
static constexpr uint64_t kMaxSplatElements = 1 << 28;

static uint64_t countElements(RankedTensorType type) {
  uint64_t count = 1;
  for (uint64_t size : type.getShape())
    count = llvm::SaturatingMultiply(count, size);
  return count;
}

static std::vector<std::string> getStrings(Attribute array) {
  std::vector<std::string> strings;
  if (array)
    for (StringRef text : cast<ArrayAttr>(array).getAsValueRange<StringAttr>())
      strings.push_back(text.str());
  return strings;
}

static fb::SavedValue getSavedValue(aten::GlobalOp global) {
  if (global->hasAttr(aten::kPersistentAttr))
    return fb::SavedValue::Current;
  auto version =
      global->getParentOp()->getAttrOfType<IntegerAttr>(aten::kVersionAttr);
  return global.getIsMutable() && version && version.getInt() > 1
             ? fb::SavedValue::Compiled
             : fb::SavedValue::Unknown;
}

/// A module of version 1, or one that was typed by hand, has no digest.
static bool belongTogether(ModuleOp module, const SafetensorsFile &weights) {
  auto expected = module->getAttrOfType<StringAttr>(aten::kWeightsDigestAttr);
  auto found = weights.metadata().find("digest");
  return !expected || (found != weights.metadata().end() &&
                       expected.strref() == found->second);
}

uint32_t ProgramWriter::addBlob(std::string bytes) {
  blobs.push_back(
      std::as_bytes(std::span(ownedBlobs.emplace_back(std::move(bytes)))));
  return blobs.size() - 1;
}

std::vector<fb::ProgramT *> ProgramWriter::getPrograms() {
  std::vector<fb::ProgramT *> programs = {&root};
  for (std::unique_ptr<fb::ProgramT> &other : root.alternatives)
    programs.push_back(other.get());
  return programs;
}

LogicalResult ProgramWriter::addWeight(aten::GlobalOp global, StringRef path) {
  auto type = cast<RankedTensorType>(global.getType());
  storedNumbers[global.getSymName()] = storedSlots.size();
  fb::SlotT &slot = storedSlots.emplace_back();
  slot.optional = global->hasAttr(aten::kOptionalAttr);
  slot.saved = getSavedValue(global);
  slot.kind =
      global.getIsMutable() ? fb::SlotKind::State : fb::SlotKind::Weight;
  slot.names = getStrings(global.getNamesAttr());
  slot.dtype = getDType(type.getElementType());
  slot.sizes = type.getShape().vec();
  if (Attribute value = global.getValueAttr()) {
    auto elements = dyn_cast<DenseElementsAttr>(value);
    if (!elements)
      return emitError(global.getLoc(), "expected a dense<...> value");
    if (elements.isSplat() && countElements(type) > kMaxSplatElements)
      return emitError(global.getLoc(), "expected an inline value of at most ")
             << kMaxSplatElements << " elements, got " << type;
    slot.blob = addBlob(getElementData(elements));
    return success();
  }

  if (path.empty())
    return emitError(global.getLoc(), "this weight has no value, and the "
                                      "module names no aten.weights file");
  try {
    if (!weights)
      weights.emplace(path.str());
  } catch (const Error &error) {
    return emitError(global.getLoc(), "cannot read the weights: ")
           << StringRef(error.what());
  }
  if (!belongTogether(global->getParentOfType<ModuleOp>(), *weights))
    return emitError(global.getLoc())
           << path << " does not hold the weights that were exported with "
           << "this module. Export the model again. To use other weights, "
           << "swap them in after the compile";
  const StoredTensor *stored = weights->find(slot.names.front());
  if (!stored)
    return emitError(global.getLoc())
           << path << " has no tensor '" << slot.names.front() << "'";
  if (stored->dtype != slot.dtype || stored->sizes != slot.sizes)
    return emitError(global.getLoc())
           << "expected '" << slot.names.front() << "' in " << path << " to be "
           << StringRef(dtypeName(slot.dtype)) << "[" << slot.sizes << "], got "
           << StringRef(dtypeName(stored->dtype)) << "[" << stored->sizes
           << "]";
  slot.blob = blobs.size();
  blobs.push_back(stored->bytes);
  return success();
}

LogicalResult ProgramWriter::applyRange(aten::GlobalOp global,
                                        fb::SlotT &slot) {
  auto range = global->getAttrOfType<DenseI64ArrayAttr>(aten::kRangeAttr);
  if (!range)
    return success();
  slot.range = std::make_unique<fb::RangeT>();
  slot.range->least = range[0];
  slot.range->most = range[1];
  try {
    if (std::optional<std::string> packed =
            packIntegers(blobs[slot.blob], slot.dtype, {range[0], range[1]},
                         ("@" + global.getSymName()).str())) {
      blobs.pop_back();
      slot.blob = addBlob(std::move(*packed));
    }
  } catch (const Error &error) {
    return emitError(global.getLoc(), StringRef(error.what()));
  }
  return success();
}

LogicalResult ProgramWriter::addWeights(ModuleOp module, StringRef path) {
  for (auto global : module.getOps<aten::GlobalOp>())
    if (failed(addWeight(global, path)) ||
        failed(applyRange(global, storedSlots.back())))
      return failure();
  return success();
}

void ProgramWriter::dropUnusedWeights() {
  for (auto [number, slot] : llvm::enumerate(storedSlots)) {
    // A swap still checks a weight whose one value is built in.
    if (slot.kind != fb::SlotKind::Weight || loaded.contains(number) ||
        blobs[slot.blob].empty())
      continue;
    blobs[slot.blob] = {};
    for (fb::ProgramT *program : getPrograms()) {
      program->slots[number]->dropped = true;
      program->slots[number]->range.reset();
    }
  }
}

LogicalResult ProgramWriter::addPlan(ModuleOp module, StringRef target,
                                     fb::Device device) {
  if (!root.entry_points.empty())
    root.alternatives.push_back(std::make_unique<fb::ProgramT>());
  fb::ProgramT &program = *getPrograms().back();
  SymbolNumbers numbers = storedNumbers;
  for (const fb::SlotT &slot : storedSlots)
    program.slots.push_back(std::make_unique<fb::SlotT>(slot));
  program.compiler_version = ATEN_AOT_VERSION;
  program.target = target;
  program.device = device;
  for (auto derived : module.getOps<plan::SlotOp>()) {
    numbers[derived.getSymName()] = program.slots.size();
    fb::SlotT &slot =
        *program.slots.emplace_back(std::make_unique<fb::SlotT>());
    auto type = cast<RankedTensorType>(derived.getType());
    slot.kind = fb::SlotKind::Derived;
    slot.dtype = getDType(type.getElementType());
    slot.sizes = type.getShape().vec();
  }
  module.walk(
      [&](aten::LoadOp load) { loaded.insert(numbers.at(load.getGlobal())); });
  for (auto function : module.getOps<func::FuncOp>()) {
    auto schedule = function->getAttrOfType<StringAttr>(plan::kScheduleAttr);
    if (!schedule)
      continue;
    numbers[function.getSymName()] = program.kernels.size();
    fb::KernelT &kernel =
        *program.kernels.emplace_back(std::make_unique<fb::KernelT>());
    kernel.name = function.getSymName();
    kernel.schedule = schedule.str();
    kernel.errors = getStrings(function->getAttr(plan::kErrorsAttr));
    std::vector<std::string> indexErrors =
        getStrings(function->getAttr(plan::kIndexErrorsAttr));
    for (const std::string &message : kernel.errors)
      kernel.error_kinds.push_back(llvm::is_contained(indexErrors, message)
                                       ? fb::ErrorKind::Index
                                       : fb::ErrorKind::Runtime);
    if (auto threads = function->getAttrOfType<IntegerAttr>(plan::kThreadsAttr))
      kernel.threads = threads.getInt();
    if (auto bytes =
            function->getAttrOfType<IntegerAttr>(plan::kSharedBytesAttr))
      kernel.shared_bytes = bytes.getInt();
    if (auto parts = function->getAttrOfType<IntegerAttr>(plan::kPartsAttr))
      kernel.parts = parts.getInt();
    kernel.feeds_next = function->hasAttr(plan::kFeedsNextAttr);
    if (auto steps =
            function->getAttrOfType<DenseI64ArrayAttr>(plan::kStepsAttr))
      for (ArrayRef<int64_t> rest = steps; !rest.empty();
           rest = rest.drop_front(4))
        kernel.steps.emplace_back(rest[0], rest[1], rest[2], rest[3]);
  }

  SymbolTable symbols(module);
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPrivate() && !function->hasAttr(plan::kInitAttr))
      continue;
    auto serialized = serializeFunction(function, {numbers, symbols, device});
    if (failed(serialized))
      return failure();
    if (function->hasAttr(plan::kInitAttr))
      program.init = std::move(*serialized);
    else
      program.entry_points.push_back(std::move(*serialized));
  }
  if (device == fb::Device::CUDA)
    for (std::unique_ptr<fb::FunctionT> &entry : program.entry_points)
      markCapturable(*entry);
  if (program.entry_points.empty())
    return emitError(module.getLoc(), "expected a public function to compile");
  return success();
}

void ProgramWriter::addCode(GeneratedCode code) {
  code.description.blob = addBlob(std::move(code.bytes));
  getPrograms().back()->code.push_back(
      std::make_unique<fb::CodeT>(std::move(code.description)));
}

void ProgramWriter::addRemarks(const Remarks &remarks) {
  for (const auto &[text, nodes] : remarks) {
    fb::RemarkT &remark = *getPrograms().back()->remarks.emplace_back(
        std::make_unique<fb::RemarkT>());
    std::tie(remark.fast_path, remark.reason) = text;
    remark.origins.assign(nodes.begin(), nodes.end());
  }
}

void ProgramWriter::addGraphs(const llvm::StringMap<std::string> &graphs) {
  for (fb::ProgramT *program : getPrograms())
    for (std::unique_ptr<fb::FunctionT> &function : program->entry_points)
      function->graph = graphs.lookup(function->name);
}

void ProgramWriter::recordForcedOperators(
    const std::vector<std::string> &names) {
  for (fb::ProgramT *program : getPrograms())
    program->force_fallback = names;
}

void ProgramWriter::attach(const std::string &path) {
  MappedFile file(path);
  const auto *first = reinterpret_cast<const uint8_t *>(file.bytes().data());
  root.attachment.assign(first, first + file.bytes().size());
}

void ProgramWriter::write(const std::string &path) {
  dropUnusedWeights();
  omitZeros(root, blobs);
  writeArtifact(path, root, blobs);
}
