//===- PlanOps.td - The host plan --------------------------*- tablegen -*-===//

#ifndef ATEN_AOT_DIALECT_PLAN_PLANOPS_TD
#define ATEN_AOT_DIALECT_PLAN_PLANOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::aten_aot::plan";
  let summary = "What the runtime does around kernels";
  let description = [{
    In a plan every tensor is a buffer with known strides, and each op is one of
    the runtime's instructions. Sizes are computed with arith ops, and eager
    calls and the checks at the boundary remain aten ops.

    | Attribute | On | Meaning |
    |---|---|---|
    | `plan.kernel` | A function | It is a kernel |
    | `plan.init` | A function | It fills the slots, at load |
    | `plan.in_place` | A kernel | It writes into an input or state. For each tensor argument, the result that has the same memory, or -1. |
    | `plan.slices` | A kernel | Its results are pieces of larger buffers. Each has three numbers: the offset of its first element, its adjacent elements, and the distance between such runs. |
    | `plan.feeds_next` | A kernel | Only the next launch reads its one result, so that may slide through a small window |
    | `plan.fed_inputs` | A kernel | The arguments that are such a result |
    | `plan.steps` | Either of those | Four numbers for each group of tasks, as `Step` in Program.fbs has them |
    | `plan.schedule` | A kernel | The name of its schedule, for reports |
    | `plan.parts` | A kernel | So many adjacent tasks run faster together, on a CPU |
    | `plan.threads` | A kernel | The threads of a block, on a GPU |
    | `plan.shared_bytes` | A kernel | The dynamic shared memory that each launch must ask for, on a GPU |
    | `plan.errors` | A kernel | The messages of its checks, by the number that it returns |
    | `plan.index_error` | A `cf.assert` | Its failure is an IndexError, not a RuntimeError |
    | `plan.index_errors` | A kernel | Those of its `plan.errors` that are IndexErrors |
  }];
  let discardableAttrs = (ins
    "::mlir::UnitAttr":$kernel,
    "::mlir::UnitAttr":$init,
    "::mlir::DenseI64ArrayAttr":$in_place,
    "::mlir::DenseI64ArrayAttr":$slices,
    "::mlir::UnitAttr":$feeds_next,
    "::mlir::DenseI64ArrayAttr":$fed_inputs,
    "::mlir::DenseI64ArrayAttr":$steps,
    "::mlir::StringAttr":$schedule,
    "::mlir::IntegerAttr":$parts,
    "::mlir::IntegerAttr":$threads,
    "::mlir::IntegerAttr":$shared_bytes,
    "::mlir::ArrayAttr":$errors,
    "::mlir::UnitAttr":$index_error,
    "::mlir::ArrayAttr":$index_errors);
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
}

class Plan_Op<string mnemonic, list<Trait> traits = []>
    : Op<Plan_Dialect, mnemonic, traits>;

class Plan_StridedOp<string mnemonic, dag leading, string prefix, string suffix,
                     list<Trait> traits>
    : Plan_Op<mnemonic, traits # [AttrSizedOperandSegments]> {
  let arguments = !con(leading, (ins
    Variadic<Index>:$sizes, Variadic<Index>:$strides,
    DenseI64ArrayAttr:$static_sizes, DenseI64ArrayAttr:$static_strides));
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = prefix # [{
    `sizes` custom<DynamicIndexList>($sizes, $static_sizes)
    `strides` custom<DynamicIndexList>($strides, $static_strides) attr-dict `:`
  }] # suffix;
  let extraClassDeclaration = [{
    llvm::SmallVector<mlir::OpFoldResult> getMixedSizes() {
      return mlir::getMixedValues(getStaticSizes(), getSizes(), getContext());
    }
    llvm::SmallVector<mlir::OpFoldResult> getMixedStrides() {
      return mlir::getMixedValues(getStaticStrides(), getStrides(),
                                  getContext());
    }
  }];
  let hasVerifier = 1;
}

def Plan_AllocOp
    : Plan_StridedOp<"alloc", (ins), "", "type($result)",
                     [MemoryEffects<[MemAlloc]>]> {
  let summary = "A new, uninitialised tensor";
}

def Plan_ViewOp
    : Plan_StridedOp<"view", (ins AnyRankedTensor:$base, Index:$offset),
                     "$base `offset` $offset",
                     "type($base) `->` type($result)", [NoMemoryEffect]> {
  let summary = "A tensor on the storage of another";
  let description = [{
    The offset counts elements of the result from the first one of the base.
  }];
}

def Plan_ConformOp
    : Plan_StridedOp<"conform", (ins AnyRankedTensor:$source), "$source",
                     "type($result)",
                     [NoMemoryEffect, AllTypesMatch<["source", "result"]>]> {
  let summary = "The result of an eager call, with the strides that kernels use";
  let description = [{
    Checks the sizes, and copies the tensor if it has other strides, as it may on
    another device or with another version of PyTorch.
  }];
}

def Plan_CopyOp : Plan_Op<"copy", [
    NoMemoryEffect, DestinationStyleOpInterface,
    AllTypesMatch<["destination", "result"]>]> {
  let summary = "Copy a tensor of any dtype into a buffer";
  let arguments = (ins AnyRankedTensor:$source, AnyRankedTensor:$destination);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $source `into` $destination attr-dict `:` type($source) `->` type($result)
  }];
  let extraClassDeclaration = [{
    mlir::MutableOperandRange getDpsInitsMutable() {
      return getDestinationMutable();
    }
  }];
}

def Plan_ScatterOp : Plan_Op<"scatter", [
    NoMemoryEffect, DestinationStyleOpInterface,
    AllTypesMatch<["base", "result"]>,
    AllElementTypesMatch<["updates", "base"]>]> {
  let summary = "A tensor with some of its elements replaced";
  let description = [{
    `updates` comes from a generic that holds a `plan.replace`, which says where
    each of its elements goes. They are applied in row-major order, to a `base`
    that is dense in the given order of dimensions. The two ops become one
    kernel, whose output is the base's buffer.
  }];
  let arguments = (ins AnyRankedTensor:$updates, AnyRankedTensor:$base,
                       DenseI64ArrayAttr:$dim_order);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $updates `into` $base `dim_order` $dim_order attr-dict `:` type($updates)
    `->` type($result)
  }];
  let extraClassDeclaration = [{
    mlir::MutableOperandRange getDpsInitsMutable() { return getBaseMutable(); }
  }];
  let hasVerifier = 1;
}

def Plan_ConcatOp : Plan_Op<"concat", [
    NoMemoryEffect, DestinationStyleOpInterface,
    AllTypesMatch<["empty", "result"]>]> {
  let summary = "A tensor whose pieces are written by different kernels";
  let description = [{
    Each piece comes from a generic that has no other user, and is dense in the
    same order of dimensions as the result. The size of `dim`, and of all that
    follow it in that order, is static. `empty` only gives the sizes.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$pieces, AnyRankedTensor:$empty,
                       I64Attr:$dim, DenseI64ArrayAttr:$dim_order);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $pieces `into` $empty `dim` $dim `dim_order` $dim_order attr-dict `:`
    type($pieces) `->` type($result)
  }];
  let extraClassDeclaration = [{
    mlir::MutableOperandRange getDpsInitsMutable() { return getEmptyMutable(); }
  }];
  let hasVerifier = 1;
}

def Plan_ReplaceOp : Plan_Op<"replace", [MemoryEffects<[MemWrite]>]> {
  let summary = "The element of a scatter's base that a generic's replaces";
  let description = [{
    Gives the element at `offset` as earlier updates have left it. Unless
    `valid` holds, it gives any value and nothing is replaced. Two iterations
    may have the same offset only if they agree on every loop that the offset
    uses directly, rather than through data.
  }];
  let arguments = (ins Index:$offset, I1:$valid);
  let results = (outs AnyTypeOf<[AnySignlessInteger, AnyFloat]>:$old);
  let assemblyFormat = "$offset `if` $valid attr-dict `:` type($old)";
}

def Plan_LaunchOp : Plan_Op<"launch", [
    AttrSizedOperandSegments, DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Run a kernel";
  let description = [{
    The kernel is a function with the attribute `plan.kernel`, whose arguments
    are `inputs` and then `scalars`, and whose results go into `outputs`. It sees
    the storage of each tensor as a row-major tensor of the type that it
    declares, so that one kernel serves all launches with the same accesses.

    Once the kernel is scheduled, `tasks` is the number of independent pieces of
    work, and `grain` is the fewest that are worth a thread. For reports,
    `operations` counts those in floating point, and `bytes` what its loops
    access. The location's metadata has the location of each result.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<AnyRankedTensor>:$inputs,
                       Variadic<AnyTypeOf<[Index, I1, I64, F64]>>:$scalars,
                       Variadic<AnyRankedTensor>:$outputs,
                       Optional<Index>:$tasks, Optional<Index>:$grain,
                       Optional<Index>:$operations, Optional<Index>:$bytes);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`scalars` `(` $scalars^ `:` type($scalars) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)`
    (`tasks` $tasks^)? (`grain` $grain^)?
    (`operations` $operations^)? (`bytes` $bytes^)? attr-dict `->` type($results)
  }];
  let extraClassDeclaration = [{
    mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
}

def Plan_SlotOp : Plan_Op<"slot", [Symbol]> {
  let summary = "A tensor that the init function computes at load";
  let description = "The init function fills it with `plan.store`, and entry points read it with `plan.load`.";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttr:$type);
  let assemblyFormat = "$sym_name attr-dict `:` $type";
}

def Plan_LoadOp : Plan_Op<"load", [Pure]> {
  let summary = "The tensor in a slot, dense in the given order of dimensions";
  let arguments = (ins FlatSymbolRefAttr:$slot, DenseI64ArrayAttr:$dim_order);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat =
      "$slot `dim_order` $dim_order attr-dict `:` type($result)";
}

def Plan_StoreOp : Plan_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Put a tensor into a slot";
  let arguments = (ins AnyStaticShapeTensor:$value, FlatSymbolRefAttr:$slot);
  let assemblyFormat = "$value `into` $slot attr-dict `:` type($value)";
}

#endif // ATEN_AOT_DIALECT_PLAN_PLANOPS_TD
