//===- Capture.cpp - Which functions a CUDA graph can repeat --------------===//
//
// A replay repeats the GPU's work and none of the host's. So whatever the host
// does in a call must follow from the layouts of its tensors and its numbers.
//
//===----------------------------------------------------------------------===//

#include "Capture.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <optional>

using namespace aten_aot;
using llvm::StringRef;

/// A clause, or nothing if there is no obstacle.
using Obstacle = std::optional<std::string>;

/// ATen's operators whose CUDA code never waits for the GPU, and keeps nothing
/// on the host that a later call would change.
/// Each name has a space on both sides, so that a search finds whole words.
static constexpr StringRef kOnlyQueuing =
    " mm bmm addmm baddbmm addbmm linear matmul mv addmv dot vdot"
    " _addmm_activation _int_mm _scaled_mm"
    " convolution _convolution convolution_backward cudnn_convolution"
    " conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"
    " scaled_dot_product_attention"
    " _scaled_dot_product_flash_attention"
    " _scaled_dot_product_flash_attention_backward"
    " _scaled_dot_product_efficient_attention"
    " _scaled_dot_product_efficient_attention_backward"
    " _scaled_dot_product_cudnn_attention"
    " _scaled_dot_product_cudnn_attention_backward"
    " lstm gru rnn_tanh rnn_relu"
    " topk sort argsort cumsum cumprod ";

static const fb::ArgumentT *findArgument(const fb::CallT &call,
                                         StringRef name) {
  for (const std::unique_ptr<fb::ArgumentT> &argument : call.arguments)
    if (argument->name == name)
      return argument.get();
  return nullptr;
}

static bool isZero(const fb::ArgumentT &argument) {
  return llvm::is_contained({fb::ArgumentKind::Int, fb::ArgumentKind::Bool,
                             fb::ArgumentKind::Float},
                            argument.kind) &&
         argument.integer == 0 && argument.real_bits == 0;
}

static bool dropsOut(const fb::CallT &call) {
  if (const fb::ArgumentT *train = findArgument(call, "train");
      train && isZero(*train))
    return false;
  return llvm::any_of(std::array{"dropout_p", "dropout"}, [&](StringRef name) {
    const fb::ArgumentT *probability = findArgument(call, name);
    return probability && !isZero(*probability);
  });
}

/// No sampler is in kOnlyQueuing, so this only makes the message more exact.
static bool isSampler(StringRef name) {
  return llvm::any_of(std::array{"rand", "bernoulli", "dropout", "multinomial",
                                 "normal", "uniform"},
                      [&](StringRef part) { return name.contains(part); });
}

static Obstacle findObstacle(const fb::CallT &call) {
  auto [space, name] = StringRef(call.name).split("::");
  auto because = [&](StringRef predicate) {
    return (space + "." + name + (call.location.empty() ? "" : " at ") +
            call.location + " " + predicate)
        .str();
  };
  if (space != "aten")
    return because("is a custom operator, which may do anything on the host");
  if (dropsOut(call) || isSampler(name))
    return because("draws random numbers");
  if (llvm::any_of(call.results, [](const fb::Register &result) {
        return result.kind() != fb::RegisterKind::Value &&
               result.kind() != fb::RegisterKind::Discard;
      }))
    return because("brings a number to the host");
  if (const fb::ArgumentT *device = findArgument(call, "device");
      (device && device->text == "cpu") || findArgument(call, "batch_sizes"))
    return because("needs a tensor on the host");
  if (!kOnlyQueuing.contains((" " + name + " ").str()))
    return because("may wait for the GPU, or work on the host");
  return std::nullopt;
}

static Obstacle findObstacle(const fb::RegionT &region, bool &hasWork);

static Obstacle findObstacle(const fb::OperationUnion &op, bool &hasWork) {
  hasWork |= op.AsLaunch() || op.AsCall() || op.AsCopy();
  if (const fb::CallT *call = op.AsCall())
    return findObstacle(*call);
  if (op.AsIsTrue())
    return "a branch depends on data";
  if (op.AsWhile())
    return "it has a loop";
  if (const fb::ConformT *conform = op.AsConform();
      conform && conform->storage_offset >= 0)
    return "it depends on where an input begins in its storage";
  const fb::IfT *branch = op.AsIf();
  if (!branch)
    return std::nullopt;
  Obstacle obstacle = findObstacle(*branch->then_region, hasWork);
  return obstacle ? obstacle : findObstacle(*branch->else_region, hasWork);
}

static Obstacle findObstacle(const fb::RegionT &region, bool &hasWork) {
  for (const auto &instruction : region.instructions)
    if (Obstacle obstacle = findObstacle(instruction->operation, hasWork))
      return obstacle;
  return std::nullopt;
}

static Obstacle findObstacle(const fb::FunctionT &function) {
  for (const std::unique_ptr<fb::InputT> &input : function.inputs)
    if (input->destination->kind() == fb::RegisterKind::Value && !input->type &&
        !input->equals)
      return "input '" + input->name + "' is no strided tensor on the GPU";
  bool hasWork = false;
  if (Obstacle obstacle = findObstacle(*function.body, hasWork))
    return obstacle;
  for (const std::unique_ptr<fb::OutputT> &output : function.outputs)
    if (const auto &source = output->value->source;
        source && source->kind() == fb::RegisterKind::Value && !output->type)
      return "result '" + output->name + "' is no strided tensor on the GPU";
  if (!hasWork)
    return "it gives the GPU no work";
  return std::nullopt;
}

void aten_aot::markCapturable(fb::FunctionT &function) {
  Obstacle obstacle = findObstacle(function);
  function.capturable = !obstacle;
  function.capture_obstacle = obstacle.value_or("");
}
