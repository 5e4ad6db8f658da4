// RUN: aten-opt %s --convert-linalg-to-gpu --verify-diagnostics

func.func @not_fused(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{expected all computation to be in kernels; run --fuse-elementwise first}}
  %y = aten.neg %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
