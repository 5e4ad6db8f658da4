//===- CPUFeatures.cpp - What this CPU can do -----------------------------===//
//
// __builtin_cpu_supports takes only literals, and only those that the oldest
// supported compiler knows, so the features are tables here.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CPU/CPUFeatures.h"

#include "aten-aot/Artifact/Message.h"

#include <algorithm>
#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#else
#error "aten-aot runs on x86-64 and AArch64"
#endif

namespace aten_aot {

#if defined(__x86_64__)

namespace {

enum CpuidRegister : uint8_t { EAX, EBX, ECX, EDX };

// The registers that the operating system must save, as bits of XCR0.
constexpr uint32_t ymm = 0x6;
constexpr uint32_t zmm = 0xe6;
constexpr uint32_t tiles = 0x60000;

constexpr uint32_t extended = 0x80000001;

struct Feature {
  std::string_view name;
  uint32_t leaf;
  uint32_t subleaf;
  CpuidRegister reg;
  uint32_t mask;
  uint32_t state = 0;
};

constexpr Feature features[] = {
    {"cx8", 1, 0, EDX, bit_CMPXCHG8B},
    {"cmov", 1, 0, EDX, bit_CMOV},
    {"mmx", 1, 0, EDX, bit_MMX},
    {"fxsr", 1, 0, EDX, bit_FXSAVE},
    {"sse", 1, 0, EDX, bit_SSE},
    {"sse2", 1, 0, EDX, bit_SSE2},
    {"sse3", 1, 0, ECX, bit_SSE3},
    {"pclmul", 1, 0, ECX, 1U << 1},
    {"ssse3", 1, 0, ECX, bit_SSSE3},
    {"fma", 1, 0, ECX, bit_FMA, ymm},
    {"cx16", 1, 0, ECX, bit_CMPXCHG16B},
    {"sse4.1", 1, 0, ECX, bit_SSE4_1},
    {"sse4.2", 1, 0, ECX, bit_SSE4_2},
    {"crc32", 1, 0, ECX, bit_SSE4_2},
    {"movbe", 1, 0, ECX, bit_MOVBE},
    {"popcnt", 1, 0, ECX, bit_POPCNT},
    {"xsave", 1, 0, ECX, bit_XSAVE},
    {"avx", 1, 0, ECX, bit_AVX, ymm},
    {"f16c", 1, 0, ECX, bit_F16C, ymm},
    {"bmi", 7, 0, EBX, bit_BMI},
    {"avx2", 7, 0, EBX, bit_AVX2, ymm},
    {"bmi2", 7, 0, EBX, bit_BMI2},
    {"avx512f", 7, 0, EBX, bit_AVX512F, zmm},
    {"avx512dq", 7, 0, EBX, bit_AVX512DQ, zmm},
    {"adx", 7, 0, EBX, bit_ADX},
    {"avx512ifma", 7, 0, EBX, bit_AVX512IFMA, zmm},
    {"avx512cd", 7, 0, EBX, bit_AVX512CD, zmm},
    {"avx512bw", 7, 0, EBX, bit_AVX512BW, zmm},
    {"avx512vl", 7, 0, EBX, 1U << 31, zmm},
    {"avx512vbmi", 7, 0, ECX, bit_AVX512VBMI, zmm},
    {"avx512vbmi2", 7, 0, ECX, bit_AVX512VBMI2, zmm},
    {"gfni", 7, 0, ECX, bit_GFNI},
    {"vpclmulqdq", 7, 0, ECX, bit_VPCLMULQDQ, ymm},
    {"avx512vnni", 7, 0, ECX, bit_AVX512VNNI, zmm},
    {"avx512bitalg", 7, 0, ECX, bit_AVX512BITALG, zmm},
    {"avx512vpopcntdq", 7, 0, ECX, bit_AVX512VPOPCNTDQ, zmm},
    {"avx512vp2intersect", 7, 0, EDX, 1U << 8, zmm},
    {"amx-bf16", 7, 0, EDX, 1U << 22, tiles},
    {"avx512fp16", 7, 0, EDX, bit_AVX512FP16, zmm},
    {"amx-tile", 7, 0, EDX, 1U << 24, tiles},
    {"amx-int8", 7, 0, EDX, 1U << 25, tiles},
    {"avxvnni", 7, 1, EAX, bit_AVXVNNI, ymm},
    {"avx512bf16", 7, 1, EAX, bit_AVX512BF16, zmm},
    {"avxifma", 7, 1, EAX, 1U << 23, ymm},
    {"avxvnniint8", 7, 1, EDX, 1U << 4, ymm},
    {"avxneconvert", 7, 1, EDX, 1U << 5, ymm},
    {"avxvnniint16", 7, 1, EDX, 1U << 10, ymm},
    {"sahf", extended, 0, ECX, bit_LAHF_LM},
    {"lzcnt", extended, 0, ECX, bit_LZCNT},
    {"sse4a", extended, 0, ECX, bit_SSE4a},
    {"prfchw", extended, 0, ECX, bit_PRFCHW},
    {"64bit", extended, 0, EDX, bit_LM},
};

bool cpuidHas(uint32_t leaf, uint32_t subleaf, CpuidRegister reg,
              uint32_t mask) {
  unsigned words[4] = {};
  __get_cpuid_count(leaf, subleaf, &words[EAX], &words[EBX], &words[ECX],
                    &words[EDX]);
  return (words[reg] & mask) != 0;
}

uint32_t savedState() {
  uint32_t low = 0;
  uint32_t high = 0;
  if (cpuidHas(1, 0, ECX, bit_OSXSAVE))
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

/// Linux saves the tile registers only for a process that has asked it to.
bool requestTiles() {
  constexpr int requestPermission = 0x1023; // ARCH_REQ_XCOMP_PERM
  constexpr int tileData = 18;              // XFEATURE_XTILEDATA
  return ::syscall(SYS_arch_prctl, requestPermission, tileData) == 0;
}

bool isPresent(const Feature &feature) {
  static const uint32_t saved = savedState();
  return cpuidHas(feature.leaf, feature.subleaf, feature.reg, feature.mask) &&
         (saved & feature.state) == feature.state &&
         (feature.state != tiles || requestTiles());
}

} // namespace

std::string_view hostArchitecture() { return "x86_64"; }

bool hostIsSlowAt(std::string_view feature) {
  // Only AMD's CPUs, which alone have SSE4a, run vdpbf16ps faster than FMA.
  return feature == "avx512bf16" && !hostHasFeature("sse4a");
}

#else

namespace {

struct Feature {
  std::string_view name;
  unsigned long capabilities;
  unsigned long mask;
};

constexpr Feature features[] = {
    {"fp-armv8", AT_HWCAP, HWCAP_FP},
    {"neon", AT_HWCAP, HWCAP_ASIMD},
    {"crc", AT_HWCAP, HWCAP_CRC32},
    {"lse", AT_HWCAP, HWCAP_ATOMICS},
    {"fullfp16", AT_HWCAP, HWCAP_ASIMDHP},
    {"rdm", AT_HWCAP, HWCAP_ASIMDRDM},
    {"dotprod", AT_HWCAP, HWCAP_ASIMDDP},
    {"fp16fml", AT_HWCAP, HWCAP_ASIMDFHM},
    {"sve", AT_HWCAP, HWCAP_SVE},
    {"sve2", AT_HWCAP2, HWCAP2_SVE2},
    {"i8mm", AT_HWCAP2, HWCAP2_I8MM},
    {"bf16", AT_HWCAP2, HWCAP2_BF16},
};

bool isPresent(const Feature &feature) {
  return (::getauxval(feature.capabilities) & feature.mask) != 0;
}

} // namespace

std::string_view hostArchitecture() { return "aarch64"; }

bool hostIsSlowAt(std::string_view) { return false; }

#endif

bool hostHasFeature(std::string_view name) {
  const char *hidden = std::getenv("ATEN_AOT_HIDE_CPU_FEATURES");
  if (hidden && concat(",", hidden, ",").find(concat(",", name, ",")) !=
                    std::string::npos)
    return false;
  const auto *feature = std::ranges::find(features, name, &Feature::name);
  return feature != std::end(features) && isPresent(*feature);
}

} // namespace aten_aot
