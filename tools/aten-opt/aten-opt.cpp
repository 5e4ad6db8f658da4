//===- aten-opt.cpp - Run the compiler's passes one by one ----------------===//

#include "aten-aot/Compiler/Registration.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/raw_ostream.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  aten_aot::registerDialects(registry);
  aten_aot::registerPasses();
  llvm::cl::SetVersionPrinter(
      [](llvm::raw_ostream &os) { os << "aten-opt " ATEN_AOT_VERSION "\n"; });
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "Runs aten-aot's passes on MLIR\n", registry));
}
