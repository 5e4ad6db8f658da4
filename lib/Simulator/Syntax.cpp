//===- Syntax.cpp - The tokens, types and operands of PTX -----------------===//

#include "Syntax.h"

#include <algorithm>
#include <bit>
#include <charconv>

namespace aten_aot::simulator {

void rejectLine(uint32_t line, const std::string &message) {
  throw Finding{Finding::Kind::InvalidPTX, message,
                concat("PTX line ", line, ": ", message)};
}

static bool isDigit(char c) { return c >= '0' && c <= '9'; }
static bool startsName(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         c == '$' || c == '%';
}

/// The length of the name, number, directive or mnemonic that starts `text`.
static size_t wordLength(std::string_view text) {
  bool decimal = isDigit(text[0]);
  size_t end = 1;
  for (; end < text.size(); ++end) {
    char c = text[end];
    if (text.substr(end).starts_with("::"))
      ++end;
    else if (c == '+' || c == '-') {
      if (!decimal || (text[end - 1] != 'e' && text[end - 1] != 'E'))
        break;
    } else if (c == '.' ? text[0] == '.' : !startsName(c) && !isDigit(c))
      break;
    decimal &= !startsName(c) || c == 'e' || c == 'E';
  }
  return end;
}

std::vector<Token> tokenize(std::string_view ptx) {
  std::vector<Token> tokens;
  uint32_t line = 1;
  while (!ptx.empty()) {
    char c = ptx[0];
    size_t length = 1;
    if (c == '\n') {
      ++line;
    } else if (ptx.starts_with("//")) {
      length = std::min(ptx.find('\n'), ptx.size());
    } else if (ptx.starts_with("/*")) {
      length = ptx.find("*/", 2);
      if (length == ptx.npos)
        rejectLine(line, "the comment does not end");
      length += 2;
      line += std::count(ptx.begin(), ptx.begin() + length, '\n');
    } else if (c != ' ' && c != '\t' && c != '\r') {
      if (c == '"') {
        length = ptx.find_first_of("\"\n", 1);
        if (length == ptx.npos || ptx[length++] != '"')
          rejectLine(line, "the string does not end");
      } else if (startsName(c) || isDigit(c) || c == '.') {
        length = wordLength(ptx);
      } else if (c < '!' || c > '~') {
        rejectLine(line, concat("unexpected byte ", unsigned(uint8_t(c))));
      }
      tokens.push_back({ptx.substr(0, length), line});
    }
    ptx.remove_prefix(length);
  }
  tokens.push_back({{}, line});
  return tokens;
}

std::optional<Type> findType(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> types[] = {
      {"b32", b32},
      {"b64", b64},
      {"f32", f32},
      {"f64", f64},
      {"pred", predicateType},
      {"s32", {Type::Signed, 32}},
      {"s64", {Type::Signed, 64}},
      {"u32", {Type::Unsigned, 32}},
      {"u64", {Type::Unsigned, 64}},
      {"b8", {Type::Bits, 8}},
      {"b16", {Type::Bits, 16}},
      {"s8", {Type::Signed, 8}},
      {"s16", {Type::Signed, 16}},
      {"u8", {Type::Unsigned, 8}},
      {"u16", {Type::Unsigned, 16}},
      {"f16", {Type::Half, 16}},
      {"f16x2", {Type::Half, 32}},
      {"bf16", {Type::BFloat, 16}},
      {"bf16x2", {Type::BFloat, 32}}};
  for (auto [spelling, type] : types)
    if (spelling == name)
      return type;
  return std::nullopt;
}

template <typename T, typename... Base>
static std::optional<T> parseWhole(std::string_view text, Base... base) {
  T value;
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, value, base...);
  return error == std::errc() && stop == end ? std::optional(value)
                                             : std::nullopt;
}

static char radixLetter(std::string_view text) {
  return text.size() > 2 && text[0] == '0' ? char(text[1] | 0x20) : '\0';
}

static std::optional<uint64_t> parseInteger(std::string_view text) {
  if (text.ends_with('U'))
    text.remove_suffix(1);
  char radix = radixLetter(text);
  if (radix == 'x' || radix == 'b')
    return parseWhole<uint64_t>(text.substr(2), radix == 'x' ? 16 : 2);
  return parseWhole<uint64_t>(text, text.starts_with('0') ? 8 : 10);
}

std::optional<uint64_t> literalBits(std::string_view text, bool negative,
                                    Type type) {
  if (std::optional<uint64_t> integer = parseInteger(text)) {
    if (type.isFloating())
      return std::nullopt;
    if (type == predicateType)
      return *integer != 0;
    return negative ? -*integer : *integer;
  }
  if (type.bits < 32 || (type.kind != Type::Float && type.kind != Type::Bits))
    return std::nullopt;

  std::optional<double> value;
  char radix = radixLetter(text);
  if (radix == 'f' || radix == 'd') {
    unsigned width = radix == 'f' ? 32 : 64;
    auto bits = parseWhole<uint64_t>(text.substr(2), 16);
    if (!bits || text.size() != 2 + width / 4)
      return std::nullopt;
    if (width == type.bits)
      return *bits ^ uint64_t(negative) << (width - 1);
    value = width == 32 ? std::bit_cast<float>(uint32_t(*bits))
                        : std::bit_cast<double>(*bits);
  } else if (text.find_first_of(".eE") != text.npos && isDigit(text[0])) {
    value = parseWhole<double>(text);
  }
  if (!value)
    return std::nullopt;
  double number = negative ? -*value : *value;
  return type.isWide() ? std::bit_cast<uint64_t>(number)
                       : std::bit_cast<uint32_t>(float(number));
}

void Cursor::expected(std::string_view what) const {
  rejectLine(line(), concat("expected ", what, ", found ",
                            atEnd() ? "the end of the text"
                                    : concat("'", peek().substr(0, 80), "'")));
}

std::string_view Cursor::next() {
  if (atEnd())
    expected("more");
  return token++->text;
}

bool Cursor::accept(std::string_view text) {
  if (peek() != text)
    return false;
  ++token;
  return true;
}

void Cursor::expect(std::string_view text) {
  if (!accept(text))
    expected(concat("'", text, "'"));
}

void Cursor::skipLine() {
  for (uint32_t first = line(); !atEnd() && line() == first;)
    ++token;
}

void Cursor::skipPast(std::string_view text) {
  while (!atEnd() && peek() != text)
    ++token;
  expect(text);
}

void Cursor::skipBraces() {
  expect("{");
  for (size_t depth = 1; depth; ++token) {
    if (atEnd())
      expected("'}'");
    depth += peek() == "{";
    depth -= peek() == "}";
  }
}

std::string_view Cursor::name() {
  if (atEnd() || !startsName(peek()[0]))
    expected("a name");
  return next();
}

uint64_t Cursor::number(uint64_t limit) {
  std::optional<uint64_t> value = parseInteger(peek());
  if (!value || *value > limit)
    expected(value ? concat("a number up to ", limit) : "a number");
  ++token;
  return *value;
}

uint64_t Cursor::optionalOffset() {
  if (!accept("+") && peek() != "-")
    return 0;
  return accept("-") ? -number() : number();
}

Operand Cursor::scalarOperand() {
  Operand operand;
  operand.negated = accept("-");
  if (!atEnd() && isDigit(peek()[0])) {
    operand.kind = Operand::Number;
    operand.text = next();
    return operand;
  }
  if (operand.negated)
    expected("a number");
  operand.negated = accept("!");
  operand.text = name();
  operand.offset = optionalOffset();
  return operand;
}

Operand Cursor::operand() {
  Operand operand;
  if (accept("[")) {
    operand.kind = Operand::Address;
    operand.text = name();
    operand.offset = optionalOffset();
    expect("]");
  } else if (peek() == "{" || peek() == "(") {
    operand.kind = next() == "{" ? Operand::Vector : Operand::List;
    if (operand.kind == Operand::List && accept(")"))
      return operand;
    do
      operand.elements.push_back(scalarOperand());
    while (accept(","));
    expect(operand.kind == Operand::Vector ? "}" : ")");
  } else {
    operand = scalarOperand();
    if (accept("|"))
      operand.second = name();
  }
  return operand;
}

Declaration Cursor::declaration() {
  auto alignment = [&]() -> size_t {
    if (!accept(".align"))
      return 1;
    uint64_t value = number(4096);
    if (!std::has_single_bit(value))
      rejectLine(line(), "an alignment must be a power of two");
    return value;
  };
  Declaration declaration;
  declaration.alignment = alignment();
  std::optional<Type> type =
      peek().starts_with('.') ? findType(peek().substr(1)) : std::nullopt;
  if (!type)
    expected("a type");
  ++token;
  declaration.type = *type;
  declaration.alignment =
      std::max<size_t>(declaration.alignment, type->bytes());
  // These describe what a parameter points to.
  if (accept(".ptr")) {
    if (!accept(".global"))
      accept(".const");
    alignment();
  }
  declarator(declaration);
  return declaration;
}

void Cursor::declarator(Declaration &declaration) {
  constexpr size_t maxBytes = size_t(1) << 28;
  declaration.name = name();
  declaration.bytes = declaration.type.bytes();
  declaration.registers.reset();
  if (accept("<")) {
    declaration.registers = number();
    expect(">");
    return;
  }
  while (accept("[")) {
    declaration.bytes *=
        peek() == "]"
            ? 0
            : number(maxBytes / std::max<size_t>(declaration.bytes, 1));
    expect("]");
  }
}

} // namespace aten_aot::simulator
