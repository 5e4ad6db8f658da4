//===- WeightSet.cpp - Matching new weights to the model's ----------------===//

#include "Runtime/Weights/WeightSet.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Support/Values.h"
#include "Runtime/Weights/StateDicts.h"
#include "aten-aot/Artifact/Checkpoint.h"
#include "aten-aot/Artifact/StoredForms.h"

#include <ATen/ops/empty.h>

#include <algorithm>

namespace aten_aot {
namespace {

/// The wrong file may have thousands of faults.
constexpr size_t maxListed = 10;

std::string andMore(size_t count) {
  return count > maxListed ? concat(" and ", count - maxListed, " more") : "";
}

std::string listNames(std::span<const std::string> names) {
  return quotedList(names.first(std::min(names.size(), maxListed))) +
         andMore(names.size());
}

SlotNumbers numberSlots(const fb::Program &program) {
  SlotNumbers numbers;
  for (uint32_t slot = 0; slot < program.slots()->size(); ++slot)
    if (program.slots()->Get(slot)->kind() != fb::SlotKind::Derived)
      for (const auto *name : itemsOf(program.slots()->Get(slot)->names()))
        numbers.emplace(name->str(), slot);
  return numbers;
}

/// Whether init or an entry point loads each slot, or has its value built in.
std::vector<bool> findUsedSlots(const fb::Program &program) {
  std::vector<bool> used;
  for (const fb::Slot *slot : *program.slots())
    used.push_back(slot->range() != nullptr);
  auto visit = [&](const fb::Instruction &instruction) {
    if (const fb::LoadSlot *load = instruction.operation_as_LoadSlot())
      used[load->slot()] = true;
  };
  for (const fb::Function *entry : *program.entry_points())
    walk(*entry->body(), visit);
  if (program.init())
    walk(*program.init()->body(), visit);
  return used;
}

/// What goes before a name in the model, and what before that name in the set.
/// At least one is empty.
struct Prefixes {
  std::string model, set;

  std::string nameInSet(const std::string &name) const {
    return set + name.substr(model.size());
  }
};

Prefixes placePrefix(const std::string &prefix, const NamedTensors &given,
                     const SlotNumbers &numbers) {
  bool fitsSet = false;
  for (const auto &[name, tensor] : given) {
    if (isKnownName(prefix + name, tensor, numbers))
      return {prefix, ""};
    fitsSet |= name.starts_with(prefix) &&
               isKnownName(name.substr(prefix.size()), tensor, numbers);
  }
  // An empty set must not escape its missing weights through a wrong prefix.
  return fitsSet || given.empty() ? Prefixes{"", prefix} : Prefixes{prefix, ""};
}

class Matcher {
public:
  Matcher(const NamedTensors &given, const std::string &prefix,
          const SlotValues &current)
      : program(current.artifact().program()), numbers(numberSlots(program)),
        prefixes(placePrefix(prefix, given, numbers)) {
    for (const auto &[name, tensor] : given)
      if (name.starts_with(prefixes.set))
        tensors[prefixes.model + name.substr(prefixes.set.size())] = tensor;
    convertToStoredForms(tensors, numbers, current);
  }

  WeightSet match(bool strict) {
    for (const auto &[name, tensor] : tensors)
      take(name, tensor);
    findMissing();
    // Most likely the prefix is wrong, which no caller means to pass over.
    bool matchesNothing = !unmatched.unknown.empty() && taken.empty();
    if (strict || matchesNothing)
      blameUnmatched();
    if (!faults.empty())
      refuse();

    WeightSet set{{}, unmatched};
    for (const auto &[slot, name] : taken)
      if (!program.slots()->Get(slot)->dropped())
        set.tensors[slot] = copyAsStored(slot, name);
    return set;
  }

private:
  at::Tensor copyAsStored(uint32_t number, const std::string &name) const {
    const at::Tensor &tensor = tensors.at(name);
    at::Tensor copy = at::empty(tensor.sizes(), dtypeOf(number)).copy_(tensor);
    const fb::Slot &slot = *program.slots()->Get(number);
    if (!slot.range())
      return copy;
    std::optional<std::string> packed = packIntegers(
        {static_cast<const std::byte *>(copy.const_data_ptr()), copy.nbytes()},
        slot.dtype(), rangeOf(slot),
        concat("cannot load the weights: weight '", prefixes.nameInSet(name),
               "'"));
    if (!packed)
      return copy;
    at::Tensor bytes = at::empty({std::ssize(*packed)}, c10::kByte);
    std::ranges::copy(*packed, bytes.mutable_data_ptr<uint8_t>());
    return bytes;
  }

  c10::ScalarType dtypeOf(uint32_t slot) const {
    return toScalarType(program.slots()->Get(slot)->dtype());
  }

  bool haveSameValues(const at::Tensor &a, const at::Tensor &b,
                      uint32_t slot) const {
    return a.dtype() == b.dtype()
               ? haveSameBits(a, b)
               : haveSameBits(a.to(dtypeOf(slot)), b.to(dtypeOf(slot)));
  }

  void take(const std::string &name, const at::Tensor &tensor) {
    std::string nameInSet = prefixes.nameInSet(name);
    auto number = numbers.find(name);
    if (number == numbers.end())
      return unmatched.unknown.push_back(nameInSet);
    uint32_t slot = number->second;
    mentioned[slot] = true;
    try {
      expectContent(tensor, *program.slots()->Get(slot),
                    concat("weight '", nameInSet, "'"), /*mayWiden=*/true);
    } catch (const Error &error) {
      return faults.push_back(error);
    }
    const std::string &first = taken.try_emplace(slot, name).first->second;
    if (!haveSameValues(tensors.at(first), tensor, slot))
      faults.emplace_back(concat("'", prefixes.nameInSet(first), "' and '",
                                 nameInSet,
                                 "' are tied, but have different values"),
                          Error::Kind::Value);
  }

  /// A tied weight is listed once. One that nothing uses is not missed.
  void findMissing() {
    std::vector<bool> used = findUsedSlots(program);
    for (const auto &[name, slot] : numbers) {
      if (mentioned[slot] || !used[slot] || !name.starts_with(prefixes.model) ||
          program.slots()->Get(slot)->optional())
        continue;
      unmatched.missing.push_back(name);
      mentioned[slot] = true;
    }
  }

  void blameUnmatched() {
    auto blame = [&](const char *fault, std::span<const std::string> names) {
      if (!names.empty())
        faults.emplace(faults.begin(), fault + listNames(names),
                       Error::Kind::Value);
    };
    blame("unknown ", unmatched.unknown);
    blame("missing ", unmatched.missing);
  }

  [[noreturn]] void refuse() const {
    std::string message = "cannot load the weights";
    if (std::string prefix = prefixes.model + prefixes.set; !prefix.empty())
      message += concat(" with the prefix '", prefix, "'");
    for (size_t i = 0; i < std::min(faults.size(), maxListed); ++i)
      message += concat(i == 0 ? ": " : "; ", faults[i].what());
    throw Error(message + andMore(faults.size()), faults.front().kind());
  }

  const fb::Program &program;
  SlotNumbers numbers;
  Prefixes prefixes;
  /// The set, under the model's names and in the stored forms.
  NamedTensors tensors;

  std::vector<bool> mentioned = std::vector<bool>(program.slots()->size());
  /// The first name in `tensors` that fits each slot.
  std::map<uint32_t, std::string> taken;
  UnmatchedNames unmatched;
  std::vector<Error> faults;
};

} // namespace

WeightSet readWeightSet(const NamedTensors &given, const WeightOptions &options,
                        const SlotValues &current) {
  return Matcher(given, options.prefix, current).match(options.strict);
}

WeightSet readWeightSet(const std::filesystem::path &path,
                        const WeightOptions &options,
                        const SlotValues &current) {
  Checkpoint checkpoint(path);
  NamedTensors given;
  for (const auto &[name, stored] : checkpoint.tensors())
    given[name] = viewStored(stored);
  return readWeightSet(given, options, current);
}

} // namespace aten_aot
