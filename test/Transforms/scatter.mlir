// RUN: aten-opt %s --fuse-elementwise --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @updates_a_copy
// CHECK:         %[[COPY:.+]] = plan.launch @kernel_0
// CHECK-NEXT:    %[[UPDATED:.+]] = plan.launch @kernel_1 {{.*}} outs(%[[COPY]] :
// CHECK-NEXT:    return %[[UPDATED]]
// CHECK:       func.func private @kernel_1
// CHECK:         cf.assert %[[VALID:.+]], "index out of range for dimension 0 in aten.index_put" {plan.index_error}
// CHECK:         %[[OLD:.+]] = plan.replace %{{.+}} if %[[VALID]] : f32
// CHECK:         arith.addf %[[OLD]]
func.func @updates_a_copy(%x: tensor<8x4xf32>, %rows: tensor<3xi64>, %new: tensor<3x4xf32>) -> tensor<8x4xf32> {
  %0 = aten.index_put %x, [%rows], %new, accumulate = true
      : (tensor<8x4xf32>, tensor<3xi64>, tensor<3x4xf32>) -> tensor<8x4xf32>
  return %0 : tensor<8x4xf32>
}

// -----

aten.global mutable @cache names ["cache"] : tensor<8x4xf32>

// CHECK-LABEL: func.func @updates_state_in_place
// CHECK:         %[[CACHE:.+]] = aten.load @cache
// CHECK-NEXT:    plan.launch @kernel_0 {{.*}} outs(%[[CACHE]] :
// CHECK-NOT:     plan.launch
func.func @updates_state_in_place(%rows: tensor<3xi64>, %new: tensor<3x4xf32>) {
  %cache = aten.load @cache : tensor<8x4xf32>
  %0 = aten.index_put %cache, [%rows], %new : (tensor<8x4xf32>, tensor<3xi64>, tensor<3x4xf32>) -> tensor<8x4xf32>
  aten.write %cache, %0 : tensor<8x4xf32>
  return
}

// -----

func.func @indices_are_integers(%x: tensor<8x4xf32>, %rows: tensor<3xf32>) -> tensor<3x4xf32> {
  // expected-error @below {{expected indices of i32 or i64, got f32}}
  %0 = aten.embedding %x, %rows : (tensor<8x4xf32>, tensor<3xf32>) -> tensor<3x4xf32>
  return %0 : tensor<3x4xf32>
}

// -----

func.func @updates_need_places(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{expected updates of its own, from a generic that holds a plan.replace}}
  %0 = plan.scatter %x into %x dim_order [0] : tensor<8xf32> -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
