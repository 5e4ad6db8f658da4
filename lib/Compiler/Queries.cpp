//===- Queries.cpp - What a front end asks about the dialect --------------===//

#include "aten-aot/Compiler/Queries.h"

#include "aten-aot/Dialect/ATen/Operator.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

void aten_aot::printOperatorsAsJSON(raw_ostream &os) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<aten::ATenDialect>();
  json::Array overloads;
  for (RegisteredOperationName name : context.getRegisteredOperations()) {
    StringRef op = name.getStringRef();
    if (const auto *definition = aten::lookupOperator(op, &context))
      for (const aten::Schema &schema : definition->overloads)
        overloads.push_back(json::Object{{"op", op},
                                         {"overload", schema.getCallee()},
                                         {"schema", schema.text}});
  }
  os << json::Value(std::move(overloads)) << '\n';
}

void aten_aot::printRefusedLines(StringRef text, raw_ostream &os) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<aten::ATenDialect, func::FuncDialect>();
  context.printOpOnDiagnostic(false);
  std::string reason;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (reason.empty())
      reason = diagnostic.str();
  });
  SmallVector<StringRef> lines;
  text.split(lines, '\n');
  json::Array refusals;
  for (auto [index, line] : llvm::enumerate(lines)) {
    reason.clear();
    if (!parseSourceString<ModuleOp>(line.str(), ParserConfig(&context)))
      refusals.push_back(json::Object{
          {"line", index + 1},
          {"reason", json::isUTF8(reason) ? reason : json::fixUTF8(reason)}});
  }
  os << json::Value(std::move(refusals)) << '\n';
}
