// RUN: aten-opt %s --convert-aten-to-linalg --assign-layouts | FileCheck %s

// CHECK-LABEL: @private_tensor_follows_its_input
// CHECK:         linalg.generic {{.*}}"reduction"{{.*}}kernel.dim_order = array<i64: 1, 0>
// CHECK:         linalg.generic {{.*}}kernel.dim_order = array<i64: 0, 1>
func.func @private_tensor_follows_its_input(%arg: tensor<4x8x16xf32>) -> tensor<4x8xf32> {
  %x = aten.input %arg sizes [4, 8, 16] strides [16, 64, 1] : tensor<4x8x16xf32>
  // The sum is ours alone, while the mean has the layout that eager gives it.
  %0 = aten.mean %x, dim = [2] : (tensor<4x8x16xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}
