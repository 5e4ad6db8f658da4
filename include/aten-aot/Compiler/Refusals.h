//===- Refusals.h - Which calls the declared ops do not take ----*- C++ -*-===//

#ifndef ATEN_AOT_COMPILER_REFUSALS_H
#define ATEN_AOT_COMPILER_REFUSALS_H

#include "llvm/Support/raw_ostream.h"

namespace aten_aot {

/// Each line of `text` is a module. Prints the index of each that does not
/// parse or verify. So the importer learns where an op is stricter than eager.
void printRefusedLines(llvm::StringRef text, llvm::raw_ostream &os);

} // namespace aten_aot

#endif // ATEN_AOT_COMPILER_REFUSALS_H
