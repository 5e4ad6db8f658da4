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
  }];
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
