//===- EagerCall.cpp - Calling an operator through the dispatcher ---------===//

#include "Runtime/Eager/EagerCall.h"

#include "Runtime/Eager/Loans.h"
#include "Runtime/Eager/Masks.h"
#include "Runtime/Eager/Placement.h"
#include "aten-aot/Artifact/Accessors.h"

#include <ATen/CPUGeneratorImpl.h>

#include <algorithm>
#include <numeric>

namespace aten_aot {
namespace {

std::string subjectOf(const fb::Call &call) {
  std::string_view location = textOf(call.location());
  return concat(operatorName(call), location.empty() ? "" : " at ", location);
}

c10::OperatorHandle findOperator(const fb::Call &call) {
  std::string overload = call.overload()->str();
  std::optional<c10::OperatorHandle> handle =
      c10::Dispatcher::singleton().findSchema(
          {call.name()->str(), overload == "default" ? "" : overload});
  if (!handle)
    fail("the model calls ", subjectOf(call), ", but the operator '",
         textOf(call.name()), overload.empty() ? "" : ".", overload,
         "' is not registered; ",
         textOf(call.name()).starts_with("aten::")
             ? "this version of PyTorch does not have it"
             : "first import the module, or load the library, that defines it");
  return *handle;
}

/// Returns `value` with its tensors cloned, and appends the clones to `clones`.
c10::IValue cloneTensors(const c10::IValue &value, ValueList &clones) {
  if (value.isTensor() && value.toTensor().defined())
    return clones.emplace_back(value.toTensor().clone());
  if (!value.isList())
    return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue &item : value.toListRef())
    list.push_back(cloneTensors(item, clones));
  return list;
}

/// Whether the parameter is of this kind, or is an optional one.
bool takes(const c10::Argument &parameter, c10::TypeKind kind) {
  auto optional = parameter.type()->cast<c10::OptionalType>();
  return (optional ? optional->getElementType() : parameter.type())->kind() ==
         kind;
}

bool lists(
    const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>> *names,
    std::string_view name) {
  const auto &items = itemsOf(names);
  return std::any_of(items.begin(), items.end(),
                     [&](auto *item) { return textOf(item) == name; });
}

/// PyTorch finds a collective's process group by its name, at each call, and
/// has no error of its own kind for one that is missing.
std::string adviseOnGroup(const fb::Call &call) {
  for (const fb::Argument *argument : *call.arguments())
    if (textOf(argument->name()) == "group_name")
      return concat(
          ", which needs the process group '", textOf(argument->text()),
          "'; if there is none, first call "
          "torch.distributed.init_process_group, and create any other "
          "groups in the order that they had when the model was compiled");
  return "";
}

/// A generator is kept as a tensor of bytes, which holds its state.
struct Generator {
  explicit Generator(at::Tensor bytes)
      : state(std::move(bytes)), live(at::detail::createCPUGenerator()) {
    live.set_state(state);
  }

  at::Tensor state;
  at::Generator live;
};

} // namespace

EagerCall::EagerCall(const fb::Call &call, c10::Device device)
    : subject(subjectOf(call)), advice(adviseOnGroup(call)),
      handle(findOperator(call)),
      pin(c10::Dispatcher::singleton().registerName(handle.operator_name())),
      device(device), drawsMasks(canDrawMasks(handle.operator_name())),
      onHost(findHostArguments(handle, device)) {
  matchArguments(call);
  bool hasGenerator = false;
  for (const flatbuffers::String *name : itemsOf(call.mutated())) {
    size_t index = parameterIndex(textOf(name));
    (lists(call.in_place(), textOf(name)) ? inPlace : cloned).push_back(index);
    hasGenerator |=
        takes(handle.schema().arguments()[index], c10::TypeKind::GeneratorType);
  }
  if (hasGenerator && !device.is_cpu()) {
    onHost.resize(operands.size());
    std::iota(onHost.begin(), onHost.end(), 0);
  }
  for (const fb::Register *result : *call.results())
    results.push_back(*result);
}

size_t EagerCall::parameterIndex(std::string_view name) const {
  const std::vector<c10::Argument> &parameters = handle.schema().arguments();
  auto found = std::ranges::find(parameters, name, &c10::Argument::name);
  if (found == parameters.end())
    fail("cannot call ", subject, ": it has no argument '", name,
         "'; its schema is ", handle.schema());
  return found - parameters.begin();
}

void EagerCall::matchArguments(const fb::Call &call) {
  const std::vector<c10::Argument> &parameters = handle.schema().arguments();
  std::vector<const fb::Argument *> given(parameters.size());
  for (const fb::Argument *argument : *call.arguments())
    given[parameterIndex(textOf(argument->name()))] = argument;

  for (size_t i = 0; i < parameters.size(); ++i) {
    const c10::Argument &parameter = parameters[i];
    const std::optional<c10::IValue> &byDefault = parameter.default_value();
    try {
      if (given[i] && given[i]->kind() == fb::ArgumentKind::String &&
          takes(parameter, c10::TypeKind::TensorType)) {
        std::string_view name = textOf(given[i]->text());
        if (!lists(call.mutated(), name))
          fail("expected a tensor, or the name of a written one, got '", name,
               "'");
        operands.emplace_back(std::string(name));
      } else if (given[i])
        operands.push_back(Operand::forParameter(*given[i], parameter, device));
      else if (byDefault)
        operands.emplace_back(*byDefault);
      else if (parameter.type()->kind() == c10::TypeKind::OptionalType)
        operands.emplace_back(c10::IValue());
      else
        fail("it is missing");
    } catch (const Error &error) {
      fail("cannot call ", subject, ": argument '", parameter.name(),
           "': ", error.what());
    }
  }
}

std::string EagerCall::describeResult(size_t index) const {
  return results.size() == 1 ? concat("the result of ", subject)
                             : concat("result ", index, " of ", subject);
}

void EagerCall::run(Registers &registers, torch::jit::Stack &stack) const {
  if (!handle.hasSchema() ||
      handle.schema().arguments().size() != operands.size())
    fail("cannot call ", subject,
         ": the operator was removed or changed after the model was loaded");

  stack.reserve(operands.size());
  for (const Operand &operand : operands)
    stack.push_back(operand.evaluate(registers));
  bool leavesDevice =
      onHost.size() == stack.size() && std::ranges::any_of(stack, isOffHost);
  Loans loans;
  for (size_t index : inPlace)
    stack[index] =
        loans.lend(stack[index], std::ranges::count(onHost, index) != 0);
  for (size_t index : onHost)
    stack[index] = moveTo(c10::kCPU, std::move(stack[index]));
  ValueList clones;
  for (size_t index : cloned)
    stack[index] = cloneTensors(stack[index], clones);

  // A string in a tensor's place names the written argument that it aliases,
  // and a tensor in a generator's place is that generator's state.
  std::vector<Generator> generators;
  bool writes = !cloned.empty() || !inPlace.empty();
  for (size_t i = 0; writes && i < stack.size(); ++i) {
    const c10::Argument &parameter = handle.schema().arguments()[i];
    if (stack[i].isString() && takes(parameter, c10::TypeKind::TensorType))
      stack[i] = stack[parameterIndex(stack[i].toStringRef())];
    else if (stack[i].isTensor() &&
             takes(parameter, c10::TypeKind::GeneratorType))
      stack[i] = generators.emplace_back(stack[i].toTensor()).live;
  }

  try {
    if (!drawsMasks || !drawMask(stack))
      handle.callBoxed(stack);
  } catch (c10::Error &error) {
    error.add_context("in " + subject + advice);
    throw;
  }

  for (Generator &generator : generators)
    generator.state.copy_(generator.live.get_state());
  loans.settle(subject);

  size_t count = 0;
  std::ranges::move(clones, std::back_inserter(stack));
  for (c10::IValue &value : stack) {
    if (leavesDevice)
      value = moveTo(device, std::move(value));
    store(std::move(value), count, registers);
  }
  stack.clear();
  if (count != results.size())
    fail(subject, ": expected ", results.size(), " results, got ", count);
}

void EagerCall::store(c10::IValue value, size_t &count,
                      Registers &registers) const {
  if (value.isList()) {
    for (const c10::IValue &item : value.toListRef())
      store(item, count, registers);
    return;
  }
  size_t index = count++;
  if (index >= results.size())
    return;
  if (value.isTensor() && !value.toTensor().defined())
    value = c10::IValue();
  if (!Registers::fits(results[index], value))
    Registers::failToFit(results[index], value, describeResult(index));
  registers.write(results[index], std::move(value));
}

} // namespace aten_aot
