//===- Decoder.h - Turns a kernel's statements into steps -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_DECODER_H
#define ATEN_AOT_LIB_SIMULATOR_DECODER_H

#include "Lanes.h"
#include "Syntax.h"

#include <deque>
#include <unordered_map>

namespace aten_aot::simulator {

struct Symbol {
  /// None for a register.
  std::optional<Space> space;
  Type type;
  /// A register's row, or the rows that hold an address known only at launch.
  Slot slot = Sink;
  uint64_t address = 0;
  size_t bytes = 0;
};

struct FunctionText {
  std::vector<Declaration> results, parameters;
  /// At the opening brace. None if the function is only declared.
  std::optional<Cursor> body;
};

/// What a module declares outside its kernels.
struct ModuleScope {
  int architecture = 0;
  std::unordered_map<std::string_view, FunctionText> functions;
  std::unordered_map<std::string_view, Symbol> variables;
  /// Each kernel gives room to those that it uses.
  std::unordered_map<std::string_view, Declaration> shared;
  /// How many more statements may be read or made. It bounds the work of
  /// inlining calls and of copying parameters.
  size_t budget = 0;
};

class Decoder {
public:
  Decoder(ModuleScope &module, Kernel &kernel)
      : module(module), kernel(kernel) {}

  void decodeKernel(const FunctionText &text);

  // The current statement's mnemonic. Every modifier must be taken.

  std::string_view opcode() const { return statement.opcode; }
  bool take(std::string_view modifier);
  /// The position in `choices` of the first that is present.
  std::optional<unsigned>
  takeOneOf(std::initializer_list<std::string_view> choices);
  /// The same, for modifiers whose order matters: takes the earliest one.
  std::optional<unsigned>
  takeNextOf(std::initializer_list<std::string_view> choices);
  Type takeType();
  /// `.rn` and the like, as a mode of <cfenv>.
  std::optional<int> takeRounding();
  [[noreturn]] void reject(const std::string &message) const;
  /// Rejects the mnemonic as unknown unless `supported`.
  void require(bool supported) const;
  /// Rejects the statement if the module's `.target` is older.
  void requireArchitecture(int architecture) const;

  // Its operands. Every one must be used.

  const Operand &operand(size_t index);
  size_t operandCount() const { return statement.operands.size(); }
  /// Only loads, stores and conversions may use registers wider than the type.
  void allowWiderRegisters() { statement.allowsWider = true; }
  Slot read(const Operand &source, Type type);
  Slot read(size_t index, Type type) { return read(operand(index), type); }
  /// Reads an integer, and extends it to 32 bits if it has fewer.
  Slot readInteger(size_t index, Type type) {
    return extend(read(index, type), type);
  }
  Symbol destination(const Operand &target, Type type);
  /// Moves `value` to its register. The slot `value` is not valid afterwards.
  void write(const Operand &target, Type type, Slot value);
  void write(Type type, Slot value) { write(operand(0), type, value); }
  /// The `p` of a first operand `d|p`.
  std::optional<Operand> takeSecondResult();
  Symbol lookup(std::string_view name);
  Slot addressOf(const Symbol &variable);

  // Its steps. A temporary lasts until the statement ends.

  Instruction &emit(Opcode opcode);
  Slot temporary();
  Slot constant(uint64_t bits);
  Slot apply(Operation operation, std::initializer_list<Slot> sources,
             int rounding = FE_TONEAREST);
  void copy(Slot to, Slot from, bool wide);
  /// From 8 or 16 bits to 32.
  Slot extend(Slot value, Type type);
  /// From 32 bits to 64.
  Slot widen(Slot value, bool isSigned);
  Slot loadParameter(size_t offset, size_t bytes);
  void noteSharedAccess(unsigned bytes);
  void noteBarrier() { kernel.hasBarrier = true; }

private:
  struct Statement {
    uint32_t line = 0;
    std::string_view mnemonic, opcode;
    std::vector<std::string_view> modifiers;
    std::vector<Operand> operands;
    size_t operandsUsed = 0, firstStep = 0, temporariesUsed = 0;
    Slot guard = Sink;
    bool guardNegated = false, allowsWider = false;
    /// Whether the last step computes a temporary, and its width.
    std::optional<bool> lastResultIsWide;
  };
  struct Branch {
    size_t step;
    std::string_view label;
  };
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    /// `%r<4>` by its prefix. A member gets rows when it is first used.
    std::unordered_map<std::string_view, Declaration> families;
    std::unordered_map<std::string_view, size_t> labels;
    std::vector<Branch> branches;
  };
  /// A kernel's body, or one inlined call.
  struct Frame {
    std::deque<Scope> scopes;
    std::vector<size_t> returns;
  };

  void decodeBody(Cursor cursor, Scope parameters);
  void decodeBlock(Cursor &cursor);
  bool decodeDirective(Cursor &cursor);
  void declare(std::string_view space, const Declaration &declaration);
  Symbol allocateShared(const Declaration &declaration);
  uint64_t allocateLocal(size_t bytes, size_t alignment);
  uint64_t spillParameter(const Symbol &parameter);
  void parseStatement(Cursor &cursor, std::string_view mnemonic);
  void decodeStatement();
  void finishStatement();
  void decodeCall();
  void spendBudget();
  Slot allocate(unsigned rows);
  Scope &scope() { return frames.back().scopes.back(); }

  ModuleScope &module;
  Kernel &kernel;
  Statement statement;
  std::deque<Frame> frames;
  std::unordered_map<std::string_view, Symbol> moduleShared;
  std::vector<Slot> temporaries;
  size_t localTop = 0;
};

// Each decodes the current statement, or returns false if its opcode belongs to
// another family.
bool decodeBits(Decoder &decoder);
bool decodeComparison(Decoder &decoder);
bool decodeConversion(Decoder &decoder);
bool decodeCopy(Decoder &decoder);
bool decodeMatrix(Decoder &decoder);
bool decodeMemory(Decoder &decoder);
bool decodeSynchronization(Decoder &decoder);

// These share opcodes such as `add`, so the type chooses between them.
void decodeFloat(Decoder &decoder, Type type);
void decodeInteger(Decoder &decoder, Type type);
/// `.f32x2`.
void decodeFloatPair(Decoder &decoder);
/// `.u16x2` and `.s16x2`.
void decodeIntegerPair(Decoder &decoder, bool isSigned);

/// The 64-bit base of `[base+offset]`. A variable's name settles a generic
/// `space`.
Slot readAddress(Decoder &decoder, const Operand &address, Space &space);
/// A step that uses memory at `address`. The caller gives it its operands.
Instruction &emitAccess(Decoder &decoder, Opcode opcode, Space space,
                        const Operand &address, unsigned elementBytes,
                        size_t elements);

/// `.ftz`: a subnormal becomes a zero of the same sign.
Slot flushSubnormal(Decoder &decoder, Slot value, Type type);
/// `.sat`: clamps an f32 or f64 to [0, 1].
Slot saturate(Decoder &decoder, Slot value, Type type);
/// Converts the low 16 bits to f32.
Slot halfToFloat(Decoder &decoder, Slot value, Type type);
/// Rounds an f32 to the nearest f16 or bf16.
Slot floatToHalf(Decoder &decoder, Slot value, Type type);
/// Rounds an f64 once, to an f32 that f16 or bf16 holds exactly.
Slot roundToHalfPrecision(Decoder &decoder, Slot value, Type type,
                          int rounding);
/// Joins the low `bits` of two values.
Slot pack(Decoder &decoder, Slot low, Slot high, unsigned bits);
Slot shiftRight(Decoder &decoder, Slot value, unsigned bits);
Slot logicalNot(Decoder &decoder, Slot predicate);

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_DECODER_H
