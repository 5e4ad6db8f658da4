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

def Kernel_YieldOp : Kernel_Op<"yield", [
    Pure, Terminator, HasParent<"ContractOp">]> {
  let summary = "The value of a factor, a mask or a scale";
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
