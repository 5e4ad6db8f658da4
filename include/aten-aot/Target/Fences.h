//===- Fences.h - Keep LLVM from changing float results ---------*- C++ -*-===//

#ifndef ATEN_AOT_TARGET_FENCES_H
#define ATEN_AOT_TARGET_FENCES_H

namespace llvm {
class Module;
} // namespace llvm

namespace aten_aot {

/// InstCombine takes a select around a float cast for a minimum or a maximum,
/// and then loses the sign of a zero. A fence hides the cast from it.
void fenceFloatCasts(llvm::Module &module);
/// For after InstCombine, where fences would hinder the choice of instructions.
void removeFences(llvm::Module &module);

} // namespace aten_aot

#endif // ATEN_AOT_TARGET_FENCES_H
