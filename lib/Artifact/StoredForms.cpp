//===- StoredForms.cpp - How a model's tensors become slots ---------------===//

#include "aten-aot/Artifact/StoredForms.h"

#include "aten-aot/Artifact/Accessors.h"
#include "aten-aot/Artifact/Message.h"

#include <algorithm>
#include <cstring>

namespace aten_aot {

std::span<const SparsePart> sparseParts(std::string_view layout) {
  static constexpr SparsePart coordinates[] = {{"indices", "_indices"},
                                               {"values", "_values"}};
  static constexpr SparsePart byRows[] = {
      {"compressed_indices", "crow_indices"},
      {"plain_indices", "col_indices"},
      {"values", "values"}};
  static constexpr SparsePart byColumns[] = {
      {"compressed_indices", "ccol_indices"},
      {"plain_indices", "row_indices"},
      {"values", "values"}};
  if (layout == "sparse_coo")
    return coordinates;
  if (layout == "sparse_csr" || layout == "sparse_bsr")
    return byRows;
  if (layout == "sparse_csc" || layout == "sparse_bsc")
    return byColumns;
  return {};
}

std::optional<fb::DType> dtypeOfPairs(fb::DType dtype) {
  if (dtype == fb::DType::ComplexHalf)
    return fb::DType::Float16;
  if (dtype == fb::DType::ComplexDouble)
    return fb::DType::Float64;
  return std::nullopt;
}

std::optional<fb::DType> dtypeOfBits(size_t elementBytes) {
  for (fb::DType dtype : {fb::DType::UInt8, fb::DType::Int16})
    if (dtypeSize(dtype) == elementBytes)
      return dtype;
  return std::nullopt;
}

std::optional<int64_t> storedBytes(const fb::Slot &slot) {
  const auto &stored = itemsOf(slot.sizes());
  std::optional<int64_t> bytes = contiguousBytes(
      slot.dtype(), std::vector<int64_t>(stored.begin(), stored.end()));
  if (!bytes || slot.dropped() || slot.zeros())
    return bytes ? std::optional(0) : std::nullopt;
  if (!slot.range())
    return bytes;
  IntegerRange range = rangeOf(slot);
  int64_t count = *bytes / static_cast<int64_t>(dtypeSize(slot.dtype()));
  if (range.isPacked())
    return count / 2 + count % 2;
  return range.isSingle() ? 0 : *bytes;
}

template <typename T>
static std::optional<std::string> pack(std::span<const std::byte> elements,
                                       IntegerRange range,
                                       const std::string &subject) {
  size_t count = elements.size() / sizeof(T);
  // The tensors of a safetensors file need not be aligned.
  auto get = [&](size_t index) {
    T element;
    std::memcpy(&element, &elements[index * sizeof(T)], sizeof(T));
    return element;
  };
  T least = count > 0 ? get(0) : 0;
  T most = least;
  for (size_t index = 0; index < count; ++index) {
    least = std::min(least, get(index));
    most = std::max(most, get(index));
  }
  if (count > 0 && (least < range.least || most > range.most))
    fail<Error::Kind::Value>(subject, ": expected values from ", range.least,
                             " to ", range.most, ", got ",
                             int64_t{least < range.least ? least : most},
                             "; a model that is quantized in another way needs "
                             "a compile of its own");
  if (!range.isPacked())
    return range.isSingle() ? std::optional(std::string()) : std::nullopt;
  std::string bytes(count / 2 + count % 2, 0);
  for (size_t pair = 0; pair < count / 2; ++pair)
    bytes[pair] = static_cast<char>((get(2 * pair) - range.least) |
                                    (get(2 * pair + 1) - range.least) << 4);
  if (count % 2 == 1)
    bytes.back() = static_cast<char>(get(count - 1) - range.least);
  return bytes;
}

std::optional<std::string> packIntegers(std::span<const std::byte> elements,
                                        fb::DType dtype, IntegerRange range,
                                        const std::string &subject) {
  switch (dtype) {
  case fb::DType::UInt8:
    return pack<uint8_t>(elements, range, subject);
  case fb::DType::Int8:
    return pack<int8_t>(elements, range, subject);
  case fb::DType::Int16:
    return pack<int16_t>(elements, range, subject);
  case fb::DType::Int32:
    return pack<int32_t>(elements, range, subject);
  case fb::DType::Int64:
    return pack<int64_t>(elements, range, subject);
  default:
    fail(subject, ": a range is for integers, but it is ", dtypeName(dtype));
  }
}

StorageSpan joinSpans(std::span<const StorageSpan> members) {
  StorageSpan joined = members.front();
  int64_t alignment = 1;
  for (const StorageSpan &member : members) {
    joined.begin = std::min(joined.begin, member.begin);
    joined.end = std::max(joined.end, member.end);
    alignment = std::max(alignment, member.elementBytes);
  }
  int64_t unit = joined.elementBytes;
  return {joined.begin / alignment * alignment,
          (joined.end + unit - 1) / unit * unit, unit};
}

} // namespace aten_aot
