//===- Artifact.cpp - Reading an artifact ---------------------------------===//

#include "aten-aot/Artifact/Artifact.h"

#include "Container.h"
#include "Upgrade.h"
#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/Message.h"

#include <algorithm>

namespace aten_aot {

Artifact::Artifact(const std::string &path, Chooser choose)
    : file(path, MappedFile::Mode::Snapshot) {
  try {
    // Otherwise every weight would be resident at once, beside what the init
    // program derives from it.
    auto release = [&](container::Bytes blob) { file.releasePages(blob); };
    container::Contents contents = container::read(file.bytes(), release);
    whole = contents.program;
    blobs = std::move(contents.blobs);
    if (contents.version == 1) {
      upgraded = upgradeVersion1(*whole);
      whole = fb::GetProgram(upgraded.data());
    }
  } catch (const Error &error) {
    fail("'", path, "' ", error.what());
  }
  chosen = choose ? &choose(*whole) : whole;
}

void Artifact::save(const std::string &path) const {
  // In pieces, so that saving does not make all weights resident.
  constexpr size_t pieceBytes = size_t(16) << 20;
  AtomicFile copy(path);
  for (std::span<const std::byte> rest = file.bytes(); !rest.empty();) {
    auto piece = rest.first(std::min(rest.size(), pieceBytes));
    file.releasePages(piece); // Undoes what an operator may have written.
    copy.write(piece);
    file.releasePages(piece);
    rest = rest.subspan(piece.size());
  }
  copy.commit();
}

} // namespace aten_aot
