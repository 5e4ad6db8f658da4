// RUN: aten-opt %s --fuse-elementwise | FileCheck %s
// RUN: aten-opt %s --fuse-elementwise --convert-linalg-to-vector --deduplicate-kernels | FileCheck %s

// CHECK-LABEL: @original
// CHECK:         plan.launch @kernel_0
func.func @original(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %0 = aten.mul %x, 0.0 : tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// CHECK-LABEL: @same_accesses_in_another_shape
// CHECK:         plan.launch @kernel_0
func.func @same_accesses_in_another_shape(%x: tensor<2x16xf32>) -> tensor<2x16xf32> {
  %0 = aten.mul %x, 0.0 : tensor<2x16xf32>
  return %0 : tensor<2x16xf32>
}

// CHECK-LABEL: @another_sign_of_zero
// CHECK:         plan.launch @kernel_2
// CHECK-NOT:   @kernel_1
func.func @another_sign_of_zero(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %0 = aten.mul %x, -0.0 : tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}
