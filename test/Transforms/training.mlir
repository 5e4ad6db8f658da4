// RUN: aten-opt %s --fuse-elementwise --split-input-file | FileCheck %s

// CHECK-LABEL: func.func @weights_are_packed_when_they_are_needed
// CHECK-DAG:     %[[FIRST:.+]] = aten.input %arg1
// CHECK-DAG:     %[[SECOND:.+]] = aten.input %arg2
// CHECK:         %[[PACKED:.+]] = plan.launch @{{.+}} ins(%[[FIRST]] :
// CHECK:         plan.launch @{{.+}} ins({{.*}}%[[PACKED]]
// CHECK:         plan.launch @{{.+}} ins(%[[SECOND]] :
func.func @weights_are_packed_when_they_are_needed(
    %x: tensor<512x128xf32>, %v: tensor<128x128xf32>, %w: tensor<128x128xf32>) -> tensor<512x128xf32> {
  %0 = aten.mm %x, %v : (tensor<512x128xf32>, tensor<128x128xf32>) -> tensor<512x128xf32>
  %1 = aten.mm %0, %w : (tensor<512x128xf32>, tensor<128x128xf32>) -> tensor<512x128xf32>
  return %1 : tensor<512x128xf32>
}

// -----

// CHECK-LABEL: func.func @a_copy_in_the_same_layout_is_a_view
// CHECK:         %[[VIEW:.+]] = plan.view %{{.+}} sizes [4, 16, 64]
// CHECK:         return %[[VIEW]]
func.func @a_copy_in_the_same_layout_is_a_view(%x: tensor<64x64xf32>) -> (tensor<4x16x64xf32>, tensor<64xf32>) {
  %0 = aten.mm %x, %x : tensor<64x64xf32>
  %1 = aten.view %0, [4, 16, 64] : (tensor<64x64xf32>) -> tensor<4x16x64xf32>
  %2 = aten.sum %0, dim = [0] : (tensor<64x64xf32>) -> tensor<64xf32>
  return %1, %2 : tensor<4x16x64xf32>, tensor<64xf32>
}
