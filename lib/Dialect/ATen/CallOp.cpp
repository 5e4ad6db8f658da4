//===- CallOp.cpp - A call of any PyTorch operator ------------------------===//

#include "Arguments.h"
#include "aten-aot/Dialect/ATen/Writes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace aten_aot::aten {

ParseResult CallOp::parse(OpAsmParser &parser, OperationState &state) {
  std::string callee;
  if (parser.parseString(&callee))
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  ParsedArguments arguments;
  if (parseArguments(parser, AsmParser::Delimiter::Paren, arguments))
    return failure();
  if (!arguments.positional.empty())
    return parser.emitError(loc, "expected every argument as 'name = value'");

  auto &properties = state.getOrAddProperties<Properties>();
  properties.callee = parser.getBuilder().getStringAttr(callee);
  properties.arguments = arguments.keywords.getDictionary(parser.getContext());
  if (parseSignature(parser, arguments, state))
    return failure();
  return verifyInherentAttrs(state.name, state.attributes,
                             [&] { return parser.emitError(loc); });
}

void CallOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getCalleeAttr() << '(';
  printArguments(printer, *this, sortByOperand(getArguments()), 0);
  printer << ')';
  printer.printOptionalAttrDict((*this)->getAttrs(), {"callee", "arguments"});
  printSignature(printer, getOperandTypes(), getResultTypes());
}

LogicalResult CallOp::verify() {
  SmallVector<StringRef, 3> parts;
  getCallee().split(parts, '.');
  if (parts.size() != 3 || llvm::is_contained(parts, ""))
    return emitOpError("expected a callee of the form "
                       "\"namespace.name.overload\", got ")
           << getCalleeAttr();
  for (NamedAttribute attribute : (*this)->getDiscardableAttrs())
    if (!attribute.getName().getValue().contains('.'))
      return emitOpError("has no attribute named ") << attribute.getName();
  if (failed(verifyArguments(*this, getArguments(), getDimOrdersAttr())))
    return failure();
  return verifyWrites(*this);
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FlatSymbolRefAttr name = getDecompositionAttr();
  if (!name)
    return success();
  auto function = symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, name);
  if (!function || function.isPublic() || function.isExternal())
    return emitOpError("expected the decomposition ")
           << name << " to be a private function with a body";
  auto type =
      FunctionType::get(getContext(), getOperandTypes(), getResultTypes());
  if (function.getFunctionType() != type)
    return emitOpError("expected a decomposition of type ")
           << type << ", got " << function.getFunctionType();
  return success();
}

void CallOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getEffectful())
    effects.emplace_back(MemoryEffects::Write::get());
}

} // namespace aten_aot::aten
