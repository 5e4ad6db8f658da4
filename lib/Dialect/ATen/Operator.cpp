//===- Operator.cpp - The hooks that declared operators share -------------===//

#include "aten-aot/Dialect/ATen/Operator.h"

#include "Arguments.h"

#include "aten-aot/Dialect/ATen/Operator.cpp.inc"

using namespace mlir;

namespace aten_aot::aten {

static const OperatorDefinition *getDefinition(RegisteredOperationName name) {
  auto *interface = name.getInterface<Operator>();
  return interface ? &interface->getDefinition() : nullptr;
}

const OperatorDefinition *lookupOperator(StringRef name, MLIRContext *context) {
  auto registered = RegisteredOperationName::lookup(name, context);
  return registered ? getDefinition(*registered) : nullptr;
}

void printOperators(raw_ostream &os) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<ATenDialect>();
  auto names = llvm::to_vector(context.getRegisteredOperations());
  llvm::sort(names, [](OperationName left, OperationName right) {
    return left.getStringRef() < right.getStringRef();
  });
  for (RegisteredOperationName name : names)
    if (const OperatorDefinition *definition = getDefinition(name))
      for (const Schema &schema : definition->overloads)
        os << name << '\t' << schema.text << '\n';
}

Operation *createOperator(OpBuilder &builder, CallOp call) {
  OperationState state(call.getLoc(), call.getCallee().rsplit('.').first);
  state.addOperands(call.getInputs());
  state.addTypes(call.getResultTypes());
  state.addAttribute("arguments", call.getArguments());
  if (ArrayAttr orders = call.getDimOrdersAttr())
    state.addAttribute("dim_orders", orders);
  return builder.create(state);
}

CallOp createCall(OpBuilder &builder, Operation *op) {
  return CallOp::create(
      builder, op->getLoc(), op->getResultTypes(),
      builder.getStringAttr(Invocation(op).getSchema().getCallee()),
      op->getAttrOfType<DictionaryAttr>("arguments"), op->getOperands(),
      /*decomposition=*/nullptr, /*effectful=*/nullptr, /*mutated=*/nullptr,
      op->getAttrOfType<ArrayAttr>("dim_orders"), /*reason=*/nullptr);
}

static LogicalResult reportNoOverload(InFlightDiagnostic error,
                                      const OperatorDefinition &definition) {
  error << "has no overload that takes these arguments";
  for (const Schema &schema : definition.overloads)
    error.attachNote() << "candidate: " << schema.text;
  return error;
}

ParseResult parseOperator(OpAsmParser &parser, OperationState &state,
                          const OperatorDefinition &definition) {
  ParsedArguments arguments;
  if (parseArguments(parser, AsmParser::Delimiter::None, arguments) ||
      parseSignature(parser, arguments, state))
    return failure();
  const Schema *schema =
      definition.resolve(arguments.positional, arguments.keywords.getAttrs(),
                         ValueRange(state.operands).getTypes());
  if (!schema)
    return reportNoOverload(parser.emitError(parser.getNameLoc()), definition);
  for (auto [parameter, value] :
       llvm::zip(schema->parameters, arguments.positional))
    arguments.keywords.append(parameter.name, value);
  state.addAttribute("arguments",
                     arguments.keywords.getDictionary(parser.getContext()));
  return success();
}

void printOperator(OpAsmPrinter &printer, Operation *op) {
  auto stored = op->getAttrOfType<DictionaryAttr>("arguments");
  SmallVector<NamedAttribute> arguments;
  // The tensors and numbers that lead a call need no names.
  size_t positionalCount = 0;
  for (auto [index, parameter] :
       llvm::enumerate(Invocation(op).getSchema().parameters)) {
    std::optional<NamedAttribute> argument = stored.getNamed(parameter.name);
    if (!argument)
      continue;
    arguments.push_back(*argument);
    bool isData = parameter.kind == Parameter::Kind::Tensor ||
                  (parameter.kind == Parameter::Kind::Scalar &&
                   parameter.defaultText.empty());
    if (index == positionalCount && isData && !parameter.isKeywordOnly)
      ++positionalCount;
  }
  printer << ' ';
  SmallVector<Value> operands =
      printArguments(printer, op, arguments, positionalCount);
  printer.printOptionalAttrDict(op->getAttrs(), {"arguments"});
  printSignature(printer, ValueRange(operands).getTypes(),
                 op->getResultTypes());
}

LogicalResult verifyOperator(Operation *op) {
  auto arguments = op->getAttrOfType<DictionaryAttr>("arguments");
  if (!arguments)
    return op->emitOpError("expected a dictionary named 'arguments'");
  for (NamedAttribute attribute : op->getAttrs())
    if (!attribute.getName().getValue().contains('.') &&
        attribute.getName() != "arguments" &&
        attribute.getName() != "dim_orders")
      return op->emitOpError("expected no attribute but 'dim_orders', got ")
             << attribute.getName();
  if (failed(verifyArguments(op, arguments, op->getAttr("dim_orders"))))
    return failure();

  const OperatorDefinition &definition = cast<Operator>(op).getDefinition();
  if (!definition.resolve({}, arguments.getValue(), op->getOperandTypes()))
    return reportNoOverload(op->emitOpError(), definition);
  if (Objection objection = Invocation(op).checkTypes())
    return op->emitOpError(*objection);
  return success();
}

} // namespace aten_aot::aten
