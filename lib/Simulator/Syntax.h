//===- Syntax.h - The tokens, types and operands of PTX ---------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_SYNTAX_H
#define ATEN_AOT_LIB_SIMULATOR_SYNTAX_H

#include "Program.h"

namespace aten_aot::simulator {

[[noreturn]] void rejectLine(uint32_t line, const std::string &message);

struct Token {
  /// Empty at the end of the text.
  std::string_view text;
  uint32_t line;
};

/// Drops comments, and appends the empty token.
std::vector<Token> tokenize(std::string_view ptx);

struct Type {
  enum Kind { Bits, Unsigned, Signed, Float, Half, BFloat, Predicate };
  Kind kind = Bits;
  /// Of the whole value: 32 for `f16x2`.
  unsigned bits = 32;

  bool isInteger() const { return kind <= Signed; }
  bool isSigned() const { return kind == Signed; }
  bool isFloating() const { return kind == Float || isHalf(); }
  bool isHalf() const { return kind == Half || kind == BFloat; }
  bool isPair() const { return isHalf() && bits == 32; }
  bool isWide() const { return bits == 64; }
  unsigned bytes() const { return bits / 8; }
  bool operator==(const Type &) const = default;
};
constexpr Type b32 = {Type::Bits, 32}, b64 = {Type::Bits, 64},
               f32 = {Type::Float, 32}, f64 = {Type::Float, 64},
               predicateType = {Type::Predicate, 1};

/// `name` has no leading dot.
std::optional<Type> findType(std::string_view name);

/// The bits of a literal, when it is used as `type`.
std::optional<uint64_t> literalBits(std::string_view text, bool negative,
                                    Type type);

struct Operand {
  enum Kind { Name, Number, Address, Vector, List };
  Kind kind = Name;
  std::string_view text;
  /// `!p`, or `-1`.
  bool negated = false;
  /// As in `[name+4]`.
  uint64_t offset = 0;
  /// The `p` of `d|p`.
  std::string_view second;
  /// Of `{a, b}` and `(a, b)`.
  std::vector<Operand> elements;
};

/// A variable, register or parameter, after its state space.
struct Declaration {
  std::string_view name;
  Type type;
  size_t alignment = 1;
  /// Zero for `name[]`.
  size_t bytes = 0;
  /// The 4 of `%r<4>`.
  std::optional<uint64_t> registers;
};

/// A position among tokens. Copying it saves the position.
class Cursor {
public:
  explicit Cursor(const Token *token) : token(token) {}

  std::string_view peek() const { return token->text; }
  uint32_t line() const { return token->line; }
  bool atEnd() const { return peek().empty(); }
  std::string_view next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Skips a directive that ends with its line.
  void skipLine();
  void skipPast(std::string_view text);
  /// Skips `{ ... }`.
  void skipBraces();

  std::string_view name();
  uint64_t number(uint64_t limit = UINT64_MAX);
  Operand operand();
  /// Reads `.align 4 .b8 name[16]`.
  Declaration declaration();
  /// Reads one more name of the same type.
  void declarator(Declaration &declaration);

  [[noreturn]] void expected(std::string_view what) const;

private:
  Operand scalarOperand();
  uint64_t optionalOffset();

  const Token *token;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_SYNTAX_H
