//===- Queries.h - What a front end asks about the dialect ------*- C++ -*-===//

#ifndef ATEN_AOT_COMPILER_QUERIES_H
#define ATEN_AOT_COMPILER_QUERIES_H

#include "llvm/Support/raw_ostream.h"

namespace aten_aot {

/// Prints a JSON list with the `op`, the `overload` and the `schema` of each
/// overload of each declared operator.
void printOperatorsAsJSON(llvm::raw_ostream &os);

/// Each line of `text` is a module. Prints a JSON list with the `line`, from 1,
/// and the `reason` of each that does not parse or verify. So the importer
/// learns where an op is stricter than eager.
void printRefusedLines(llvm::StringRef text, llvm::raw_ostream &os);

} // namespace aten_aot

#endif // ATEN_AOT_COMPILER_QUERIES_H
