//===- ArithmeticTest.cpp - Instructions against the host's results -------===//

#include "Harness.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <random>

using namespace aten_aot::simulator;

namespace {

constexpr unsigned count = 1024;

/// Expressions of `a` and `b`, each as CUDA and as a function of the host.
template <typename T>
using Cases = std::vector<std::pair<std::string, T (*)(T, T)>>;
#define AGAINST(device, ...) {device, [](T a, T b) -> T { return __VA_ARGS__; }}
#define SAME(...) AGAINST(#__VA_ARGS__, __VA_ARGS__)

/// Seeded values of many magnitudes, after all pairs of special ones.
template <typename T>
void fillInputs(Buffer<T, count> &a, Buffer<T, count> &b) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(1);
  for (auto *buffer : {&a, &b})
    for (T &value : *buffer) {
      auto bits = int64_t(random());
      if constexpr (Limits::is_integer)
        value = T(T(bits) >> random() % Limits::digits);
      else
        value = T(std::ldexp(double(bits),
                             int(random() % (random() % 4 ? 12 : 80)) - 68));
    }
  T special[] = {0,
                 1,
                 T(-1),
                 T(2.5),
                 T(-0.0),
                 Limits::max(),
                 Limits::lowest(),
                 Limits::min(),
                 Limits::denorm_min(),
                 Limits::infinity(),
                 Limits::quiet_NaN()};
  size_t size = std::size(special);
  for (size_t i = 0; i < size * size; ++i) {
    a[i] = special[i / size];
    b[i] = special[i % size];
  }
}

/// With no `ulps`, results must have the same bits.
template <typename T>
void check(const std::string &type, const Cases<T> &cases, int ulps = 0,
           const std::string &prelude = "") {
  std::string source = "(T *x, T *y, T *z) { int i = blockIdx.x * 128 + "
                       "threadIdx.x; T a = x[i], b = y[i];";
  for (const auto &[expression, host] : cases)
    source +=
        "z[i] = " + expression + "; z += " + std::to_string(count) + ";\n";
  Buffer<T, count> a, b;
  fillInputs(a, b);
  std::vector<T> results(count * cases.size());
  ASSERT_EQ(
      run(compile(source + "}", "using T = " + type + ";" + prelude),
          shape(count / 128, 128),
          {a.in(), b.in(), {results.data(), results.size() * sizeof(T), true}}),
      "");

  for (size_t c = 0; c < cases.size(); ++c)
    for (unsigned i = 0; i < count; ++i) {
      T expected = cases[c].second(a[i], b[i]), found = results[c * count + i];
      bool agrees = found == expected;
      if constexpr (std::is_floating_point_v<T>) {
        T unit =
            std::max(std::abs(expected) * std::numeric_limits<T>::epsilon(),
                     std::numeric_limits<T>::denorm_min());
        agrees = std::isnan(expected) ? std::isnan(found)
                 : agrees ? std::signbit(found) == std::signbit(expected)
                          : std::isfinite(expected) &&
                                std::abs(found - expected) <= ulps * unit;
      }
      if (!agrees) {
        ADD_FAILURE() << std::hexfloat << type << " " << cases[c].first
                      << " of " << +a[i] << " and " << +b[i] << " is " << +found
                      << ", not " << +expected;
        break;
      }
    }
}

template <typename T>
void checkIntegers(const std::string &type) {
  check<T>(type,
           {SAME(1ull * a + b), SAME(1ull * a - b), SAME(1ull * a * b + a),
            SAME(0ull - a), SAME(b == 0 || b == T(-1) ? 0 : a / b),
            SAME(b == 0 || b == T(-1) ? 0 : a % b), SAME(a / 7), SAME(a % 10),
            SAME(a < b ? a : b), SAME(a >= b), SAME((a & ~b) ^ (b | 5)),
            SAME(a >> (b & 7)), SAME(1ull * a << (b & 63)), SAME(a >> 3 & 15),
            SAME((signed char)a), SAME((unsigned short)a),
            SAME(a != 0 && b > 3), SAME(1ll * int(a) * int(b) >> 32)});
}

TEST(Arithmetic, Integers) {
  checkIntegers<int8_t>("signed char");
  checkIntegers<int16_t>("short");
  checkIntegers<uint16_t>("unsigned short");
  checkIntegers<int32_t>("int");
  checkIntegers<uint32_t>("unsigned");
  checkIntegers<int64_t>("long long");
  checkIntegers<uint64_t>("unsigned long long");
}

TEST(Arithmetic, BitsAndCarries) {
  using T = uint64_t;
  check<T>(
      "unsigned long long",
      {AGAINST("__popcll(a)", std::popcount(a)),
       AGAINST("__clzll(a)", std::countl_zero(a)),
       AGAINST("__ffsll(a)", a ? std::countr_zero(a) + 1 : 0),
       AGAINST("__umul64hi(a, b)", __uint128_t(a) * b >> 64),
       AGAINST("__mul64hi(a, b)", __int128_t(int64_t(a)) * int64_t(b) >> 64),
       AGAINST("__byte_perm(a, b, 0x4123)",
               (__builtin_bswap32(a) & 0xffffff) | (b & 0xff) << 24),
       AGAINST("__funnelshift_l(a, a, b)", std::rotl(uint32_t(a), int(b % 32))),
       AGAINST("__funnelshift_r(a, a, b)", std::rotr(uint32_t(a), int(b % 32))),
       AGAINST("addHalves(a, b)", a + b),
       AGAINST("subtractHalves(a, b)", a - b),
       AGAINST("signedField(a)", int64_t(a << 47) >> 52),
       AGAINST("insert(a, b)", (b & ~0xff0ull) | (a & 0xff) << 4)},
      0, R"cuda(
    #define ASM(name, text) __device__ T name(T a, T b = 0) { T d; asm(text : "=l"(d) : "l"(a), "l"(b)); return d; }
    #define HALVES(op) "{.reg .u32 w, x, y, z; mov.b64 {w, x}, %1; mov.b64 {y, z}, %2;" \
                       op ".cc.u32 w, w, y;" op "c.u32 x, x, z; mov.b64 %0, {w, x};}"
    ASM(addHalves, HALVES("add")) ASM(subtractHalves, HALVES("sub"))
    ASM(signedField, "bfe.s64 %0, %1, 5, 12;") ASM(insert, "bfi.b64 %0, %1, %2, 4, 8;"))cuda");
}

template <typename T>
void checkFloats(const std::string &type) {
  using namespace std;
  check<T>(type, {SAME(a + b),
                  SAME(a - b),
                  SAME(a * b),
                  SAME(a / b),
                  SAME(1 / a),
                  SAME(-a),
                  SAME(fabs(a)),
                  SAME(sqrt(a)),
                  SAME(fma(a, b, a)),
                  SAME(floor(a)),
                  SAME(ceil(a)),
                  SAME(trunc(a)),
                  SAME(rint(a)),
                  SAME(round(a)),
                  SAME(fmod(a, b)),
                  SAME(copysign(a, b)),
                  SAME(a < b),
                  SAME(!(a >= b)),
                  SAME(a != b),
                  SAME(isnan(a)),
                  SAME(float(a)),
                  SAME(fmax(a, b) + 0),
                  SAME(fmin(a, b) + 0),
                  SAME(fabs(a) < 1e9 ? int(a) : 0),
                  SAME(fabs(a) < 1e18 ? (long long)a : 0)});
  // These come from libdevice, and large arguments reach its tables and calls.
  // Its hypot rounds DBL_MAX up to infinity, even from an exact rsqrt.approx.
  check<T>(
      type,
      {SAME(sin(a)), SAME(cos(a)), SAME(tan(a)), SAME(exp(a)), SAME(expm1(a)),
       SAME(log(a)), SAME(log1p(a)), SAME(pow(a, b)), SAME(erf(a)),
       SAME(erfc(a)), SAME(tanh(a)), SAME(atan2(a, b)), SAME(asin(a)),
       SAME(acosh(a)), SAME(cbrt(a)),
       SAME(hypot(fabs(a) > 1e308 ? a / 2 : a, fabs(b) > 1e308 ? b / 2 : b)),
       SAME(lgamma(fabs(a) + 3))},
      6);
}

TEST(Arithmetic, Floats) {
  checkFloats<float>("float");
  checkFloats<double>("double");
}

/// Evaluates `function` in a rounding mode.
template <typename Function>
double rounded(int mode, Function function) {
  std::fesetround(mode);
  volatile double result = function();
  std::fesetround(FE_TONEAREST);
  return result;
}
#define ROUNDED(mode, ...) rounded(mode, [&] { return __VA_ARGS__; })

TEST(Arithmetic, RoundingAndSaturation) {
  using T = double;
  check<T>(
      "double",
      {AGAINST("__dadd_rd(a, b)", ROUNDED(FE_DOWNWARD, a + b)),
       AGAINST("__dmul_ru(a, b)", ROUNDED(FE_UPWARD, a * b)),
       AGAINST("__ddiv_rz(a, b)", ROUNDED(FE_TOWARDZERO, a / b)),
       AGAINST("__double2float_ru(a)", ROUNDED(FE_UPWARD, float(a))),
       AGAINST("__ll2float_rz(__double_as_longlong(a))",
               ROUNDED(FE_TOWARDZERO, float(std::bit_cast<int64_t>(a)))),
       AGAINST(
           "__ull2double_rd(__double_as_longlong(a))",
           std::abs(ROUNDED(FE_DOWNWARD, double(std::bit_cast<uint64_t>(a))))),
       AGAINST("__float2int_rd(a)",
               a != a ? 0
                      : std::clamp<double>(std::floor(float(a)), INT32_MIN,
                                           INT32_MAX) +
                            0),
       AGAINST("__float2uint_ru(a)",
               a != a ? 0
                      : std::clamp<double>(std::ceil(float(a)), 0, UINT32_MAX) +
                            0),
       AGAINST("__saturatef(a)", a > 0 ? std::min(float(a), 1.0f) : 0)});
}

TEST(Arithmetic, NaNsAndZeros) {
  using T = double;
  using std::isnan, std::signbit;
  check<T>(
      "double",
      {AGAINST("a != a ? singleToInt(a) : 1", isnan(a) ? 0 : 1),
       AGAINST("a != a ? singleToLong(a) : 1", isnan(a) ? -0x1p63 : 1),
       AGAINST("a != a ? doubleToInt(a) : 1", isnan(a) ? -0x1p31 : 1),
       AGAINST("a != a ? doubleToUnsigned(a) : 1", isnan(a) ? 0x1p31 : 1),
       AGAINST("most(a, b)", isnan(a) || isnan(b)   ? NAN
                             : float(a) == float(b) ? float(signbit(a) ? b : a)
                                                    : std::max<float>(a, b)),
       AGAINST("least(a, b)", a == b ? (signbit(a) ? a : b) : std::fmin(a, b))},
      0, R"cuda(
    #define ASM(name, text) __device__ T name(T a, T b = 0) { T d; \
        asm("{.reg .f32 x, y; .reg .b32 u; .reg .b64 w; cvt.rn.f32.f64 x, %1; cvt.rn.f32.f64 y, %2;" text "}" \
            : "=d"(d) : "d"(a), "d"(b)); \
        return d; }
    ASM(singleToInt, "cvt.rzi.s32.f32 u, x; cvt.rn.f64.s32 %0, u;")
    ASM(singleToLong, "cvt.rzi.s64.f32 w, x; cvt.rn.f64.s64 %0, w;")
    ASM(doubleToInt, "cvt.rzi.s32.f64 u, %1; cvt.rn.f64.s32 %0, u;")
    ASM(doubleToUnsigned, "cvt.rzi.u32.f64 u, %1; cvt.rn.f64.u32 %0, u;")
    ASM(most, "max.NaN.f32 x, x, y; cvt.f64.f32 %0, x;")
    ASM(least, "min.f64 %0, %1, %2;"))cuda");
}

/// The nearest 16-bit value, with ties to even, or the next towards zero, found
/// by a search over all of them.
float toHalf(long double value, int fraction, bool truncates = false) {
  int bias = (1 << (14 - fraction)) - 1,
      infinity = 0x7fff >> fraction << fraction;
  auto decode = [&](int bits) {
    int exponent = bits >> fraction, digits = bits & ((1 << fraction) - 1);
    return std::ldexp(exponent ? digits + (1 << fraction) : digits,
                      std::max(exponent, 1) - bias - fraction);
  };
  if (!std::isfinite(value))
    return float(value);
  int bits = 0;
  for (int step = 0x4000; step; step /= 2)
    if (bits + step < infinity && decode(bits + step) <= std::abs(value))
      bits += step;
  double middle = (decode(bits) + decode(bits + 1)) / 2;
  bits += !truncates &&
          (std::abs(value) > middle || (std::abs(value) == middle && bits % 2));
  return float(
      std::copysign(bits == infinity ? INFINITY : decode(bits), value));
}

template <int fraction>
void checkHalves(const std::string &type) {
  using T = float;
  static constexpr auto half = [](long double value) -> long double {
    return toHalf(value, fraction);
  };
  check<T>("float",
           {AGAINST("nearest(a)", half(a)),
            AGAINST("nearest(a * 1e-5f)", half(a * 1e-5f)),
            AGAINST("truncated(a)", toHalf(a, fraction, true)),
            AGAINST("low(a, b)", half(b)),
            AGAINST("sum(a, b)", half(half(a) + half(b))),
            AGAINST("product(a, b)", half(half(a) * half(b))),
            AGAINST("fused(a, a)", half(half(a) * half(a) + half(a))),
            AGAINST("mixed(a, b)", half(float(half(a)) - b)),
            AGAINST("negated(a)", -half(a)),
            AGAINST("lesser(a, b)", half(half(a) < half(b) ? a : b))},
           0, "\n#define H \"" + type + "\"" + R"cuda(
    #define ASM(name, text) __device__ T name(T a, T b = 0) { T d; \
        asm("{.reg .b16 x, y; .reg .b32 u, v; .reg .pred p; cvt.rn." H ".f32 x, %1; cvt.rn." H ".f32 y, %2;" \
            "mov.b32 u, {y, x}; mov.b32 v, {y, y};" text "cvt.f32." H " %0, x;}" : "=f"(d) : "f"(a), "f"(b)); \
        return d; }
    ASM(nearest, "") ASM(truncated, "cvt.rz." H ".f32 x, %1;")
    ASM(low, "cvt.rn." H "x2.f32 u, %1, %2; mov.b32 {x, y}, u;")
    ASM(sum, "add." H " x, x, y;") ASM(product, "mul." H "x2 u, u, v; mov.b32 {y, x}, u;")
    ASM(fused, "fma.rn." H " x, x, y, x;") ASM(negated, "neg." H "x2 u, u; mov.b32 {y, x}, u;")
    ASM(mixed, "sub.rn.f32." H " u, x, %2; cvt.rn." H ".f32 x, u;")
    ASM(lesser, "setp.lt." H " p, x, y; selp.b16 x, x, y, p;"))cuda");
}

TEST(Arithmetic, PackedOperands) {
  {
    using T = uint32_t;
    check<T>(
        "unsigned",
        {AGAINST("sum(a, b)", uint16_t(a + b) | ((a >> 16) + (b >> 16)) << 16),
         AGAINST("least(a, b)",
                 std::min<uint16_t>(a, b) | std::min(a >> 16, b >> 16) << 16),
         AGAINST("most(~a, b)", uint16_t(std::max<int16_t>(~a, b)) |
                                    T(std::max<int16_t>(~a >> 16, b >> 16))
                                        << 16)},
        0, R"cuda(
    #define ASM(name, op) __device__ T name(T a, T b) { \
        T d; asm(op " %0, %1, %2;" : "=r"(d) : "r"(a), "r"(b)); return d; }
    ASM(sum, "add.s16x2") ASM(least, "min.u16x2") ASM(most, "max.s16x2"))cuda");
  }
  using T = float;
  check<T>("float",
           {AGAINST("low(a, b)", a - b),
            AGAINST("high(a, b)", std::fma(b, a, b)),
            AGAINST("ofThree(a, b)", std::fmax(std::fmax(a, 1.0f), b))},
           0, R"cuda(
    #define ASM(name, text) __device__ T name(T a, T b) { T d; \
        asm("{.reg .b64 u, v; mov.b64 u, {%1, %2}; mov.b64 v, {%2, %1};" text "}" : "=f"(d) : "f"(a), "f"(b)); \
        return d; }
    ASM(low, "sub.rn.f32x2 u, u, v; mov.b64 {%0, _}, u;")
    ASM(high, "fma.rn.f32x2 u, u, v, u; mov.b64 {_, %0}, u;")
    ASM(ofThree, "max.f32 %0, %1, 0f3F800000, %2;"))cuda");
}

TEST(Arithmetic, Halves) {
  checkHalves<10>("f16");
  checkHalves<7>("bf16");
}

} // namespace
