//===- CPUCode.cpp - Choosing the code that this CPU can run --------------===//

#include "Runtime/CPU/CPUCode.h"

#include "Runtime/CPU/CPUFeatures.h"
#include "aten-aot/Artifact/Accessors.h"
#include "aten-aot/Artifact/Message.h"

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

const fb::Program &chooseProgram(const fb::Program &root) {
  const fb::Program *nearest = &root;
  for (const fb::Program *program : plansOf(root))
    for (const fb::Code *code : *program->code()) {
      if (!isForHost(*code))
        continue;
      if (missingFeatures(*code).empty())
        return *program;
      nearest = program;
    }
  return *nearest;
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
