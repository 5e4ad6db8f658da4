// RUN: aten-aot-compile %s --emit=llvm --target=cpu:x86-64-v3 | FileCheck %s

// As in Adam's bias correction, the power is the same for all elements.
// CHECK:     call <8 x float> %
// CHECK:     phi i64
// CHECK-NOT: call <8 x float> %
// CHECK:     store <8 x float>
func.func @power_of_a_scalar(%x: tensor<100000xf32>, %step: tensor<f32>) -> tensor<100000xf32> {
  %0 = aten.pow self = 0.9, exponent = %step : (tensor<f32>) -> tensor<f32>
  %1 = aten.mul %x, %0 : (tensor<100000xf32>, tensor<f32>) -> tensor<100000xf32>
  return %1 : tensor<100000xf32>
}
