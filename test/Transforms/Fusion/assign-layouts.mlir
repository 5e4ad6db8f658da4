// RUN: aten-opt %s --convert-aten-to-linalg --inline-producers --assign-layouts | FileCheck %s

// CHECK-LABEL: @private_tensor_follows_its_input
// CHECK:         linalg.generic {{.*}}"reduction"{{.*}}kernel.dim_order = array<i64: 1, 0>
// CHECK:         linalg.generic {{.*}}kernel.dim_order = array<i64: 0, 1>
func.func @private_tensor_follows_its_input(%arg: tensor<4x8x16xf32>) -> tensor<4x8xf32> {
  %x = aten.input %arg sizes [4, 8, 16] strides [16, 64, 1] : tensor<4x8x16xf32>
  // The sum is ours alone, while the mean has the layout that eager gives it.
  %0 = aten.mean %x, dim = [2] : (tensor<4x8x16xf32>) -> tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// The products of gathered matrices keep each matrix's rows together.
// CHECK-LABEL: @gathered_dimension_has_the_stride_of_its_source
// CHECK:         linalg.generic {{.*}}"reduction"{{.*}}kernel.dim_order = array<i64: 0, 1>
func.func @gathered_dimension_has_the_stride_of_its_source(%stack: tensor<16x32x64xf32>, %chosen: tensor<8xi64>) -> tensor<8x32xf32> {
  %0 = aten.index %stack, [%chosen] : (tensor<16x32x64xf32>, tensor<8xi64>) -> tensor<8x32x64xf32>
  %1 = aten.mean %0, dim = [2] : (tensor<8x32x64xf32>) -> tensor<8x32xf32>
  return %1 : tensor<8x32xf32>
}
