//===- DecodeBody.cpp - Scopes, labels and calls --------------------------===//

#include "Decoder.h"

#include <algorithm>
#include <charconv>

namespace aten_aot::simulator {

constexpr size_t maxNesting = 32;
constexpr size_t maxLocalBytes = size_t(512) * 1024;

void Decoder::decodeKernel(const FunctionText &text) {
  Scope parameters;
  for (size_t i = 0; i < text.parameters.size(); ++i)
    parameters.symbols[text.parameters[i].name] = {
        Space::Parameter, text.parameters[i].type, Sink,
        kernel.parameters[i].offset, kernel.parameters[i].bytes};
  decodeBody(*text.body, std::move(parameters));
  emit(Opcode::Exit);
}

void Decoder::decodeBody(Cursor cursor, Scope parameters) {
  if (frames.size() == maxNesting)
    reject("calls nest too deeply; recursion is not supported");
  frames.emplace_back().scopes.push_back(std::move(parameters));
  decodeBlock(cursor);
  for (const Branch &branch : scope().branches)
    rejectLine(kernel.code[branch.step].line,
               concat("unknown label '", branch.label, "'"));
  for (size_t step : frames.back().returns)
    kernel.code[step].offset = kernel.code.size();
  frames.pop_back();
  statement.guard = Sink;
}

void Decoder::decodeBlock(Cursor &cursor) {
  if (frames.back().scopes.size() == maxNesting)
    rejectLine(cursor.line(), "braces nest too deeply");
  frames.back().scopes.emplace_back();
  size_t outerLocalTop = localTop;

  cursor.expect("{");
  while (!cursor.accept("}")) {
    statement = {};
    statement.line = cursor.line();
    statement.firstStep = kernel.code.size();
    spendBudget();
    if (cursor.peek() == "{") {
      decodeBlock(cursor);
      continue;
    }
    if (decodeDirective(cursor))
      continue;
    if (cursor.accept("@")) {
      bool negated = cursor.accept("!");
      Operand guard;
      guard.text = cursor.name();
      statement.guard = read(guard, predicateType);
      statement.guardNegated = negated;
    }
    std::string_view word = cursor.name();
    if (statement.guard == Sink && cursor.accept(":")) {
      if (!scope().labels.emplace(word, kernel.code.size()).second)
        reject(concat("the label '", word, "' is defined twice"));
      continue;
    }
    parseStatement(cursor, word);
    decodeStatement();
  }

  Scope inner = std::move(scope());
  frames.back().scopes.pop_back();
  for (const Branch &branch : inner.branches) {
    auto label = inner.labels.find(branch.label);
    if (label == inner.labels.end())
      scope().branches.push_back(branch);
    else
      kernel.code[branch.step].offset = label->second;
  }
  localTop = outerLocalTop;
}

bool Decoder::decodeDirective(Cursor &cursor) {
  std::string_view word = cursor.peek();
  if (word == ".loc") {
    cursor.skipLine();
  } else if (word == ".pragma") {
    cursor.skipPast(";");
  } else if (word == ".reg" || word == ".local" || word == ".param" ||
             word == ".shared") {
    cursor.next();
    Declaration declaration = cursor.declaration();
    declare(word, declaration);
    while (cursor.accept(",")) {
      cursor.declarator(declaration);
      declare(word, declaration);
    }
    cursor.expect(";");
  } else {
    return false;
  }
  return true;
}

void Decoder::declare(std::string_view space, const Declaration &declaration) {
  Symbol symbol;
  symbol.type = declaration.type;
  if (space == ".reg") {
    if (declaration.registers) {
      scope().families[declaration.name] = declaration;
      return;
    }
    symbol.slot = allocate(declaration.type.isWide() ? 2 : 1);
  } else if (space == ".shared") {
    symbol = allocateShared(declaration);
  } else {
    // The arguments of a call live in local memory too.
    symbol.space = Space::Local;
    symbol.address = allocateLocal(declaration.bytes, declaration.alignment);
    symbol.bytes = declaration.bytes;
  }
  if (!scope().symbols.emplace(declaration.name, symbol).second)
    reject(concat("'", declaration.name, "' is defined twice"));
}

uint64_t Decoder::allocateLocal(size_t bytes, size_t alignment) {
  uint64_t address = alignUp(localTop, alignment);
  localTop = address + bytes;
  kernel.localBytes = std::max(kernel.localBytes, localTop);
  if (localTop > maxLocalBytes)
    reject("a thread has at most 512 KiB of local memory");
  return address;
}

Symbol Decoder::allocateShared(const Declaration &declaration) {
  // All arrays without a size start at one address, after the static ones.
  if (!declaration.bytes) {
    kernel.dynamicSharedAlignment =
        std::max(kernel.dynamicSharedAlignment, declaration.alignment);
    return {Space::Shared, declaration.type, DynamicSharedAddress};
  }
  size_t address = alignUp(kernel.sharedBytes, declaration.alignment);
  kernel.sharedBytes = address + declaration.bytes;
  if (kernel.sharedBytes > defaultSharedLimit)
    reject(concat("the kernel has ", kernel.sharedBytes,
                  " bytes of static shared memory, and the limit is ",
                  defaultSharedLimit));
  return {Space::Shared, declaration.type, Sink, address, declaration.bytes};
}

static Slot findSpecialRegister(std::string_view name) {
  static constexpr std::pair<std::string_view, Slot> vectors[] = {
      {"%tid.", ThreadId},
      {"%ntid.", BlockSize},
      {"%ctaid.", BlockId},
      {"%nctaid.", GridSize}};
  for (auto [prefix, slot] : vectors)
    if (name.starts_with(prefix) && name.size() == prefix.size() + 1 &&
        name.back() >= 'x' && name.back() <= 'z')
      return slot + (name.back() - 'x');
  return name == "%laneid" ? LaneId : Sink;
}

Symbol Decoder::lookup(std::string_view name) {
  std::string_view prefix =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint64_t index = UINT64_MAX;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(),
                  index);

  std::deque<Scope> &scopes = frames.back().scopes;
  for (auto outer = scopes.rbegin(); outer != scopes.rend(); ++outer) {
    if (auto found = outer->symbols.find(name); found != outer->symbols.end())
      return found->second;
    auto family = outer->families.find(prefix);
    if (family != outer->families.end() && index < *family->second.registers) {
      Type type = family->second.type;
      return outer->symbols[name] = {std::nullopt, type,
                                     allocate(type.isWide() ? 2 : 1)};
    }
  }
  if (Slot slot = findSpecialRegister(name))
    return {std::nullopt, b32, slot};
  if (auto found = module.variables.find(name); found != module.variables.end())
    return found->second;
  if (auto found = module.shared.find(name); found != module.shared.end()) {
    if (!moduleShared.contains(name))
      moduleShared[name] = allocateShared(found->second);
    return moduleShared[name];
  }
  reject(concat("unknown name '", name, "'"));
}

void Decoder::parseStatement(Cursor &cursor, std::string_view mnemonic) {
  statement.mnemonic = mnemonic;
  statement.opcode = mnemonic.substr(0, mnemonic.find('.'));
  for (size_t dot = statement.opcode.size(); dot < mnemonic.size();) {
    size_t end = std::min(mnemonic.find('.', dot + 1), mnemonic.size());
    statement.modifiers.push_back(mnemonic.substr(dot + 1, end - dot - 1));
    dot = end;
  }
  if (cursor.accept(";"))
    return;
  do
    statement.operands.push_back(cursor.operand());
  while (cursor.accept(","));
  cursor.expect(";");
}

void Decoder::decodeStatement() {
  if (opcode() == "call")
    return decodeCall();
  if (opcode() == "bra") {
    take("uni");
    scope().branches.push_back({kernel.code.size(), operand(0).text});
    emit(Opcode::Branch);
  } else if (opcode() == "ret" && frames.size() > 1) {
    take("uni");
    frames.back().returns.push_back(kernel.code.size());
    emit(Opcode::Branch);
  } else if (opcode() == "ret" || opcode() == "exit") {
    take("uni");
    emit(Opcode::Exit);
  } else if (opcode() == "trap") {
    emit(Opcode::Trap);
  } else if (take("f32x2")) {
    decodeFloatPair(*this);
  } else if (auto isSigned = takeOneOf({"u16x2", "s16x2"})) {
    decodeIntegerPair(*this, *isSigned);
  } else if (!decodeMemory(*this) && !decodeBits(*this) &&
             !decodeComparison(*this) && !decodeConversion(*this) &&
             !decodeSynchronization(*this) && !decodeMatrix(*this) &&
             !decodeCopy(*this)) {
    Type type = takeType();
    type.isFloating() ? decodeFloat(*this, type) : decodeInteger(*this, type);
  }
  finishStatement();
}

void Decoder::finishStatement() {
  if (!statement.modifiers.empty())
    reject(concat("unknown modifier '.", statement.modifiers[0], "' in '",
                  statement.mnemonic, "'"));
  if (statement.operandsUsed != operandCount() ||
      std::ranges::any_of(statement.operands, [](const Operand &each) {
        return !each.second.empty();
      }))
    reject(concat("'", statement.mnemonic, "' has too many operands"));
  if (statement.firstStep < kernel.code.size())
    kernel.code[statement.firstStep].startsStatement = true;
}

void Decoder::decodeCall() {
  take("uni");
  size_t position = 0;
  std::vector<Operand> results, arguments;
  if (operand(0).kind == Operand::List)
    results = operand(position++).elements;
  std::string_view name = operand(position++).text;
  if (position < operandCount())
    arguments = operand(position).elements;

  auto found = module.functions.find(name);
  bool isAssertion = name == "__assertfail" && !arguments.empty();
  if (found == module.functions.end() || (!found->second.body && !isAssertion))
    reject(concat("the function '", name, "' is not defined"));
  const FunctionText &callee = found->second;

  Scope parameters;
  auto bind = [&](const std::vector<Declaration> &formal,
                  const std::vector<Operand> &actual) {
    if (formal.size() != actual.size())
      reject(concat("the call does not match the declaration of '", name, "'"));
    for (size_t i = 0; i < formal.size(); ++i) {
      Symbol symbol = lookup(actual[i].text);
      if (symbol.space != Space::Local || symbol.bytes != formal[i].bytes)
        reject(concat("'", actual[i].text, "' must be a .param variable of ",
                      formal[i].bytes, " bytes"));
      parameters.symbols[formal[i].name] = symbol;
    }
  };
  bind(callee.results, results);
  bind(callee.parameters, arguments);

  if (!callee.body) {
    Slot message = temporary(), address = addressOf(lookup(arguments[0].text));
    Instruction &load = emit(Opcode::Load);
    load.space = Space::Local;
    load.elementBytes = 8;
    load.address = address;
    load.operands[0] = message;
    emit(Opcode::Assert).address = message;
    return finishStatement();
  }

  // Lanes whose guard is false branch around the inlined body.
  std::optional<size_t> skip;
  if (statement.guard != Sink) {
    skip = kernel.code.size();
    emit(Opcode::Branch).guardNegated = !statement.guardNegated;
  }
  finishStatement();
  decodeBody(*callee.body, std::move(parameters));
  if (skip)
    kernel.code[*skip].offset = kernel.code.size();
}

} // namespace aten_aot::simulator
