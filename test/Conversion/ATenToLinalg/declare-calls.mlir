// RUN: aten-opt %s --declare-aten-calls | FileCheck %s

// CHECK-LABEL: func.func @declared_overload
// CHECK-NEXT:    aten.add %arg0, 1, alpha = 2 {dim_orders = {{\[}}[1, 0]]} : tensor<4x8xf32>
func.func @declared_overload(%x: tensor<4x8xf32>) {
  %0 = aten.call "aten.add.Tensor"(self = %x, other = 1, alpha = 2) {dim_orders = [[1, 0]]} : tensor<4x8xf32>
  return
}

// CHECK-LABEL: func.func @other_calls_stay
// CHECK-NEXT:    aten.call "aten.msort.default"
// CHECK-NEXT:    aten.call "aten.round.decimals"
// CHECK-NEXT:    aten.call "aten.neg.default"(self = %arg0) {effectful}
// CHECK-NEXT:    aten.call "aten.neg.default"(self = %arg0) {reason = "expected the result to have f32 elements, got f64"}
func.func @other_calls_stay(%x: tensor<4xf32>) {
  %0 = aten.call "aten.msort.default"(self = %x) : tensor<4xf32>
  %1 = aten.call "aten.round.decimals"(self = %x, decimals = 1) : tensor<4xf32>
  %2 = aten.call "aten.neg.default"(self = %x) {effectful} : tensor<4xf32>
  %3 = aten.call "aten.neg.default"(self = %x) : (tensor<4xf32>) -> tensor<4xf64>
  return
}
