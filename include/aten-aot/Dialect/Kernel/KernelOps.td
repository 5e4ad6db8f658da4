//===- KernelOps.td - Sums of products ---------------------*- tablegen -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_KERNELOPS_TD
#define ATEN_AOT_DIALECT_KERNEL_KERNELOPS_TD

include "aten-aot/Dialect/Kernel/KernelDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_ContractOp : Kernel_Op<"contract", [NoMemoryEffect]> {
  let summary = "A sum of products: a matmul, a convolution or half of an attention";
  let description = [{
    The loops are a batch, a row and a column, and then the reduced ones:

        result[b][m][n] = sum over k... of lhs(b, m, n, k...) * rhs(b, m, n, k...)

    Each factor is a region that takes the loops and yields a number, so padding,
    widening and dequantizing happen inside the contraction. Factors that are
    narrower than the sums are widened exactly. The sums may be taken in any
    order, with fused multiply-adds. Two integers are multiplied and added in
    `i32`, which wraps.

        %y = kernel.contract sizes [1, %m, 384, 50] lhs {
        ^bb0(%b: index, %i: index, %j: index, %k: index):
          %0 = tensor.extract %x[%i, %k] : tensor<?x50xf32>
          kernel.yield %0 : f32
        } rhs {
        ^bb0(%b: index, %i: index, %j: index, %k: index):
          %0 = tensor.extract %w[%j, %k] : tensor<384x50xi8>
          %1 = arith.sitofp %0 : i8 to f32
          kernel.yield %1 : f32
        } sum tensor<1x?x384xf32>

    An optional `mask` region takes the batch and the row, and yields an `i1`.
    Where that is false the sums are zero, and tiles spend no time on them.

    An optional `scale` region yields an `f32` that multiplies each term, such as
    the scale of a quantized weight's group. It is the same all along the last
    loop, so it may multiply that loop's sum instead, or the right factor before
    that is rounded to the left one's type. Integers need one for sums in `f32`.

    `result_loops` gives the loop behind each dimension of the result. It may
    leave out those of size 1.

    `panel` says that `pack-contractions` has laid the right factor's tensors out in
    panels of so many columns, the last of them padded. With `panel_terms`, that
    many elements of a column are adjacent.
  }];
  let arguments = (ins
    Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes,
    DefaultValuedAttr<DenseI64ArrayAttr, "{0, 1, 2}">:$result_loops,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<256>]>>:$panel,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>,
                      "1">:$panel_terms);
  let regions = (region SizedRegion<1>:$lhs, SizedRegion<1>:$rhs,
                        MaxSizedRegion<1>:$mask, MaxSizedRegion<1>:$scale);
  let results = (outs RankedTensorOf<[F32, F64, I32]>:$result);
  let assemblyFormat = [{
    `sizes` custom<DynamicIndexList>($sizes, $static_sizes) `lhs` $lhs `rhs` $rhs
    (`mask` $mask^)? (`scale` $scale^)? `sum` type($result) attr-dict
  }];
  let extraClassDeclaration = [{
    mlir::Type getSumType() { return getType().getElementType(); }
    llvm::SmallVector<mlir::OpFoldResult> getMixedSizes() {
      return mlir::getMixedValues(getStaticSizes(), getSizes(), getContext());
    }
  }];
  let hasRegionVerifier = 1;
}

def Kernel_AttentionOp : Kernel_Op<"attention", [NoMemoryEffect]> {
  let summary = "Attention, or its gradients, with no scores in memory";
  let description = [{
    The loops are the result's batch, row and column, and then a query, a key and
    a depth. Each region takes all six, and ignores the row and the column.

        product[b][q][k] = sum over d of query(b, q, d) * key(b, k, d)
        result[b][q][d]  = sum over k of softmax(score(product))[b][q][k] * value(b, k, d)

    `score` also takes the product, and holds any scale, mask, bias or cap. A row
    whose scores are all -inf gives NaN, or zeros with `zeroes_masked_rows`. The
    depth runs up to `key_width` for queries and keys, and `value_width` for values.

        %o = kernel.attention sizes [12, %n, 64, %n, %n, 64]
             query { ... } key { ... } value { ... } score {
        ^bb0(%b: index, %r: index, %c: index, %q: index, %k: index, %d: index, %p: f32):
          %0 = arith.mulf %p, %scale : f32
          kernel.yield %0 : f32
        } -> tensor<12x?x64xf32> {key_width = 64, value_width = 64}

    `visible` yields an `i1` that is the same within each *cell* of 16 queries by
    64 keys. Where it is false, the keys need not be read. `causal` says the same of
    every key after the query's own number. Both only save work: `score` still masks.

    With `parts`, the blocks of keys are dealt out among so many parts, and the
    result has the queries' rows once for each. A row holds sums that are not yet
    divided, then the largest score that they are relative to, and then the divisor.

    With `gradient` and `slope`, this is the backward pass. `score` then yields the
    logarithm of each weight. `gradient` yields that of the output. `slope` takes
    the product of that with a value, and yields what turns the weight into the
    gradient of `product`. The rows of the result are the gradients of the keys, then
    those of the values, and then each part's share of those of the queries.
  }];
  let arguments = (ins
    Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes,
    DefaultValuedAttr<DenseI64ArrayAttr, "{0, 1, 2}">:$result_loops,
    ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<4096>]>:$key_width,
    ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<4096>]>:$value_width,
    OptionalAttr<ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<64>]>>:$parts,
    UnitAttr:$zeroes_masked_rows, UnitAttr:$causal);
  let regions = (region SizedRegion<1>:$query, SizedRegion<1>:$key,
                        SizedRegion<1>:$value, SizedRegion<1>:$score,
                        MaxSizedRegion<1>:$visible, MaxSizedRegion<1>:$gradient,
                        MaxSizedRegion<1>:$slope);
  let results = (outs RankedTensorOf<[F32, F64]>:$result);
  let assemblyFormat = [{
    `sizes` custom<DynamicIndexList>($sizes, $static_sizes) `query` $query
    `key` $key `value` $value `score` $score (`visible` $visible^)?
    (`gradient` $gradient^)? (`slope` $slope^)? `->` type($result) attr-dict
  }];
  let extraClassDeclaration = [{
    mlir::Type getSumType() { return getType().getElementType(); }
    bool isBackward() { return !getGradient().empty(); }
    llvm::SmallVector<mlir::OpFoldResult> getMixedSizes() {
      return mlir::getMixedValues(getStaticSizes(), getSizes(), getContext());
    }
  }];
  let hasRegionVerifier = 1;
}

def Kernel_YieldOp : Kernel_Op<"yield", [
    Pure, Terminator, ParentOneOf<["ContractOp", "AttentionOp"]>]> {
  let summary = "The value of a region of a contraction or an attention";
  let description = [{
    The left factor may add `if %present`. Where that is false the term is left
    out, which differs from a factor of zero if the other is not finite.

    An integer is signed, and may have any value of its type. `as` names another
    type that holds all its values, such as `ui8` or `i4`. Instructions are chosen
    by that.
  }];
  let arguments = (ins AnyTypeOf<[AnyFloat, AnySignlessInteger]>:$value,
                       Optional<I1>:$present,
                       OptionalAttr<TypeAttrOf<AnyInteger>>:$range);
  let assemblyFormat = [{
    $value (`if` $present^)? attr-dict `:` type($value) (`as` $range^)?
  }];
}

#endif // ATEN_AOT_DIALECT_KERNEL_KERNELOPS_TD
