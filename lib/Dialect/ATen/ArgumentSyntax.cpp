//===- ArgumentSyntax.cpp - Parse and print operator arguments ------------===//

#include "Arguments.h"
#include "aten-aot/Dialect/ATen/DTypes.h"
#include "aten-aot/Dialect/ATen/Limits.h"
#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>
#include <cmath>

using namespace mlir;

namespace aten_aot::aten {

namespace {

/// Parses one value, and collects the SSA operands in it.
class ValueParser {
public:
  ValueParser(OpAsmParser &parser, ParsedArguments &arguments)
      : parser(parser), builder(parser.getBuilder()), arguments(arguments) {}

  ParseResult parse(Attribute &value, unsigned depth = 0);

  /// The rest of a value that begins with `word`.
  ParseResult parseAfterWord(SMLoc loc, StringRef word, Attribute &value);

private:
  ParseResult parseNumber(Attribute &value);
  ParseResult parseComplex(Attribute &value);

  OpAsmParser &parser;
  Builder &builder;
  ParsedArguments &arguments;
};

} // namespace

ParseResult ValueParser::parse(Attribute &value, unsigned depth) {
  SMLoc loc = parser.getCurrentLocation();
  OpAsmParser::UnresolvedOperand operand;
  if (OptionalParseResult parsed = parser.parseOptionalOperand(operand);
      parsed.has_value()) {
    value = OperandAttr::get(builder.getContext(), arguments.operands.size());
    arguments.operands.push_back(operand);
    return *parsed;
  }
  if (std::string text; succeeded(parser.parseOptionalString(&text))) {
    value = builder.getStringAttr(text);
    return success();
  }
  if (StringRef word; succeeded(parser.parseOptionalKeyword(&word)))
    return parseAfterWord(loc, word, value);
  if (*loc.getPointer() != '[')
    return parseNumber(value);

  if (depth == kMaxListDepth)
    return parser.emitError(loc, "lists nest deeper than ") << kMaxListDepth;
  SmallVector<Attribute> items;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parse(items.emplace_back(), depth + 1);
      }))
    return failure();
  value = builder.getArrayAttr(items);
  return success();
}

ParseResult ValueParser::parseAfterWord(SMLoc loc, StringRef word,
                                        Attribute &value) {
  if (word == "complex")
    return parseComplex(value);
  if (word == "true" || word == "false") {
    value = builder.getBoolAttr(word == "true");
  } else if (word == "none") {
    value = builder.getUnitAttr();
  } else if (word == "inf" || word == "nan") {
    value = builder.getF64FloatAttr(word == "inf" ? INFINITY : NAN);
  } else {
    Type dtype;
    {
      ScopedDiagnosticHandler silence(builder.getContext(),
                                      [](Diagnostic &) { return success(); });
      dtype = parseType(word, builder.getContext());
    }
    if (!dtype || !isDType(dtype))
      return parser.emitError(loc, "expected an argument, got '")
             << word << "'";
    value = TypeAttr::get(dtype);
  }
  return success();
}

ParseResult ValueParser::parseComplex(Attribute &value) {
  if (succeeded(parser.parseOptionalLess())) {
    FloatType part;
    if (parser.parseType(part) || parser.parseGreater())
      return failure();
    value = TypeAttr::get(ComplexType::get(part));
    return success();
  }
  Attribute real, imaginary;
  if (parser.parseLParen() || parseNumber(real) || parser.parseComma() ||
      parseNumber(imaginary) || parser.parseRParen())
    return failure();
  auto toDouble = [](Attribute part) {
    return Argument(part, nullptr).getNumber().value_or(0);
  };
  value = builder.getDenseF64ArrayAttr({toDouble(real), toDouble(imaginary)});
  return success();
}

ParseResult ValueParser::parseNumber(Attribute &value) {
  bool isNegative = succeeded(parser.parseOptionalMinus());
  SMLoc loc = parser.getCurrentLocation();
  // MLIR's parser cannot be asked which kind of number comes next.
  const char *end = loc.getPointer();
  while (llvm::isDigit(*end))
    ++end;

  double number = 0;
  if (succeeded(parser.parseOptionalKeyword("inf"))) {
    number = INFINITY;
  } else if (succeeded(parser.parseOptionalKeyword("nan"))) {
    number = NAN;
  } else if (end == loc.getPointer()) {
    return parser.emitError(loc, "expected an argument");
  } else if (*end == 'e' || *end == 'E') {
    return parser.emitError(loc, "expected a point before the exponent, as in "
                                 "1.0e-05");
  } else if (*end != '.') {
    APInt integer;
    if (parser.parseInteger(integer))
      return failure();
    integer = integer.sext(std::max(integer.getBitWidth(), 64U) + 1);
    if (isNegative)
      integer.negate();
    if (!integer.isSignedIntN(64))
      return parser.emitError(loc, "expected an integer that fits in 64 bits");
    value = builder.getI64IntegerAttr(integer.getSExtValue());
    return success();
  } else if (parser.parseFloat(number)) {
    return failure();
  }
  value = builder.getF64FloatAttr(isNegative ? -number : number);
  return success();
}

ParseResult parseArguments(OpAsmParser &parser, AsmParser::Delimiter delimiter,
                           ParsedArguments &arguments) {
  ValueParser values(parser, arguments);
  return parser.parseCommaSeparatedList(delimiter, [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringRef word;
    Attribute value;
    bool hasWord = succeeded(parser.parseOptionalKeyword(&word));
    if (hasWord && succeeded(parser.parseOptionalEqual())) {
      if (arguments.keywords.get(word))
        return parser.emitError(loc, "'") << word << "' is given twice";
      if (values.parse(value))
        return failure();
      arguments.keywords.append(word, value);
      return success();
    }
    if (!arguments.keywords.empty())
      return parser.emitError(loc, "expected 'name = value' after a keyword");
    if (hasWord ? values.parseAfterWord(loc, word, value) : values.parse(value))
      return failure();
    arguments.positional.push_back(value);
    return success();
  });
}

ParseResult parseSignature(OpAsmParser &parser,
                           const ParsedArguments &arguments,
                           OperationState &state) {
  Type type;
  if (parser.parseOptionalAttrDict(state.attributes) || parser.parseColon())
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseType(type))
    return failure();
  auto function = dyn_cast<FunctionType>(type);
  if (!function) {
    state.addTypes(type);
    return parser.resolveOperands(arguments.operands, type, state.operands);
  }
  state.addTypes(function.getResults());
  return parser.resolveOperands(arguments.operands, function.getInputs(), loc,
                                state.operands);
}

ParseResult parseLiteral(OpAsmParser &parser, Attribute &value) {
  SMLoc loc = parser.getCurrentLocation();
  ParsedArguments arguments;
  if (ValueParser(parser, arguments).parse(value))
    return failure();
  if (!arguments.operands.empty())
    return parser.emitError(loc, "expected a literal, got an SSA value");
  return success();
}

/// The shortest text that reads back as `number`. MLIR needs a point in it.
static std::string formatFloat(double number) {
  std::array<char, 32> buffer{};
  std::string text(
      buffer.data(),
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), number).ptr);
  if (std::isfinite(number) && text.find('.') == std::string::npos)
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

static void printValue(OpAsmPrinter &printer, Operation *op, Attribute value,
                       SmallVectorImpl<Value> &operands) {
  if (auto operand = dyn_cast<OperandAttr>(value)) {
    operands.push_back(op->getOperand(operand.getIndex()));
    printer << operands.back();
  } else if (auto items = dyn_cast<ArrayAttr>(value)) {
    printer << '[';
    llvm::interleaveComma(items, printer, [&](Attribute item) {
      printValue(printer, op, item, operands);
    });
    printer << ']';
  } else if (auto number = dyn_cast<FloatAttr>(value)) {
    printer << formatFloat(number.getValueAsDouble());
  } else if (auto parts = dyn_cast<DenseF64ArrayAttr>(value)) {
    printer << "complex(" << formatFloat(parts[0]) << ", "
            << formatFloat(parts[1]) << ')';
  } else if (isa<UnitAttr>(value)) {
    printer << "none";
  } else if (auto dtype = dyn_cast<TypeAttr>(value)) {
    printer << dtype.getValue();
  } else {
    printer.printAttributeWithoutType(value);
  }
}

void printLiteral(OpAsmPrinter &printer, Operation *op, Attribute value) {
  SmallVector<Value> operands;
  printValue(printer, op, value, operands);
}

SmallVector<Value> printArguments(OpAsmPrinter &printer, Operation *op,
                                  ArrayRef<NamedAttribute> arguments,
                                  size_t positionalCount) {
  SmallVector<Value> operands;
  for (auto [index, argument] : llvm::enumerate(arguments)) {
    if (index > 0)
      printer << ", ";
    if (index >= positionalCount)
      printer << argument.getName().getValue() << " = ";
    printValue(printer, op, argument.getValue(), operands);
  }
  return operands;
}

void printSignature(OpAsmPrinter &printer, TypeRange operands,
                    TypeRange results) {
  printer << " : ";
  if (results.size() == 1 &&
      llvm::all_of(operands, [&](Type type) { return type == results[0]; }))
    printer << results[0];
  else
    printer.printFunctionalType(operands, results);
}

} // namespace aten_aot::aten
