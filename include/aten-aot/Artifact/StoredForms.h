//===- StoredForms.h - How a model's tensors become slots -------*- C++ -*-===//
//
// A slot holds a contiguous tensor of a dtype that safetensors has, so some
// weights take another form. These rules say which. The importer follows them
// in an export, and the runtime in a swap, each with PyTorch's own views.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_ARTIFACT_STOREDFORMS_H
#define ATEN_AOT_ARTIFACT_STOREDFORMS_H

#include "aten-aot/Artifact/DType.h"

namespace aten_aot {

/// A strided tensor that is stored for a sparse weight, as "<weight>.<name>".
struct SparsePart {
  /// Also the name of its argument, in the operator that joins the parts.
  std::string_view name;
  /// The ATen operator that returns it.
  std::string_view accessor;
};

/// The indices, and last the values. It is empty for a layout that is not
/// sparse. `layout` is PyTorch's name, such as "sparse_coo".
std::span<const SparsePart> sparseParts(std::string_view layout);

/// The real dtype, if this one is stored as pairs in a new last dimension.
std::optional<fb::DType> dtypeOfPairs(fb::DType dtype);

/// The integer dtype that holds the bits of a dtype that fb::DType lacks.
std::optional<fb::DType> dtypeOfBits(size_t elementBytes);

/// The least and the most that the integers of a weight may be.
struct IntegerRange {
  int64_t least, most;

  bool isSingle() const { return least == most; }
  /// Whether two elements are stored in a byte.
  bool isPacked() const {
    return least < most && static_cast<uint64_t>(most) - least < 16;
  }
};

/// The slot must have one.
inline IntegerRange rangeOf(const fb::Slot &slot) {
  return {slot.range()->least(), slot.range()->most()};
}

/// The size of a Weight or State slot's blob. Empty if it overflows.
std::optional<int64_t> storedBytes(const fb::Slot &slot);

/// Gives the blob of these integers, or nothing if they are stored as they
/// are. Fails, with `subject` in the message, if one is out of range.
std::optional<std::string> packIntegers(std::span<const std::byte> elements,
                                        fb::DType dtype, IntegerRange range,
                                        const std::string &subject);

/// Written buffers that overlap, of which none covers their storage, are stored
/// as the part of it that they span, under a name such as "row+column".
inline constexpr char nameJoiner = '+';

/// The bytes of its storage that a tensor spans.
struct StorageSpan {
  int64_t begin, end, elementBytes;
};

/// From the first byte of these to the last. It is aligned for each of them,
/// and has the elements of the first. There must be at least one.
StorageSpan joinSpans(std::span<const StorageSpan> members);

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_STOREDFORMS_H
