//===- Refusals.cpp - Which calls the declared ops do not take ------------===//

#include "aten-aot/Compiler/Refusals.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

void aten_aot::printRefusedLines(StringRef text, raw_ostream &os) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<aten::ATenDialect, func::FuncDialect>();
  context.printOpOnDiagnostic(false);
  ScopedDiagnosticHandler ignored(&context, [](Diagnostic &) {});
  SmallVector<StringRef> lines;
  text.split(lines, '\n');
  for (auto [index, line] : llvm::enumerate(lines))
    if (!parseSourceString<ModuleOp>(line.str(), ParserConfig(&context)))
      os << index << '\n';
}
