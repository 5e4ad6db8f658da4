// RUN: aten-opt %s --split-input-file --verify-diagnostics --convert-aten-to-linalg --form-kernels

func.func @eager_result_before_boundaries_are_placed() -> tensor<4xf32> {
  %0 = aten.call "lib.op.default"() : () -> tensor<4xf32>
  // expected-error @below {{run --place-boundaries first}}
  %1 = aten.exp %0 : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

func.func @shared_storage_is_only_for_results(%x: tensor<8xf32>) -> tensor<4xf32> {
  %0 = aten.share %x offset [0] sizes [4] strides [2] : tensor<8xf32> -> tensor<4xf32>
  // expected-error @below {{cannot compute on the result of aten.share}}
  %1 = aten.exp %0 : tensor<4xf32>
  return %1 : tensor<4xf32>
}
