// RUN: aten-opt %s --convert-aten-to-linalg --place-boundaries | FileCheck %s

// CHECK-LABEL: @eager_call_reads_a_view_in_place
// CHECK:         %[[X:.+]] = aten.input
// CHECK-NOT:     linalg.generic
// CHECK:         %[[OFFSET:.+]] = arith.constant 8 : index
// CHECK:         %[[VIEW:.+]] = plan.view %[[X]] offset %[[OFFSET]] sizes [8, 3] strides [1, 8]
// CHECK:         aten.call "lib.op.default"(x = %[[VIEW]])
func.func @eager_call_reads_a_view_in_place(%x: tensor<4x8xf32>) -> tensor<8xf32> {
  %0 = aten.slice %x, 0, 1, 4 : (tensor<4x8xf32>) -> tensor<3x8xf32>
  %1 = aten.permute %0, [1, 0] : (tensor<3x8xf32>) -> tensor<8x3xf32>
  %2 = aten.call "lib.op.default"(x = %1) : (tensor<8x3xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}

// CHECK-LABEL: @view_without_strides_is_copied
// CHECK-NOT:     plan.view
// CHECK:         kernel.dim_order = array<i64: 0>
// CHECK:         aten.call
func.func @view_without_strides_is_copied(%x: tensor<4x8xf32>) -> tensor<8xf32> {
  %0 = aten.permute %x, [1, 0] : (tensor<4x8xf32>) -> tensor<8x4xf32>
  %1 = aten.reshape %0, [32] : (tensor<8x4xf32>) -> tensor<32xf32>
  %2 = aten.call "lib.op.default"(x = %1) : (tensor<32xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}

// CHECK-LABEL: @only_kernels_need_conformed_results
// CHECK:         %[[RAW:.+]] = aten.call "lib.first.default"
// CHECK:         %[[CONFORMED:.+]] = plan.conform %[[RAW]] sizes [4, 8] strides [1, 4]
// CHECK:         %[[NEGATED:.+]] = linalg.generic {{.*}} ins(%[[CONFORMED]] :
// CHECK:         aten.call "lib.second.default"(a = %[[RAW]], b = %[[NEGATED]])
func.func @only_kernels_need_conformed_results(%x: tensor<4x8xf32>) -> tensor<8xf32> {
  %0 = aten.call "lib.first.default"(x = %x) {dim_orders = [[1, 0]]} : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %1 = aten.neg %0 : tensor<4x8xf32>
  %2 = aten.call "lib.second.default"(a = %0, b = %1) : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<8xf32>
  return %2 : tensor<8xf32>
}

// CHECK-LABEL: @writes_follow_every_read
// CHECK:         arith.negf
// CHECK:         math.exp
// CHECK:         aten.allocate
// CHECK-NEXT:    aten.write
// CHECK-NEXT:    return
func.func @writes_follow_every_read(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = aten.neg %x : tensor<8xf32>
  aten.write %x, %0 : tensor<8xf32>
  %1 = aten.exp %x : tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: @swapped_inputs_are_set_aside_first
// CHECK-COUNT-2: plan.copy
// CHECK-COUNT-2: aten.write
func.func @swapped_inputs_are_set_aside_first(%x: tensor<8xf32>, %y: tensor<8xf32>) {
  aten.write %x, %y : tensor<8xf32>
  aten.write %y, %x : tensor<8xf32>
  return
}
