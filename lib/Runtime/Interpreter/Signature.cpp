//===- Signature.cpp - The inputs and outputs of an entry point -----------===//

#include "Runtime/Interpreter/Signature.h"

#include "Runtime/Device/Overlap.h"
#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Eager/Registers.h"
#include "Runtime/Support/Values.h"
#include "aten-aot/Artifact/Accessors.h"
#include "aten-aot/Artifact/Message.h"

#include <c10/core/GradMode.h>

#include <algorithm>

namespace aten_aot {
namespace {

ValueInfo infoOf(const flatbuffers::String *name, const fb::TensorType *type,
                 const fb::Argument *constant, const fb::Register *reg) {
  ValueInfo info;
  info.name = textOf(name);
  if (constant) {
    info.kind = ValueInfo::Kind::Constant;
    info.constant = literalValue(*constant);
  } else if (type) {
    info.kind = ValueInfo::Kind::Tensor;
    info.dtype = toScalarType(type->dtype());
    for (const fb::Extent *extent : *type->extents())
      info.extents.push_back({extent->min(), extent->max()});
  } else if (reg && reg->kind() == fb::RegisterKind::Int) {
    info.kind = ValueInfo::Kind::Int;
  } else if (reg && reg->kind() == fb::RegisterKind::Float) {
    info.kind = ValueInfo::Kind::Float;
  } else if (reg && reg->kind() == fb::RegisterKind::Bool) {
    info.kind = ValueInfo::Kind::Bool;
  }
  return info;
}

void checkTensor(const ValueInfo &input, const c10::IValue &argument,
                 const Device &device, const std::string &subject) {
  const at::Tensor &tensor = expectTensor(argument, device, subject);
  expectDType(tensor, input.dtype, subject);
  expectRank(tensor, input.extents.size(), subject);
  for (size_t dim = 0; dim < input.extents.size(); ++dim)
    expectSize(tensor, dim, input.extents[dim].min, input.extents[dim].max,
               subject);
}

/// Running would cut the autograd graph without a word.
void checkNeedsNoGradient(const at::Tensor &tensor,
                          const std::string &subject) {
  if (!tensor.unsafeGetTensorImpl()->autograd_meta())
    return;
  if (tensor.requires_grad() && c10::GradMode::is_enabled())
    fail(subject,
         " requires gradients, but the model was compiled for "
         "inference; call it under torch.no_grad(), or detach the input");
  if (tensor._fw_grad(/*level=*/0).defined())
    fail(subject, " has a forward-mode gradient, but the model was compiled "
                  "for inference");
}

/// The program was compiled on the premise that a write to one input changes no
/// other.
void checkWrittenAlone(const Signature &signature, size_t written,
                       std::span<const c10::IValue> arguments) {
  for (size_t other = 0; other < arguments.size(); ++other)
    if (other != written && arguments[other].isTensor() &&
        mayOverlap(arguments[written].toTensor(), arguments[other].toTensor()))
      fail<Error::Kind::Value>(signature.subjects[other], " overlaps ",
                               signature.subjects[written],
                               " in memory, which the model writes; pass a "
                               "clone of one of them");
}

/// All else about the argument is checked once a function has been chosen.
bool selects(const ValueInfo &input, const c10::IValue &argument) {
  if (input.kind == ValueInfo::Kind::Constant)
    // True must not reach a trace that assumed an integer above 1.
    return input.constant.isInt() && argument.isBool()
               ? input.constant.toInt() == (argument.toBool() ? 1 : 0)
               : isSameConstant(input.constant, argument);
  if (input.kind != ValueInfo::Kind::Tensor)
    return true;
  return argument.isTensor() && isPlain(argument.toTensor()) &&
         std::ranges::equal(input.extents, argument.toTensor().sizes(),
                            [](ValueInfo::Extent extent, int64_t size) {
                              return extent.min != extent.max ||
                                     extent.min == size;
                            });
}

} // namespace

Signature::Signature(const fb::Function &function, size_t index)
    : function(&function), index(index), name(textOf(function.name())) {
  for (const fb::Input *input : *function.inputs()) {
    inputs.push_back(infoOf(input->name(), input->type(), input->equals(),
                            input->destination()));
    inputs.back().written = input->written();
    inputs.back().required = input->required();
    destinations.push_back(*input->destination());
    subjects.push_back(concat("input '", inputs.back().name, "'"));
  }
  for (const fb::Output *output : *function.outputs()) {
    const fb::Argument *value = output->value();
    outputs.push_back(infoOf(output->name(), output->type(),
                             isLiteral(*value) ? value : nullptr,
                             value->source()));
  }
  acceptedInputs = inputs;
}

void Signature::addVariant(const Signature &variant) {
  variants.push_back(&variant);
  for (size_t i = 0; i < inputs.size(); ++i) {
    ValueInfo &accepted = acceptedInputs[i];
    const ValueInfo &other = variant.inputs[i];
    accepted.written |= other.written;
    if (accepted.extents.size() != other.extents.size())
      continue;
    for (size_t dim = 0; dim < other.extents.size(); ++dim) {
      ValueInfo::Extent &extent = accepted.extents[dim];
      extent = {std::min(extent.min, other.extents[dim].min),
                std::max(extent.max, other.extents[dim].max)};
    }
  }
}

const Signature &
Signature::chooseVariant(std::span<const c10::IValue> arguments) const {
  for (const Signature *variant : variants)
    if (std::ranges::equal(variant->inputs, arguments, selects))
      return *variant;
  return *this;
}

const c10::IValue &Signature::omitted(const ValueInfo &input) const {
  if (input.kind != ValueInfo::Kind::Constant)
    fail<Error::Kind::Type>("input '", input.name,
                            "' is missing; the model takes ", inputNames());
  if (input.required)
    fail<Error::Kind::Type>("input '", input.name,
                            "' is missing: its default is not ",
                            describe(input.constant),
                            ", which was baked in when the model was "
                            "compiled; pass that value");
  return input.constant;
}

std::string Signature::inputNames() const {
  std::vector<std::string_view> names;
  for (const ValueInfo &input : inputs)
    names.push_back(input.name);
  return quotedList(names);
}

void Signature::checkCount(size_t count) const {
  if (count != inputs.size())
    fail<Error::Kind::Type>("expected ", inputs.size(),
                            inputs.size() == 1 ? " input (" : " inputs (",
                            inputNames(), "), got ", count);
}

void Signature::bind(std::span<const c10::IValue> arguments,
                     const Device &device, Registers &registers) const {
  checkCount(arguments.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueInfo &input = inputs[i];
    const c10::IValue &argument = arguments[i];
    if (input.kind == ValueInfo::Kind::Tensor)
      checkTensor(input, argument, device, subjects[i]);
    else if (input.kind == ValueInfo::Kind::Constant &&
             !isSameConstant(input.constant, argument))
      fail<Error::Kind::Value>(subjects[i], ": expected ",
                               describe(input.constant),
                               ", which was baked in when the model was "
                               "compiled, got ",
                               describe(argument));
    if (argument.isTensor())
      checkNeedsNoGradient(argument.toTensor(), subjects[i]);
    if (!Registers::fits(destinations[i], argument))
      Registers::failToFit(destinations[i], argument, subjects[i]);
    registers.write(destinations[i], argument);
  }

  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].written || !arguments[i].isTensor())
      continue;
    checkWrittenAlone(*this, i, arguments);
    arguments[i].toTensor().unsafeGetTensorImpl()->bump_version();
  }
}

} // namespace aten_aot
