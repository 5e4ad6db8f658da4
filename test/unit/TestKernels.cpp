//===- TestKernels.cpp - Kernels for hand-made programs -------------------===//
//
// Built into a shared object that tests put in their artifacts, once for each
// value of VARIANT.
//
//===----------------------------------------------------------------------===//

#include <cstdint>

extern "C" {

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names.
void *aten_aot_import_Sleef_sinf4_u10 = nullptr;
void *aten_aot_import_Sleef_sinf8_u10 = nullptr;
// NOLINTEND(readability-identifier-naming)

/// out[i] = a[i] + b[i]
int32_t add(const void *arguments, int64_t begin, int64_t end) {
  const auto *pointers = static_cast<float *const *>(arguments);
  for (int64_t i = begin; i < end; ++i)
    pointers[2][i] = pointers[0][i] + pointers[1][i];
  return 0;
}

/// Succeeds if its scalar is the address that was imported.
int32_t checkImport(const void *arguments, int64_t begin, int64_t end) {
  void *expected = *static_cast<void *const *>(arguments);
  return expected != aten_aot_import_Sleef_sinf4_u10 &&
         expected != aten_aot_import_Sleef_sinf8_u10;
}

/// out[i] = VARIANT
int32_t variant(const void *arguments, int64_t begin, int64_t end) {
  const auto *pointers = static_cast<float *const *>(arguments);
  for (int64_t i = begin; i < end; ++i)
    pointers[0][i] = VARIANT;
  return 0;
}

/// Returns its second scalar from the task that its first one names.
int32_t failAt(const void *arguments, int64_t begin, int64_t end) {
  const auto *scalars = static_cast<const int64_t *>(arguments);
  bool isHere = begin <= scalars[0] && scalars[0] < end;
  return isHere ? static_cast<int32_t>(scalars[1]) : 0;
}
}
