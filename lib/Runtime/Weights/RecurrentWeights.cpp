//===- RecurrentWeights.cpp - Weights in cuDNN's layout -------------------===//
//
// Only cuDNN knows that layout, so the compiler cannot make it.
//
//===----------------------------------------------------------------------===//

#include "Runtime/Weights/RecurrentWeights.h"

#include "Runtime/Device/TensorChecks.h"

#include <ATen/ops/_cudnn_rnn_flatten_weight.h>
#include <ATen/ops/_use_cudnn_rnn_flatten_weight.h>
#include <ATen/ops/cudnn_is_acceptable.h>

#include <algorithm>
#include <map>
#include <set>

namespace aten_aot {
namespace {

/// In the order of cudnnRNNMode_t.
constexpr std::array<std::string_view, 4> modes = {
    "aten::rnn_relu", "aten::rnn_tanh", "aten::lstm", "aten::gru"};
constexpr std::array<int64_t, 4> gateCounts = {1, 1, 4, 3};

/// What a CUDA kernel's widest access needs.
constexpr int64_t kernelAlignment = 16;

struct Layer {
  size_t mode;
  int64_t depth;
  bool isBidirectional;
  std::vector<uint32_t> slots;
};

const fb::Argument *findArgument(const fb::Call &call, std::string_view name) {
  for (const fb::Argument *argument : *call.arguments())
    if (textOf(argument->name()) == name)
      return argument;
  return nullptr;
}

/// Finds the layers whose parameters all come straight from slots.
class LayerFinder {
public:
  explicit LayerFinder(const fb::Program &program) {
    for (const fb::Function *entry : *program.entry_points()) {
      loaded.clear();
      walk(*entry->body(), [&](const fb::Instruction &op) { visit(op); });
    }
  }

  std::vector<Layer> layers;
  /// The slots whose address may reach a kernel unchecked.
  std::set<uint32_t> mustBeAligned;

private:
  void visit(const fb::Instruction &op) {
    if (const fb::LoadSlot *load = op.operation_as_LoadSlot())
      loaded[load->result()] = load->slot();
    else if (const fb::Call *call = op.operation_as_Call())
      visit(*call);
    else if (const fb::View *view = op.operation_as_View())
      noteAddress(view->base());
    else if (const fb::Launch *launch = op.operation_as_Launch())
      for (const fb::Pointer *pointer : *launch->pointers())
        noteAddress(pointer->tensor());
    else if (const fb::Move *move = op.operation_as_Move())
      for (const fb::Register *source : *move->sources())
        if (source->kind() == fb::RegisterKind::Value)
          noteAddress(source->index());
  }

  void visit(const fb::Call &call) {
    size_t mode = std::ranges::find(modes, textOf(call.name())) - modes.begin();
    if (mode == modes.size())
      return;
    const fb::Argument *parameters = findArgument(call, "params"),
                       *depth = findArgument(call, "num_layers"),
                       *both = findArgument(call, "bidirectional");
    if (!parameters || !depth || !both)
      return;
    Layer layer = {mode, depth->integer(), both->integer() != 0, {}};
    for (const fb::Argument *item : itemsOf(parameters->items())) {
      const fb::Register *source = item->source();
      if (!source || source->kind() != fb::RegisterKind::Value ||
          !loaded.contains(source->index()))
        return;
      layer.slots.push_back(loaded[source->index()]);
    }
    layers.push_back(std::move(layer));
  }

  void noteAddress(uint32_t value) {
    if (auto slot = loaded.find(value); slot != loaded.end())
      mustBeAligned.insert(slot->second);
  }

  /// The slot in each value register. The compiler reuses no register.
  std::map<uint32_t, uint32_t> loaded;
};

/// Empty if cuDNN would not take the parameters.
std::vector<at::Tensor> flatten(const Layer &layer,
                                const std::vector<at::Tensor> &slots) {
  std::vector<at::Tensor> views;
  for (uint32_t slot : layer.slots) {
    const at::Tensor &tensor = slots[slot];
    if (!isPlain(tensor) || !tensor.is_contiguous() ||
        !at::cudnn_is_acceptable(tensor) ||
        tensor.dtype() != slots[layer.slots.front()].dtype())
      return {};
    views.push_back(viewTensor(tensor, Layout::of(tensor), 0));
  }
  // Each layer and direction has two matrices, perhaps two biases, and perhaps
  // a projection.
  int64_t count = layer.depth < 1 ? 0
                                  : std::ssize(views) / layer.depth /
                                        (layer.isBidirectional ? 2 : 1);
  if (count < 2 || !at::_use_cudnn_rnn_flatten_weight())
    return {};
  // It moves the tensors that it is given.
  at::_cudnn_rnn_flatten_weight(
      views, count, /*input_size=*/views[0].size(1),
      static_cast<int64_t>(layer.mode),
      /*hidden_size=*/views[0].size(0) / gateCounts[layer.mode],
      /*proj_size=*/count % 2 == 1 ? views[1].size(1) : 0, layer.depth,
      /*batch_first=*/false, layer.isBidirectional);
  return views;
}

} // namespace

void flattenRecurrentWeights(const fb::Program &program,
                             std::vector<at::Tensor> &slots) {
  LayerFinder found(program);
  std::set<uint32_t> placed;
  for (const Layer &layer : found.layers) {
    // A tensor can be in only one place, as in eager.
    std::set<uint32_t> own(layer.slots.begin(), layer.slots.end());
    if (own.size() != layer.slots.size() ||
        std::ranges::any_of(own,
                            [&](auto slot) { return placed.contains(slot); }))
      continue;
    placed.merge(own);
    std::vector<at::Tensor> views = flatten(layer, slots);
    bool fits = true;
    for (size_t i = 0; i < views.size(); ++i)
      fits &= byteOffset(views[i]) % kernelAlignment == 0 ||
              !found.mustBeAligned.contains(layer.slots[i]);
    for (size_t i = 0; fits && i < views.size(); ++i)
      slots[layer.slots[i]] = views[i];
  }
}

} // namespace aten_aot
