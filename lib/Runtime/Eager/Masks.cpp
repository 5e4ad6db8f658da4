//===- Masks.cpp - Dropout's masks, drawn in bulk -------------------------===//

#include "Runtime/Eager/Masks.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/record_function.h>

#include <cmath>
#include <span>

namespace aten_aot {
namespace {

/// The Mersenne Twister's output function.
uint32_t temper(uint32_t word) {
  word ^= word >> 11;
  word ^= (word << 7) & 0x9d2c5680;
  word ^= (word << 15) & 0xefc60000;
  return word ^ (word >> 18);
}

/// The engine refills its state. What is left in that is read in vectors.
void drawWords(at::mt19937 &engine, std::span<uint32_t> words) {
  while (!words.empty()) {
    words.front() = engine();
    words = words.subspan(1);
    at::mt19937_data_pod data = engine.data();
    size_t count = std::min<size_t>(words.size(), data.left_ - 1);
    const uint32_t *state = data.state_.data() + data.next_;
    std::transform(state, state + count, words.begin(), temper);
    data.left_ -= static_cast<int>(count);
    data.next_ += count;
    engine.set_data(data);
    words = words.subspan(count);
  }
}

/// An element is set if the low 53 bits of two words, as a fraction, are below
/// the probability.
void fill(const at::Tensor &mask, double probability, at::Generator generator) {
  // The elements that eight of the engine's states of 624 words give.
  constexpr size_t batch = 8 * 624 / 2;
  constexpr uint32_t highBits = (1 << 21) - 1;
  auto limit = static_cast<uint64_t>(std::ceil(std::ldexp(probability, 53)));
  auto limitHigh = static_cast<uint32_t>(limit >> 32);
  auto limitLow = static_cast<uint32_t>(limit);

  std::scoped_lock lock(generator.mutex());
  auto *source = generator.get<at::CPUGeneratorImpl>();
  at::mt19937 engine = source->engine();
  std::array<uint32_t, 2 * batch> words;
  std::span rest(mask.mutable_data_ptr<bool>(), mask.numel());
  while (!rest.empty()) {
    size_t count = std::min(rest.size(), batch);
    drawWords(engine, std::span(words).first(2 * count));
    for (size_t i = 0; i < count; ++i)
      rest[i] = (words[2 * i] & highBits) <
                limitHigh + (words[2 * i + 1] < limitLow ? 1 : 0);
    rest = rest.subspan(count);
  }
  source->set_engine(engine);
}

/// Some builds of PyTorch draw in another way, through MKL.
bool agreesWithEager() {
  // This trial is no part of the model: hide it from profilers and from modes.
  at::DisableRecordFunctionGuard unrecorded;
  c10::impl::ExcludeDispatchKeyGuard unwatched(c10::python_ks);
  at::Generator ours = at::detail::createCPUGenerator(/*seed_val=*/1);
  at::Generator eagers = ours.clone();
  at::Tensor mask = at::empty({67, 131}, at::kBool).t();
  at::Tensor expected = mask.clone().bernoulli_(0.37, eagers);
  fill(mask, 0.37, ours);
  return mask.equal(expected) && ours.get_state().equal(eagers.get_state());
}

} // namespace

bool canDrawMasks(const c10::OperatorName &name) {
  if (name.name != "aten::bernoulli_" || name.overload_name != "float")
    return false;
  static const bool agrees = agreesWithEager();
  return agrees;
}

bool drawMask(torch::jit::Stack &stack) {
  const at::Tensor &mask = stack[0].toTensor();
  double probability = stack[1].toDouble();
  if (!mask.is_cpu() || mask.scalar_type() != at::kBool ||
      mask.layout() != at::kStrided || !mask.is_non_overlapping_and_dense() ||
      !(probability >= 0 && probability <= 1) || !stack[2].isNone())
    return false;
  RECORD_FUNCTION("aten::bernoulli_", c10::ArrayRef<const c10::IValue>());
  fill(mask, probability, at::detail::getDefaultCPUGenerator());
  stack.resize(1);
  return true;
}

} // namespace aten_aot
