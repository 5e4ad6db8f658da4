//===- Function.h - A function in the form that the interpreter runs ------===//
//
// Program.fbs says what each instruction does. Decoding takes the look-ups out
// of a call: fields are plain, operators are resolved, and messages have their
// subjects. Lists of registers are borrowed from the artifact.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_FUNCTION_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_FUNCTION_H

#include "Runtime/Eager/EagerCall.h"
#include "Runtime/Interpreter/Signature.h"

#include <unordered_map>
#include <variant>

namespace aten_aot {
namespace op {

using Indices = std::span<const uint32_t>;

struct Instruction;
using Region = std::vector<Instruction>;

/// A Layout whose sizes and strides are in scalar registers.
struct Shape {
  template <typename Table>
  static Shape of(const Table &table) {
    return {toScalarType(table.dtype()),
            {table.sizes()->data(), table.sizes()->size()},
            {table.strides()->data(), table.strides()->size()}};
  }

  c10::ScalarType dtype;
  Indices sizes;
  Indices strides;
};

struct Compute {
  fb::ScalarOpcode opcode;
  uint32_t result, a, b, c;
};

struct GetSize {
  uint32_t result, tensor, dim;
  int64_t min, max;
  std::string subject;
};

struct Check {
  uint32_t condition;
  std::string_view message;
  /// No operator has run yet, so the inputs alone are to blame.
  bool guardsInputs;
};

struct Conform {
  uint32_t result, source, alignment;
  bool exact;
  int64_t storageOffset;
  Shape shape;
  std::string subject;
};

struct Allocate {
  uint32_t result;
  Shape shape;
};

struct View {
  uint32_t result, base, offset;
  Shape shape;
};

struct Launch {
  uint32_t kernel, tasks, grain, inputCount;
  std::span<const fb::Pointer> pointers;
  Indices scalars;
  const fb::Launch *step;
};

struct Chain {
  std::vector<Launch> launches;
  uint32_t blocks;
};

struct Call {
  std::unique_ptr<const EagerCall> call;
  const fb::Call *step;
};

struct Copy {
  uint32_t destination, source;
  const fb::Copy *step;
};

struct LoadSlot {
  uint32_t result, slot;
};

struct StoreSlot {
  uint32_t slot, source;
};

struct Release {
  Indices values;
};

struct Move {
  std::span<const fb::Register> destinations, sources;
};

struct IsTrue {
  uint32_t result, tensor;
};

struct If {
  uint32_t condition;
  Region thenRegion, elseRegion;
};

struct While {
  uint32_t condition;
  Region head, body;
};

struct Instruction {
  std::variant<Compute, GetSize, Check, Conform, Allocate, View, Launch, Call,
               Copy, LoadSlot, StoreSlot, Release, Move, If, While, Chain,
               IsTrue>
      operation;
};

} // namespace op

struct Function {
  /// The signature is null for the init program.
  Function(const fb::Program &program, const fb::Function &function,
           const Signature *signature, c10::Device device);

  Registers newRegisters() const { return {scalars, valueCount}; }

  const fb::Program *program;
  const Signature *signature;
  std::vector<int64_t> scalars;
  uint32_t valueCount;
  op::Region body;
  std::vector<Operand> outputs;
  bool usesState = false;

  /// For messages, by scalar register: "dimension 0 of input 'x'".
  std::unordered_map<uint32_t, std::string> sizeOrigins;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_FUNCTION_H
