//===- CPUCode.cpp - Choosing the code that this CPU can run --------------===//

#include "Runtime/CPU/CPUCode.h"

#include "Runtime/CPU/CPUFeatures.h"
#include "aten-aot/Artifact/Accessors.h"
#include "aten-aot/Artifact/Message.h"

#include <algorithm>

namespace aten_aot {

static bool isForHost(const fb::Code &code) {
  return code.format() == fb::CodeFormat::SharedObject &&
         textOf(code.architecture()) == hostArchitecture();
}

static std::vector<std::string_view> missingFeatures(const fb::Code &code) {
  std::vector<std::string_view> missing;
  for (const flatbuffers::String *feature : itemsOf(code.features()))
    if (!hostHasFeature(textOf(feature)))
      missing.push_back(textOf(feature));
  return missing;
}

static bool has(const fb::Code &code, std::string_view name) {
  return std::ranges::any_of(
      itemsOf(code.features()),
      [&](const auto *feature) { return textOf(feature) == name; });
}

const fb::Program &chooseProgram(const fb::Program &root) {
  const fb::Program *nearest = &root;
  const fb::Program *slow = nullptr;
  for (const fb::Program *program : plansOf(root))
    for (const fb::Code *code : *program->code()) {
      if (!isForHost(*code))
        continue;
      nearest = program;
      if (!missingFeatures(*code).empty())
        continue;
      // Narrower vectors would lose more.
      if (slow && !has(*code, "avx512f"))
        return *slow;
      if (!std::ranges::any_of(itemsOf(code->features()),
                               [](const auto *feature) {
                                 return hostIsSlowAt(textOf(feature));
                               }))
        return *program;
      slow = program;
    }
  return slow ? *slow : *nearest;
}

const fb::Code &chooseCPUCode(const fb::Program &program) {
  std::vector<std::string_view> missing;
  std::vector<std::string_view> otherArchitectures;
  for (const fb::Code *code : *program.code()) {
    if (!isForHost(*code)) {
      otherArchitectures.push_back(textOf(code->architecture()));
      continue;
    }
    missing = missingFeatures(*code);
    if (missing.empty())
      return *code;
  }

  std::string problem =
      missing.empty()
          ? concat("has code for ", quotedList(otherArchitectures),
                   ", but this CPU is '", hostArchitecture(), "'")
          : concat("needs ", quotedList(missing), ", which this CPU lacks");
  fail("the artifact, compiled for ", textOf(program.target()), ", ", problem,
       "; compile it here, or for a target that this CPU meets");
}

} // namespace aten_aot
