//===- Upgrade.cpp - Reading programs of earlier versions -----------------===//

#include "Upgrade.h"

#include "aten-aot/Artifact/Accessors.h"

#include <set>

namespace aten_aot {
namespace {

void addErrorKinds(fb::ProgramT &program) {
  for (std::unique_ptr<fb::KernelT> &kernel : program.kernels) {
    kernel->error_kinds.clear();
    for (const std::string &message : kernel->errors)
      kernel->error_kinds.push_back(message.starts_with("index")
                                        ? fb::ErrorKind::Index
                                        : fb::ErrorKind::Runtime);
  }
}

std::vector<std::string> findForcedOperators(const fb::Program &program) {
  std::set<std::string> names;
  auto visit = [&](const fb::Instruction &instruction) {
    const fb::Call *call = instruction.operation_as_Call();
    if (call &&
        textOf(call->reason()).ends_with("it is listed in force-fallback"))
      names.insert(operatorName(*call));
  };
  for (const fb::Function *entry : *program.entry_points())
    walk(*entry->body(), visit);
  if (program.init())
    walk(*program.init()->body(), visit);
  return {names.begin(), names.end()};
}

void upgrade(const fb::Program &old, fb::ProgramT &program) {
  addErrorKinds(program);
  program.force_fallback = findForcedOperators(old);
}

} // namespace

flatbuffers::DetachedBuffer upgradeVersion1(const fb::Program &root) {
  fb::ProgramT program;
  root.UnPackTo(&program);
  upgrade(root, program);
  for (uint32_t i = 0; i < program.alternatives.size(); ++i)
    upgrade(*root.alternatives()->Get(i), *program.alternatives[i]);

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(fb::Program::Pack(builder, &program));
  return builder.Release();
}

} // namespace aten_aot
