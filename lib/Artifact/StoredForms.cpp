//===- StoredForms.cpp - How a model's tensors become slots ---------------===//

#include "aten-aot/Artifact/StoredForms.h"

#include <algorithm>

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
