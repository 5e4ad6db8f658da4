//===- DType.cpp - Sizes and names of element types -----------------------===//

#include "aten-aot/Artifact/DType.h"

#include "aten-aot/Artifact/Message.h"

#include <algorithm>

namespace aten_aot {
namespace {

struct DTypeRow {
  fb::DType dtype;
  size_t size;
  std::string_view name;
  std::string_view safetensorsName;
};

// The safetensors format has no C32 or C128, so other readers refuse those.
constexpr DTypeRow dtypeRows[] = {
    {fb::DType::Bool, 1, "bool", "BOOL"},
    {fb::DType::UInt8, 1, "uint8", "U8"},
    {fb::DType::Int8, 1, "int8", "I8"},
    {fb::DType::Int16, 2, "int16", "I16"},
    {fb::DType::Int32, 4, "int32", "I32"},
    {fb::DType::Int64, 8, "int64", "I64"},
    {fb::DType::Float16, 2, "float16", "F16"},
    {fb::DType::BFloat16, 2, "bfloat16", "BF16"},
    {fb::DType::Float32, 4, "float32", "F32"},
    {fb::DType::Float64, 8, "float64", "F64"},
    {fb::DType::ComplexHalf, 4, "complex32", "C32"},
    {fb::DType::ComplexFloat, 8, "complex64", "C64"},
    {fb::DType::ComplexDouble, 16, "complex128", "C128"},
    {fb::DType::UInt16, 2, "uint16", "U16"},
    {fb::DType::UInt32, 4, "uint32", "U32"},
    {fb::DType::UInt64, 8, "uint64", "U64"},
    {fb::DType::Float8E4M3FN, 1, "float8_e4m3fn", "F8_E4M3"},
    {fb::DType::Float8E5M2, 1, "float8_e5m2", "F8_E5M2"},
    {fb::DType::Float8E4M3FNUZ, 1, "float8_e4m3fnuz", "F8_E4M3FNUZ"},
    {fb::DType::Float8E5M2FNUZ, 1, "float8_e5m2fnuz", "F8_E5M2FNUZ"},
    {fb::DType::Float8E8M0FNU, 1, "float8_e8m0fnu", "F8_E8M0"},
};
static_assert(std::size(dtypeRows) == static_cast<size_t>(fb::DType::MAX) + 1);

const DTypeRow &rowOf(fb::DType dtype) {
  const auto *row = std::ranges::find(dtypeRows, dtype, &DTypeRow::dtype);
  if (row == std::end(dtypeRows))
    fail("unknown dtype ", static_cast<int>(dtype));
  return *row;
}

std::optional<fb::DType> findDType(std::string_view DTypeRow::*column,
                                   std::string_view name) {
  const auto *row = std::ranges::find(dtypeRows, name, column);
  if (row == std::end(dtypeRows))
    return std::nullopt;
  return row->dtype;
}

} // namespace

size_t dtypeSize(fb::DType dtype) { return rowOf(dtype).size; }

std::string_view dtypeName(fb::DType dtype) { return rowOf(dtype).name; }

std::optional<fb::DType> dtypeFromName(std::string_view name) {
  return findDType(&DTypeRow::name, name);
}

std::string_view safetensorsName(fb::DType dtype) {
  return rowOf(dtype).safetensorsName;
}

std::optional<fb::DType> dtypeFromSafetensorsName(std::string_view name) {
  return findDType(&DTypeRow::safetensorsName, name);
}

std::optional<int64_t> contiguousBytes(fb::DType dtype,
                                       std::span<const int64_t> sizes) {
  // The strides of an empty tensor must fit too, so a zero counts as one.
  auto bytes = static_cast<int64_t>(dtypeSize(dtype));
  bool empty = false;
  for (int64_t size : sizes) {
    empty |= size == 0;
    if (size < 0 || (size > 0 && __builtin_mul_overflow(bytes, size, &bytes)))
      return std::nullopt;
  }
  return empty ? 0 : bytes;
}

} // namespace aten_aot
