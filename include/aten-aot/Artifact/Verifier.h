//===- Verifier.h - Checking a program before it runs -----------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_VERIFIER_H
#define ATEN_AOT_ARTIFACT_VERIFIER_H

#include "aten-aot/Artifact/Program_generated.h"

#include <cstddef>
#include <span>

namespace aten_aot {

/// The `tensor` of a pointer into a chain's own memory.
inline constexpr uint32_t chainBuffer = UINT32_MAX;

namespace limits {
constexpr uint32_t rank = 64;
/// In each register file of a function.
constexpr uint32_t registers = 1U << 24;
/// Of regions within regions, and of lists within lists.
constexpr uint32_t nesting = 64;
} // namespace limits

/// Returns the root of the FlatBuffer, or throws if it is malformed, if an
/// index or an enumerator is out of range, or if a slot disagrees with its
/// blob.
const fb::Program &
verifyProgram(std::span<const std::byte> flatBuffer,
              std::span<const std::span<const std::byte>> blobs);

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_VERIFIER_H
