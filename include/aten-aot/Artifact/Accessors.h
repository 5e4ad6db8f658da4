//===- Accessors.h - Reading the parts of a program -------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_ACCESSORS_H
#define ATEN_AOT_ARTIFACT_ACCESSORS_H

#include "aten-aot/Artifact/Program_generated.h"

#include <string>
#include <string_view>
#include <vector>

namespace aten_aot {

/// An optional string of the program, which is absent when it is empty.
inline std::string_view textOf(const flatbuffers::String *text) {
  return text ? std::string_view(text->c_str(), text->size()) : "";
}

/// An optional vector of the program, which is absent when it is empty.
template <typename T>
const flatbuffers::Vector<T> &itemsOf(const flatbuffers::Vector<T> *vector) {
  // A vector in a FlatBuffer is its length, followed by its elements.
  alignas(8) static constexpr flatbuffers::uoffset_t empty[2] = {};
  return vector ? *vector
                : *reinterpret_cast<const flatbuffers::Vector<T> *>(empty);
}

/// The root and its alternatives, in order of preference.
inline std::vector<const fb::Program *> plansOf(const fb::Program &root) {
  std::vector<const fb::Program *> plans = {&root};
  for (const fb::Program *other : itemsOf(root.alternatives()))
    plans.push_back(other);
  return plans;
}

/// As Python spells it: "aten.topk.default".
inline std::string operatorName(const fb::Call &call) {
  std::string name = call.name()->str();
  if (size_t colons = name.find("::"); colons != std::string::npos)
    name.replace(colons, 2, ".");
  std::string_view overload = textOf(call.overload());
  return name.append(".").append(overload.empty() ? "default" : overload);
}

/// Visits the instructions of `region` and of the regions in it, in order.
template <typename Visitor>
void walk(const fb::Region &region, const Visitor &visit) {
  for (const fb::Instruction *instruction : *region.instructions()) {
    visit(*instruction);
    if (const fb::If *branch = instruction->operation_as_If()) {
      walk(*branch->then_region(), visit);
      walk(*branch->else_region(), visit);
    } else if (const fb::While *loop = instruction->operation_as_While()) {
      walk(*loop->head(), visit);
      walk(*loop->body(), visit);
    }
  }
}

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_ACCESSORS_H
