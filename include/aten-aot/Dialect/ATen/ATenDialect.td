//===- ATenDialect.td - The aten dialect, its type and its attribute ------===//

#ifndef ATEN_AOT_DIALECT_ATEN_ATENDIALECT_TD
#define ATEN_AOT_DIALECT_ATEN_ATENDIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def ATenDialect : Dialect {
  let name = "aten";
  let cppNamespace = "::aten_aot::aten";
  let summary = "PyTorch's operators on tensor values";
  let description = [{
    A functional program of ATen operators, with what eager PyTorch does at its
    boundary. docs/dialect.md gives the syntax.

    | Attribute | On | Meaning |
    |---|---|---|
    | `aten.version` | A module | The version of the format |
    | `aten.weights` | A module | Its safetensors file |
    | `aten.weights_digest` | A module | The digest that the file must have |
    | `aten.checked` | A module | `check-aten-module` has accepted it |
    | `aten.python_signature` | A function | How Python's arguments and results map to its own |
    | `aten.variant_of` | A function | The entry point that it stands in for, at sizes of 0 and 1 |
    | `aten.carried` | A loop's step | How many of its arguments are carried. Nothing else sees their storage, so the step may update it. |
    | `aten.name` | An argument or a result | Its name |
    | `aten.equals` | An argument | The literal that the trace baked in |
    | `aten.required` | An argument with `aten.equals` | The caller may not leave it out |
    | `aten.optional` | A global | A swap of weights may leave it out |
    | `aten.range` | A global of integers that is not mutable | The least and the most that it may hold, now and after a swap. A small range is stored in fewer bits. |
    | `aten.persistent` | A mutable global | It is in the model's state dict |
    | `aten.library` | A call | It is meant for a GPU's library, and is no fallback. Its results are new tensors. |
    | `aten.prefers_library` | A declared operator | Tuning has found that a GPU's library is faster for it, or with `false` that generated code is |
    | `aten.in_place` | A call | It writes the buffers of its operands, which nothing else needs any more. Without this the runtime makes copies. |
  }];
  let discardableAttrs = (ins
    "::mlir::IntegerAttr":$version,
    "::mlir::StringAttr":$weights,
    "::mlir::StringAttr":$weights_digest,
    "::mlir::UnitAttr":$checked,
    "::mlir::StringAttr":$python_signature,
    "::mlir::StringAttr":$variant_of,
    "::mlir::IntegerAttr":$carried,
    "::mlir::StringAttr":$name,
    "::mlir::Attribute":$equals,
    "::mlir::UnitAttr":$required,
    "::mlir::UnitAttr":$optional,
    "::mlir::DenseI64ArrayAttr":$range,
    "::mlir::UnitAttr":$persistent,
    "::mlir::UnitAttr":$library,
    "::mlir::BoolAttr":$prefers_library,
    "::mlir::UnitAttr":$in_place);
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
  private:
    void addDeclaredOperators();
  }];
}

def ATen_OpaqueType : TypeDef<ATenDialect, "Opaque"> {
  let mnemonic = "opaque";
  let summary = "value that only eager calls look into";
}

def ATen_OperandAttr : AttrDef<ATenDialect, "Operand"> {
  let mnemonic = "operand";
  let summary = "the place of an SSA operand among an operator's arguments";
  let parameters = (ins "unsigned":$index);
  let assemblyFormat = "`<` $index `>`";
}

def ATen_Scalar : AnyTypeOf<[Index, F64, I1]>;

class ATen_Op<string mnemonic, list<Trait> traits = []>
    : Op<ATenDialect, mnemonic, traits>;

#endif // ATEN_AOT_DIALECT_ATEN_ATENDIALECT_TD
