//===- Matrix.cpp - Matrices held by a whole warp -------------------------===//
//
// The PTX manual gives a table of fragments for each shape and type. For the
// m16n8 shapes they follow one rule. If a register holds E elements, then in
// lane 4g + t, element e of
//
//   register r of A is at   row g + 8 (r % 2),   column (4 (r / 2) + t) E + e
//   register r of B is at   row (4r + t) E + e,  column g
//
// and register r of C or D is at row g + 8 (r / 2), column 2t + r % 2.
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"

#include "Lanes.h"

#include <algorithm>

namespace aten_aot::simulator {
namespace {

/// One element of a register, for each lane.
struct alignas(32) Plane {
  float lane[warpSize];
};

/// A row of the product, with the even columns before the odd ones.
using Columns [[gnu::vector_size(8 * sizeof(float))]] = float;

} // namespace

// All of `multiply` is inlined, so that it is compiled again for AVX2.

template <unsigned count, typename Convert>
[[gnu::always_inline]] static inline unsigned
unpack(const Row &row, Plane *planes, Convert convert) {
  for (unsigned element = 0; element < count; ++element)
    for (unsigned lane = 0; lane < warpSize; ++lane)
      planes[element].lane[lane] =
          convert(row.lane[lane] >> element * (32 / count));
  return count;
}

/// Returns the number of planes. An f32 holds every element exactly.
[[gnu::always_inline]] static inline unsigned
unpack(Factor type, const Row &row, Plane *planes) {
  switch (type) {
  case Factor::F16:
    return unpack<2>(row, planes, f16ToFloat);
  case Factor::BF16:
    return unpack<2>(row, planes,
                     [](uint32_t a) { return std::bit_cast<float>(a << 16); });
  case Factor::TF32:
    return unpack<1>(row, planes, [](uint32_t a) {
      return std::bit_cast<float>(a & tf32Bits);
    });
  case Factor::S8:
    return unpack<4>(row, planes, [](uint32_t a) { return float(int8_t(a)); });
  case Factor::U8:
    return unpack<4>(row, planes, [](uint32_t a) { return float(uint8_t(a)); });
  }
  __builtin_unreachable();
}

/// Rearranges a register of B as four `Columns`, one for each t.
[[gnu::always_inline]] static inline Row gatherColumns(const Row &fragment) {
  Row gathered;
#pragma GCC unroll 32
  for (unsigned i = 0; i < warpSize; ++i) {
    unsigned t = i / 8, column = i % 4 * 2 + i / 4 % 2;
    gathered.lane[i] = fragment.lane[4 * column + t];
  }
  return gathered;
}

/// Eight rows of A * B, as two registers of D.
[[gnu::always_inline]] static inline void
multiplyRows(const Plane *a, const Plane *b, unsigned planes, Plane *products) {
  Columns sums[8] = {};
  for (unsigned plane = 0; plane < planes; ++plane)
    for (size_t t = 0; t < 4; ++t) {
      Columns right;
      std::memcpy(&right, &b[plane].lane[8 * t], sizeof(right));
#pragma GCC unroll 8
      for (size_t g = 0; g < 8; ++g)
        sums[g] += a[plane].lane[4 * g + t] * right;
    }
#pragma GCC unroll 8
  for (size_t g = 0; g < 8; ++g)
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i)
      products[i / 4].lane[4 * g + i % 4] = sums[g][i];
}

[[gnu::always_inline]] static inline Row
accumulate(const Instruction &step, const Plane &product, const Row &c) {
  Row d;
  if (step.factors[0] < Factor::S8) {
    for (unsigned lane = 0; lane < warpSize; ++lane)
      setLane(&d, lane, product.lane[lane] + getLane<float>(&c, lane));
    return d;
  }
  // 32 products of bytes sum to less than 2^24, so the f32 is exact.
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    int64_t sum =
        int64_t(int32_t(product.lane[lane])) + getLane<int32_t>(&c, lane);
    d.lane[lane] = uint32_t(
        step.saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
  }
  return d;
}

[[gnu::always_inline]] static inline void multiply(const Instruction &step,
                                                   Row *rows, Mask) {
  auto fragment = [&](unsigned operand) -> Row & {
    return rows[step.operands[operand]];
  };
  Plane a[2][8], b[8];
  unsigned planes = 0;
  for (unsigned r = 0; r < step.elements; ++r) {
    for (unsigned half = 0; half < 2; ++half)
      unpack(step.factors[0], fragment(FragmentA + 2 * r + half),
             &a[half][planes]);
    planes += unpack(step.factors[1], gatherColumns(fragment(FragmentB + r)),
                     &b[planes]);
  }
  Plane products[4];
  multiplyRows(a[0], b, planes, &products[0]);
  multiplyRows(a[1], b, planes, &products[2]);

  // D may use the registers of C in another order.
  Row d[4];
  for (unsigned r = 0; r < 4; ++r)
    d[r] = accumulate(step, products[r], fragment(FragmentC + r));
  for (unsigned r = 0; r < 4; ++r)
    fragment(FragmentD + r) = d[r];
}

#ifdef __x86_64__
[[gnu::target("avx2")]] static void multiplyWithAVX2(const Instruction &step,
                                                     Row *rows, Mask mask) {
  multiply(step, rows, mask);
}
#endif

Compute matrixProduct() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    return multiplyWithAVX2;
#endif
  return multiply;
}

void transposeMatrix(const Instruction &step, Row *rows, Mask) {
  // Four lanes hold a row, so the lanes in order are the matrix by rows.
  using Matrix = std::array<uint16_t, 64>;
  auto matrix = std::bit_cast<Matrix>(rows[step.operands[0]]);
  Matrix transposed;
#pragma GCC unroll 64
  for (unsigned i = 0; i < 64; ++i)
    transposed[i] = matrix[i % 8 * 8 + i / 8];
  rows[step.result] = std::bit_cast<Row>(transposed);
}

} // namespace aten_aot::simulator
