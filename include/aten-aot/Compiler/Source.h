//===- Source.h - Read a file that is safe to parse -------------*- C++ -*-===//

#ifndef ATEN_AOT_COMPILER_SOURCE_H
#define ATEN_AOT_COMPILER_SOURCE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace aten_aot {

/// Reads MLIR text, without its byte-order mark. "-" is standard input. Refuses
/// text that is too long or nests too deeply for MLIR's recursive parser.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readSource(llvm::StringRef path);

} // namespace aten_aot

#endif // ATEN_AOT_COMPILER_SOURCE_H
