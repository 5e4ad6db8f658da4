//===- Upgrade.h - Reading programs of earlier versions ---------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_ARTIFACT_UPGRADE_H
#define ATEN_AOT_LIB_ARTIFACT_UPGRADE_H

#include "aten-aot/Artifact/Program_generated.h"

namespace aten_aot {

/// Returns a verified program of format version 1 as today's compiler would
/// describe it. That version left some facts to the text of its messages, and
/// only this function reads them from there.
flatbuffers::DetachedBuffer upgradeVersion1(const fb::Program &root);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_ARTIFACT_UPGRADE_H
