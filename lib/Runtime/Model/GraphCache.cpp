//===- GraphCache.cpp - An instance's captured calls ----------------------===//

#include "Runtime/Model/GraphCache.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Interpreter/Observer.h"

#include <ATen/Context.h>

#include <algorithm>
#include <bit>

namespace aten_aot {
namespace {

/// Whether a copy of the bytes that it spans has the same meaning.
bool isJustMemory(const c10::IValue &argument) {
  if (!argument.isTensor())
    return true;
  const at::Tensor &tensor = argument.toTensor();
  return isPlain(tensor) && !tensor.is_neg() && !tensor.is_conj() &&
         byteOffset(tensor) + Layout::of(tensor).spannedBytes() <=
             static_cast<int64_t>(tensor.storage().nbytes());
}

bool suitsGraph(const Call &call) {
  // An observer and a Python mode must see each step.
  return call.function.signature->function->capturable() &&
         !Observer::current() &&
         !c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Python) &&
         std::ranges::all_of(call.arguments, isJustMemory) &&
         call.device.canUseGraphs();
}

const void *addressOf(const c10::IValue &argument) {
  return argument.isTensor() ? firstElement(argument.toTensor()) : nullptr;
}

/// PyTorch's settings that choose a library's algorithm.
template <typename Add>
void addSettings(const Add &add) {
  at::Context &context = at::globalContext();
  for (auto op :
       {at::Float32Op::MATMUL, at::Float32Op::CONV, at::Float32Op::RNN})
    add(context.float32Precision(at::Float32Backend::CUDA, op));
  add(context.allowFP16ReductionCuBLAS());
  add(context.allowBF16ReductionCuBLAS());
  for (bool setting :
       {context.allowFP16AccumulationCuBLAS(),
        context.deterministicAlgorithms(), context.deterministicCuDNN(),
        context.userEnabledCuDNN(), context.userEnabledFlashSDP(),
        context.userEnabledMemEfficientSDP(), context.userEnabledMathSDP(),
        context.userEnabledCuDNNSDP()})
    add(setting);
}

} // namespace

GraphCache::Key GraphCache::keyOf(const Call &call,
                                  std::span<const at::Tensor> state) {
  Key key;
  auto add = [&](auto number) { key.push_back(static_cast<int64_t>(number)); };
  const Signature &signature = *call.function.signature;
  add(signature.index);
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    fb::Register place = signature.destinations[i];
    if (call.arguments[i].isTensor()) {
      const at::Tensor &tensor = call.arguments[i].toTensor();
      for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
        add(tensor.size(dim));
        // The last token of a growing sequence has a new stride each time.
        add(tensor.size(dim) > 1 ? tensor.stride(dim) : 0);
      }
    } else if (place.kind() != fb::RegisterKind::Value &&
               place.kind() != fb::RegisterKind::Discard) {
      add(call.registers.scalars[place.index()]);
    }
  }
  // A result may be a view of state, through which its storage can be resized.
  for (const at::Tensor &tensor : state)
    if (tensor.defined())
      add(std::bit_cast<intptr_t>(firstElement(tensor)));
  addSettings(add);
  return key;
}

std::optional<ValueList>
GraphCache::run(const Call &call, std::span<const at::Tensor> state,
                const std::shared_ptr<const Weights> &weights) {
  if (!suitsGraph(call))
    return std::nullopt;
  Key key = keyOf(call, state);
  std::scoped_lock lock(mutex);
  if (capturedWeights.lock() != weights) {
    entries.clear();
    capturedWeights = weights;
  }

  auto found = std::ranges::find(entries, key, &Entry::key);
  if (found != entries.end()) {
    entries.splice(entries.begin(), entries, found);
    return found->hasFailed ? std::nullopt : std::optional(run(call, *found));
  }
  if (entries.size() == capacity)
    entries.pop_back();
  entries.push_front(
      {std::move(key), {}, std::vector<bool>(call.arguments.size())});
  for (const c10::IValue &argument : call.arguments)
    entries.front().addresses.push_back(addressOf(argument));
  return std::nullopt;
}

ValueList GraphCache::run(const Call &call, Entry &entry) {
  // An argument starts to move only once, which bounds the captures.
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    if (entry.moves[i] || addressOf(call.arguments[i]) == entry.addresses[i])
      continue;
    entry.moves[i] = true;
    entry.captured.reset();
  }
  if (entry.captured)
    return entry.captured->replay(call);

  auto captured = std::make_unique<CapturedCall>(call, entry.moves);
  ValueList results = captured->record(call);
  entry.hasFailed = !captured->isCaptured();
  if (!entry.hasFailed)
    entry.captured = std::move(captured);
  return results;
}

} // namespace aten_aot
