//===- Decoder.cpp - Modifiers, operands and steps ------------------------===//

#include "Decoder.h"

#include <algorithm>

namespace aten_aot::simulator {

void Decoder::reject(const std::string &message) const {
  rejectLine(statement.line, message);
}

void Decoder::require(bool supported) const {
  if (!supported)
    reject(concat("unknown instruction '", statement.mnemonic, "'"));
}

void Decoder::requireArchitecture(int architecture) const {
  if (module.architecture < architecture)
    reject(concat("'", statement.mnemonic, "' needs sm_", architecture,
                  ", and the target is sm_", module.architecture));
}

bool Decoder::take(std::string_view modifier) {
  auto found = std::ranges::find(statement.modifiers, modifier);
  if (found == statement.modifiers.end())
    return false;
  statement.modifiers.erase(found);
  return true;
}

std::optional<unsigned>
Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  for (unsigned i = 0; i < choices.size(); ++i)
    if (take(choices.begin()[i]))
      return i;
  return std::nullopt;
}

std::optional<unsigned>
Decoder::takeNextOf(std::initializer_list<std::string_view> choices) {
  auto found = std::ranges::find_first_of(statement.modifiers, choices);
  if (found == statement.modifiers.end())
    return std::nullopt;
  auto position =
      unsigned(std::ranges::find(choices, *found) - choices.begin());
  statement.modifiers.erase(found);
  return position;
}

Type Decoder::takeType() {
  auto found =
      std::ranges::find_if(statement.modifiers, [](std::string_view name) {
        return findType(name).has_value();
      });
  require(found != statement.modifiers.end());
  Type type = *findType(*found);
  statement.modifiers.erase(found);
  return type;
}

std::optional<int> Decoder::takeRounding() {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (auto index = takeOneOf({"rn", "rz", "rm", "rp"}))
    return modes[*index];
  return std::nullopt;
}

const Operand &Decoder::operand(size_t index) {
  if (index >= operandCount())
    reject(concat("'", statement.mnemonic, "' has too few operands"));
  statement.operandsUsed = std::max(statement.operandsUsed, index + 1);
  return statement.operands[index];
}

std::optional<Operand> Decoder::takeSecondResult() {
  if (operand(0).second.empty())
    return std::nullopt;
  Operand second;
  second.text = std::exchange(statement.operands[0].second, {});
  if (statement.guard != Sink && operand(0).text != "_" &&
      lookup(operand(0).text).slot == statement.guard)
    reject("a guard that is also one of two results is not supported");
  return second;
}

static bool fits(Type held, Type wanted, bool allowsWider) {
  return held.bits == wanted.bits || (allowsWider && held.bits > wanted.bits);
}

Slot Decoder::read(const Operand &source, Type type) {
  if (source.kind == Operand::Number) {
    std::optional<uint64_t> bits =
        literalBits(source.text, source.negated, type);
    if (!bits)
      reject(concat("'", source.text,
                    "' is not a number of the instruction's type"));
    return constant(*bits);
  }
  if (source.kind != Operand::Name || (source.negated && type != predicateType))
    reject("expected a register or a number");
  if (source.text == "WARP_SZ")
    return constant(warpSize);

  Symbol symbol = lookup(source.text);
  if (symbol.space) {
    if (!type.isInteger() ||
        type.bits < (symbol.space == Space::Global ? 64 : 32))
      reject(concat("the address of '", source.text,
                    "' does not fit the instruction's type"));
    return apply(vectorized([](uint64_t a, uint64_t b) { return a + b; }),
                 {addressOf(symbol), constant(source.offset)});
  }
  bool isSpecial = symbol.slot < FirstFreeSlot;
  if (source.offset ||
      !fits(symbol.type, type,
            statement.allowsWider || (isSpecial && type.bits == 16)))
    reject(concat("'", source.text, "' is not a register of ", type.bits,
                  " bits"));
  return source.negated ? logicalNot(*this, symbol.slot) : symbol.slot;
}

/// Parameters have no memory here, so one whose address is taken gets a copy.
uint64_t Decoder::spillParameter(const Symbol &parameter) {
  uint64_t address = allocateLocal(parameter.bytes, /*alignment=*/16);
  size_t width = parameter.bytes % 4 ? 1 : 4;
  for (size_t offset = 0; offset < parameter.bytes; offset += width) {
    spendBudget();
    Slot value = loadParameter(parameter.address + offset, width);
    Slot place = constant(address + offset);
    Instruction &store = emit(Opcode::Store);
    store.space = Space::Local;
    store.address = place;
    store.elementBytes = uint8_t(width);
    store.elements = 1;
    store.operands = {value};
  }
  return address;
}

Slot Decoder::addressOf(const Symbol &variable) {
  if (variable.space == Space::Parameter)
    return constant(spillParameter(variable));
  return variable.slot != Sink ? variable.slot : constant(variable.address);
}

Symbol Decoder::destination(const Operand &target, Type type) {
  if (target.kind != Operand::Name || target.negated || target.offset)
    reject("expected a register for the result");
  if (target.text == "_")
    return {std::nullopt, type, Sink};
  Symbol symbol = lookup(target.text);
  if (symbol.space || symbol.slot < FirstFreeSlot ||
      !fits(symbol.type, type, statement.allowsWider))
    reject(concat("'", target.text, "' is not a writable register of ",
                  type.bits, " bits"));
  return symbol;
}

void Decoder::write(const Operand &target, Type type, Slot value) {
  Symbol symbol = destination(target, type);
  bool wide = symbol.type.isWide();
  if (symbol.type.bits > type.bits) {
    value = extend(value, type);
    if (wide)
      value = widen(value, type.isSigned());
  }
  if (statement.lastResultIsWide == wide && kernel.code.back().result == value)
    kernel.code.back().result = symbol.slot;
  else if (symbol.slot != value)
    copy(symbol.slot, value, wide);
  statement.lastResultIsWide.reset();
}

Instruction &Decoder::emit(Opcode opcode) {
  statement.lastResultIsWide.reset();
  Instruction &step = kernel.code.emplace_back();
  step.opcode = opcode;
  step.line = statement.line;
  step.guard = statement.guard;
  step.guardNegated = statement.guardNegated;
  return step;
}

void Decoder::spendBudget() {
  if (module.budget-- == 0)
    reject("the module is too large once its calls are inlined and its "
           "parameters copied");
}

Slot Decoder::allocate(unsigned rows) {
  constexpr Slot maxSlots = 1 << 19;
  if (kernel.slots > maxSlots)
    reject("the kernel has too many registers");
  return std::exchange(kernel.slots, kernel.slots + rows);
}

Slot Decoder::temporary() {
  if (statement.temporariesUsed == temporaries.size())
    temporaries.push_back(allocate(2));
  return temporaries[statement.temporariesUsed++];
}

Slot Decoder::constant(uint64_t bits) {
  Slot &slot = kernel.constants[bits];
  if (slot == Sink)
    slot = allocate(2);
  return slot;
}

Slot Decoder::loadParameter(size_t offset, size_t bytes) {
  kernel.parameterLoads.push_back({allocate(2), offset, bytes});
  return kernel.parameterLoads.back().slot;
}

void Decoder::noteSharedAccess(unsigned bytes) {
  kernel.sharedGranule = std::min(kernel.sharedGranule, bytes);
}

Slot Decoder::apply(Operation operation, std::initializer_list<Slot> sources,
                    int rounding) {
  require(operation.compute != nullptr);
  Instruction &step = emit(Opcode::Compute);
  step.compute = operation.compute;
  step.rounding = rounding;
  step.result = temporary();
  std::ranges::copy(sources, step.operands.begin());
  statement.lastResultIsWide = operation.wide;
  return step.result;
}

void Decoder::copy(Slot to, Slot from, bool wide) {
  apply(wide ? vectorized([](uint64_t a) { return a; })
             : vectorized([](uint32_t a) { return a; }),
        {from});
  kernel.code.back().result = to;
  statement.lastResultIsWide.reset();
}

Slot Decoder::extend(Slot value, Type type) {
  if (type.bits >= 32)
    return value;
  if (!type.isSigned())
    return apply(vectorized([](uint32_t a, uint32_t mask) { return a & mask; }),
                 {value, constant((1u << type.bits) - 1)});
  return apply(type.bits == 8
                   ? vectorized([](uint32_t a) { return int32_t(int8_t(a)); })
                   : vectorized([](uint32_t a) { return int32_t(int16_t(a)); }),
               {value});
}

Slot Decoder::widen(Slot value, bool isSigned) {
  return apply(isSigned ? vectorized([](int32_t a) { return int64_t(a); })
                        : vectorized([](uint32_t a) { return uint64_t(a); }),
               {value});
}

} // namespace aten_aot::simulator
