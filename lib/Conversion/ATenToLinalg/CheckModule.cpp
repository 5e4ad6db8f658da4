//===- CheckModule.cpp - Refuse what is not an exported model -------------===//

#include "Bodies.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/ATen/Limits.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace aten_aot {

#define GEN_PASS_DEF_CHECKATENMODULEPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

/// The newest `aten.version` that this compiler reads.
static constexpr int64_t kFormatVersion = 2;

/// Only sizes may be read from an argument before its `aten.input`.
static LogicalResult checkInput(aten::InputOp input) {
  for (Operation *user : input.getSource().getUsers()) {
    if (user == input || isa<aten::SymSizeOp>(user))
      continue;
    if (isa<aten::InputOp>(user))
      return user->emitError("expected one aten.input for each argument");
    if (user->isBeforeInBlock(input))
      return user->emitError("uses an argument before its aten.input");
  }
  return success();
}

static LogicalResult checkFunction(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("expected a function with one block");
  if (function->hasAttr(aten::kCarriedAttr))
    return function.emitError("expected no ")
           << aten::kCarriedAttr << ", which the compiler sets";
  for (TypeRange types :
       {function.getArgumentTypes(), function.getResultTypes()})
    for (Type type : types)
      if (failed(aten::verifyValueType(function, type)))
        return failure();
  for (Operation &op : function.front()) {
    if (isa<aten::GlobalOp>(op))
      return op.emitError("expected globals outside functions");
    if (!isa_and_present<aten::ATenDialect>(op.getDialect()) &&
        !isa<func::ReturnOp>(op))
      return op.emitError("expected only aten ops in a function, got ")
             << op.getName();
  }
  if (!isa<func::ReturnOp>(function.front().back()))
    return function.emitError("expected the function to end in a return");
  for (auto input : function.getOps<aten::InputOp>())
    if (failed(checkInput(input)))
      return failure();
  return success();
}

/// A variant may fix the sizes of a tensor, and bake in an integer.
static bool areAlike(func::FuncOp variant, func::FuncOp general,
                     unsigned number) {
  auto agreeOn = [&](StringRef name) {
    return variant.getArgAttr(number, name) == general.getArgAttr(number, name);
  };
  Type own = variant.getArgumentTypes()[number];
  Type other = general.getArgumentTypes()[number];
  if (!agreeOn(aten::kNameAttr))
    return false;
  if (isa<TensorType>(own) && isa<TensorType>(other))
    return cast<TensorType>(own).getElementType() ==
           cast<TensorType>(other).getElementType();
  if (agreeOn(aten::kEqualsAttr))
    return own == other;
  return other.isIndex() && !isa<TensorType>(own) &&
         variant.getArgAttrOfType<IntegerAttr>(number, aten::kEqualsAttr);
}

static LogicalResult checkVariant(func::FuncOp variant, StringAttr name) {
  if (variant.isPrivate())
    return variant.emitError("expected a variant to be a public function");
  auto general =
      SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(variant, name);
  if (!general || general.isPrivate() || general->hasAttr(aten::kVariantOfAttr))
    return variant.emitError("expected aten.variant_of to name an entry point "
                             "that is no variant, got ")
           << name;
  if (variant.getNumArguments() != general.getNumArguments() ||
      variant.getNumResults() != general.getNumResults())
    return variant.emitError("expected as many inputs and results as ")
           << name << " has";
  for (unsigned number = 0; number < variant.getNumArguments(); ++number)
    if (!areAlike(variant, general, number))
      return variant.emitError("expected input ")
             << number << " to have the name, dtype and baked-in value that "
             << "it has in " << name;
  for (unsigned number = 0; number < variant.getNumResults(); ++number)
    if (variant.getResultAttr(number, aten::kNameAttr) !=
        general.getResultAttr(number, aten::kNameAttr))
      return variant.emitError("expected result ")
             << number << " to have the name that it has in " << name;
  return success();
}

namespace {
/// Counts ops as if all decompositions were inlined, which can take a short
/// text to any size.
struct OpCounter {
  explicit OpCounter(ModuleOp module) : symbols(module) {}

  uint64_t count(func::FuncOp function, unsigned depth = 0) {
    // A function that reaches itself adds nothing.
    if (depth > aten::kMaxDecompositionDepth ||
        !counts.try_emplace(function).second)
      return counts.lookup(function);
    uint64_t total = function.front().getOperations().size();
    for (aten::CallOp call : function.getOps<aten::CallOp>())
      if (FlatSymbolRefAttr name = call.getDecompositionAttr())
        total += count(symbols.lookup<func::FuncOp>(name.getAttr()), depth + 1);
    return counts[function] = std::min(total, aten::kMaxOps + 1);
  }

  SymbolTable symbols;
  DenseMap<Operation *, uint64_t> counts;
};
} // namespace

static LogicalResult checkOpCount(ModuleOp module) {
  OpCounter counter(module);
  uint64_t total = 0;
  for (auto function : module.getOps<func::FuncOp>())
    total += counter.count(function);
  if (total <= aten::kMaxOps)
    return success();
  return emitError(module.getLoc(), "expected at most ")
         << aten::kMaxOps << " ops, counting those of decompositions";
}

static LogicalResult checkModule(ModuleOp module) {
  auto version = module->getAttrOfType<IntegerAttr>(aten::kVersionAttr);
  if (version && (version.getInt() < 1 || version.getInt() > kFormatVersion))
    return emitError(module.getLoc(), "the model has format version ")
           << version.getInt() << ", but this compiler reads up to version "
           << kFormatVersion;
  for (Operation &op : *module.getBody()) {
    if (auto function = dyn_cast<func::FuncOp>(op)) {
      auto general = function->getAttrOfType<StringAttr>(aten::kVariantOfAttr);
      if (failed(checkFunction(function)) ||
          (general && failed(checkVariant(function, general))))
        return failure();
    } else if (!isa<aten::GlobalOp>(op)) {
      return op.emitError(
                 "expected only functions and globals in a model, got ")
             << op.getName();
    }
  }
  return success(succeeded(lowering::collectBodies(module)) &&
                 succeeded(checkOpCount(module)));
}

namespace {
struct CheckATenModulePass
    : impl::CheckATenModulePassBase<CheckATenModulePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module->hasAttr(aten::kCheckedAttr))
      return;
    if (failed(checkModule(module)))
      return signalPassFailure();
    module->setAttr(aten::kCheckedAttr, UnitAttr::get(&getContext()));
  }
};
} // namespace

} // namespace aten_aot
