//===- ATenOps.td - Calls, sizes and the boundary of a program ------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_ATENOPS_TD
#define ATEN_AOT_DIALECT_ATEN_ATENOPS_TD

include "aten-aot/Dialect/ATen/ATenDialect.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

def ATen_CallOp : ATen_Op<"call", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Call any PyTorch operator";
  let description = [{
    `arguments` maps the schema's names to values: `#aten.operand<i>`, an i64,
    an f64, a bool, a string, `unit` for None, a type for a dtype, a pair of f64
    for a complex number, or an array of these. `reason` says why the compiler
    left the operator to eager PyTorch.

        %v, %i = aten.call "aten.topk.default"(self = %x, k = 2)
            : (tensor<8xf32>) -> (tensor<2xf32>, tensor<2xi64>)
  }];
  let arguments = (ins StrAttr:$callee,
                       DictionaryAttr:$arguments,
                       Variadic<AnyType>:$inputs,
                       OptionalAttr<FlatSymbolRefAttr>:$decomposition,
                       UnitAttr:$effectful,
                       OptionalAttr<StrArrayAttr>:$mutated,
                       OptionalAttr<ArrayAttr>:$dim_orders,
                       OptionalAttr<StrAttr>:$reason);
  let results = (outs Variadic<AnyType>:$outputs);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

// A body is a private function, and is compiled as an entry point is. It may
// hold checks and draws, or never end, so both ops have an effect.
class ATen_ControlOp<string mnemonic, dag leading, string prefix>
    : ATen_Op<mnemonic, [MemoryEffects<[MemWrite]>,
                         DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con(leading, (ins Variadic<AnyType>:$inputs,
                                     OptionalAttr<ArrayAttr>:$dim_orders));
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = prefix # [{
    `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)
  }];
  let hasVerifier = 1;
}

def ATen_IfOp : ATen_ControlOp<"if",
    (ins AnyType:$condition, FlatSymbolRefAttr:$then_body,
         FlatSymbolRefAttr:$else_body),
    "$condition `:` type($condition) `then` $then_body `else` $else_body"> {
  let summary = "Call one of two bodies";
  let description = [{
    The condition is an i1, or a tensor of one element.

        %y = aten.if %p : tensor<i1> then @a else @b(%x)
            : (tensor<8xf32>) -> tensor<8xf32>
  }];
}

def ATen_WhileOp : ATen_ControlOp<"while",
    (ins FlatSymbolRefAttr:$test, FlatSymbolRefAttr:$step), "$test `do` $step"> {
  let summary = "Call a body for as long as another returns true";
  let description = [{
    Both take all the operands. Each step replaces the first of them by its
    results, which in the end are the op's.

        %y = aten.while @test do @step(%x, %w)
            : (tensor<8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  }];
}

//===----------------------------------------------------------------------===//
// Sizes and other scalars
//===----------------------------------------------------------------------===//

def ATen_ConstantOp : ATen_Op<"constant", [Pure]> {
  let summary = "A scalar, or any literal as an opaque value";
  let arguments = (ins AnyAttr:$value);
  let results = (outs AnyTypeOf<[Index, F64, I1, NoneType, ATen_OpaqueType]>:$result);
  let assemblyFormat = "custom<Literal>($value) attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def ATen_SymSizeOp : ATen_Op<"sym_size", [
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Read a size, and check its range if it has one";
  let description = [{
    `min` and `max` are checked on each call.
    `example` is the size in the example inputs. It only guides the cost models.
  }];
  let arguments = (ins AnyRankedTensor:$source, I64Attr:$dim,
                       OptionalAttr<I64Attr>:$min, OptionalAttr<I64Attr>:$max,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$example);
  let results = (outs Index:$result);
  let assemblyFormat = "$source `[` $dim `]` attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def ATen_BindSizesOp : ATen_Op<"bind_sizes", [
    Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Name the dynamic sizes of a tensor";
  let description = "Takes one size for each `?`, in order, and returns the same tensor.";
  let arguments = (ins AnyRankedTensor:$source, Variadic<Index>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source ` ` `[` $sizes `]` attr-dict `:` type($source)";
  let hasVerifier = 1;
}

defvar symKinds = [
  ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["FloorDiv", "floordiv"],
  ["Mod", "mod"], ["Min", "min"], ["Max", "max"], ["Pow", "pow"],
  ["Neg", "neg"], ["Abs", "abs"], ["Eq", "eq"], ["Ne", "ne"], ["Lt", "lt"],
  ["Le", "le"], ["Gt", "gt"], ["Ge", "ge"], ["And", "and"], ["Or", "or"],
  ["Xor", "xor"], ["Not", "not"], ["Select", "select"], ["TrueDiv", "truediv"],
  ["Sqrt", "sqrt"], ["Log2", "log2"], ["ToFloat", "to_float"],
  ["Floor", "floor"], ["Ceil", "ceil"], ["Trunc", "trunc"], ["Round", "round"]];

def ATen_SymKind : I32EnumAttr<"SymKind", "an operation on symbolic scalars",
    !foreach(i, !range(symKinds),
             I32EnumAttrCase<symKinds[i][0], i, symKinds[i][1]>)> {
  let cppNamespace = "::aten_aot::aten";
}

def ATen_SymOp : ATen_Op<"sym", [Pure]> {
  let summary = "Compute on symbolic scalars, as Python does";
  let description = "The operands have one type. `truediv`, `sqrt` and `log2` are for floats.";
  let arguments = (ins ATen_SymKind:$kind, Variadic<ATen_Scalar>:$inputs);
  let results = (outs ATen_Scalar:$result);
  let assemblyFormat = [{
    $kind $inputs attr-dict `:` functional-type($inputs, $result)
  }];
  let hasVerifier = 1;
}

def ATen_CheckOp : ATen_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fail the call unless a condition holds";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
}

//===----------------------------------------------------------------------===//
// The boundary
//===----------------------------------------------------------------------===//

def ATen_GlobalOp : ATen_Op<"global", [Symbol]> {
  let summary = "A parameter, buffer or constant";
  let description = "It is contiguous. Without a value here, it is in the weights file under its first name.";
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<AnyStaticShapeTensor>:$type,
                       UnitAttr:$is_mutable,
                       OptionalAttr<StrArrayAttr>:$names,
                       OptionalAttr<ElementsAttr>:$value);
  let assemblyFormat = [{
    (`mutable` $is_mutable^)? $sym_name (`names` $names^)? ``
    custom<GlobalValue>($type, $value) attr-dict
  }];
  let hasVerifier = 1;
}

def ATen_LoadOp : ATen_Op<"load", [
    Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The content of a global when the call began";
  let description = "With `packed`, it is the bytes of a global that is stored two elements to a byte.";
  let arguments = (ins FlatSymbolRefAttr:$global, UnitAttr:$packed);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "(`packed` $packed^)? $global attr-dict `:` type($result)";
}

def ATen_InputOp : ATen_Op<"input", [
    AttrSizedOperandSegments, AllTypesMatch<["source", "result"]>,
    MemoryEffects<[MemWrite]>]> {
  let summary = "Check a tensor argument, and give it known strides";
  let description = [{
    A tensor with other strides is copied, or with `exact` refused. If there is
    a `storage_offset`, the tensor must have it.
  }];
  let arguments = (ins AnyRankedTensor:$source,
                       Variadic<Index>:$sizes, Variadic<Index>:$strides,
                       DenseI64ArrayAttr:$static_sizes,
                       DenseI64ArrayAttr:$static_strides,
                       UnitAttr:$exact,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$storage_offset);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `sizes` custom<DynamicIndexList>($sizes, $static_sizes)
    `strides` custom<DynamicIndexList>($strides, $static_strides)
    attr-dict `:` type($source)
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$source,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$sizes,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$strides)>];
  let extraClassDeclaration = [{
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedSizes();
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedStrides();
  }];
  let hasVerifier = 1;
}

def ATen_WriteOp : ATen_Op<"write", [
    AllTypesMatch<["destination", "value"]>, MemoryEffects<[MemWrite]>]> {
  let summary = "Store into an input or a mutable global, on return";
  let description = "Every read sees the old content.";
  let arguments = (ins AnyRankedTensor:$destination, AnyRankedTensor:$value);
  let assemblyFormat = "$destination `,` $value attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def ATen_AllocateOp : ATen_Op<"allocate", [AllTypesMatch<["source", "result"]>]> {
  let summary = "New storage that holds a value";
  let description = "`dim_order` lists the dimensions in memory, outermost first.";
  let arguments = (ins AnyRankedTensor:$source, DenseI64ArrayAttr:$dim_order);
  let results = (outs Res<AnyRankedTensor, "", [MemAlloc]>:$result);
  let assemblyFormat = "$source `dim_order` $dim_order attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def ATen_ShareOp : ATen_Op<"share", [Pure, AttrSizedOperandSegments]> {
  let summary = "A result that is a window on another tensor's storage";
  let description = "The base is an input, a global or an `aten.allocate`. The offset counts from its first element.";
  let arguments = (ins AnyRankedTensor:$base, Variadic<Index>:$offset,
                       Variadic<Index>:$sizes, Variadic<Index>:$strides,
                       DenseI64ArrayAttr:$static_offset,
                       DenseI64ArrayAttr:$static_sizes,
                       DenseI64ArrayAttr:$static_strides);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $base `offset` custom<DynamicIndexList>($offset, $static_offset)
    `sizes` custom<DynamicIndexList>($sizes, $static_sizes)
    `strides` custom<DynamicIndexList>($strides, $static_strides)
    attr-dict `:` type($base) `->` type($result)
  }];
  let extraClassDeclaration = [{
    ::mlir::OpFoldResult getMixedOffset();
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedSizes();
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedStrides();
  }];
  let hasVerifier = 1;
}

#endif // ATEN_AOT_DIALECT_ATEN_ATENOPS_TD
