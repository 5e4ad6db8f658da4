//===- Base.td - The class of all declared operators ----------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_OPERATORS_BASE_TD
#define ATEN_AOT_DIALECT_ATEN_OPERATORS_BASE_TD

include "aten-aot/Dialect/ATen/Operator.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Quoted<list<string> items> {
  string text = "{" # !interleave(
      !foreach(item, items, "R\"schema(" # item # ")schema\""), ", ") # "}";
}

// `overloads` are PyTorch's schemas, less the operator's name. `typeRule` names
// a function in TypeRules.h, and `promoted` the arguments whose dtypes promote.
//
// Join a global `defvar` with !strconcat, since `#` would paste its name.
//
// There are hundreds of these ops, so each generates as little C++ as it can.
class ATen_Operator<string name, string typeRule, list<string> overloads,
                    list<string> promoted = []>
    : ATen_Op<name, [NoMemoryEffect, OperatorInterface]> {
  let summary = "torch.ops.aten." # name;
  let arguments = (ins Variadic<AnyType>);
  let results = (outs Variadic<AnyType>);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins), [{ /* See createOperator. */ }]>];
  let extraClassDeclaration = [{
    static const OperatorDefinition &getDefinition() {
      static const OperatorDefinition definition(
          }] # Quoted<!foreach(o, overloads, name # o)>.text # ", "
             # typeRule # ", " # Quoted<promoted>.text # [{);
      return definition;
    }
    static ::mlir::ParseResult parse(::mlir::OpAsmParser &parser,
                                     ::mlir::OperationState &state) {
      return parseOperator(parser, state, getDefinition());
    }
    void print(::mlir::OpAsmPrinter &printer) { printOperator(printer, *this); }
  }];
}

#endif // ATEN_AOT_DIALECT_ATEN_OPERATORS_BASE_TD
