//===- Writer.h - Writing an artifact ---------------------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_WRITER_H
#define ATEN_AOT_ARTIFACT_WRITER_H

#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Artifact/Program_generated.h"

#include <cstddef>
#include <span>
#include <string>

namespace aten_aot {

/// Writes a program and the blobs that its slots and code index. Throws if the
/// reader would refuse the program. A failure leaves an earlier file whole.
void writeArtifact(const std::string &path, const fb::ProgramT &program,
                   std::span<const std::span<const std::byte>> blobs);

/// Empties the blob of each State slot that holds only zeros, and sets the
/// slot's `zeros` in the root and in its alternatives.
void omitZeros(fb::ProgramT &root, std::span<std::span<const std::byte>> blobs);

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_WRITER_H
