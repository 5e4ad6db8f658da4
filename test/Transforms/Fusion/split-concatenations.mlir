// RUN: aten-opt %s --fuse-elementwise --split-input-file --verify-diagnostics | FileCheck %s

aten.global @wide = dense<0.5> : tensor<64x32xf32>
aten.global @narrow = dense<0.5> : tensor<48x32xf32>

// CHECK-LABEL: @each_product_writes_its_columns
// CHECK:         %[[BUFFER:.+]] = plan.alloc sizes [96, 112]
// CHECK:         %[[HALF:.+]] = plan.launch {{.*}} outs(%[[BUFFER]] :
// CHECK:         %[[ALL:.+]] = plan.launch {{.*}} outs(%[[HALF]] :
// CHECK-NEXT:    return %[[ALL]]
// CHECK:       plan.slices = array<i64: 0, 64, 112>
// CHECK:       plan.slices = array<i64: 64, 48, 112>
func.func @each_product_writes_its_columns(%a: tensor<96x32xf32>) -> tensor<96x112xf32> {
  %x = aten.input %a sizes [96, 32] strides [32, 1] : tensor<96x32xf32>
  %wide = aten.load @wide : tensor<64x32xf32>
  %narrow = aten.load @narrow : tensor<48x32xf32>
  %0 = aten.linear %x, %wide : (tensor<96x32xf32>, tensor<64x32xf32>) -> tensor<96x64xf32>
  %1 = aten.linear %x, %narrow : (tensor<96x32xf32>, tensor<48x32xf32>) -> tensor<96x48xf32>
  %2 = aten.cat [%0, %1], dim = 1 : (tensor<96x64xf32>, tensor<96x48xf32>) -> tensor<96x112xf32>
  return %2 : tensor<96x112xf32>
}

// -----

// CHECK-LABEL: @without_a_product_it_stays_one_kernel
// CHECK-NOT:   plan.slices
func.func @without_a_product_it_stays_one_kernel(%a: tensor<96x32xf32>) -> tensor<96x64xf32> {
  %x = aten.input %a sizes [96, 32] strides [32, 1] : tensor<96x32xf32>
  %0 = aten.neg %x : tensor<96x32xf32>
  %1 = aten.cat [%0, %x], dim = 1 : (tensor<96x32xf32>, tensor<96x32xf32>) -> tensor<96x64xf32>
  return %1 : tensor<96x64xf32>
}

// -----

func.func @pieces_come_from_generics(%a: tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  // expected-error @below {{expected pieces of its own from generics}}
  %0 = plan.concat %a into %empty dim 0 dim_order [0] : tensor<4xf32> -> tensor<4xf32>
  return
}
