// RUN: aten-opt %s | aten-opt | FileCheck %s
// RUN: aten-opt %s --mlir-print-op-generic | aten-opt | FileCheck %s

// CHECK-LABEL: func.func @options_print_under_their_names
// CHECK-NEXT:    aten.add %arg0, %arg1, alpha = 2 : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4x8xf32>
// CHECK-NEXT:    aten.relu %0 : tensor<4x8xf32>
// CHECK-NEXT:    aten.sum %1, dim = [1], keepdim = true, dtype = f64 : (tensor<4x8xf32>) -> tensor<4x1xf64>
// CHECK-NEXT:    aten.gelu %1, approximate = "tanh" : tensor<4x8xf32>
// CHECK-NEXT:    aten.clone %1 {dim_orders = {{\[}}[1, 0]]} : tensor<4x8xf32>
func.func @options_print_under_their_names(%x: tensor<4x8xf32>, %bias: tensor<8xf32>) {
  %0 = aten.add %x, %bias, alpha = 2 : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4x8xf32>
  %1 = aten.relu self = %0 : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %2 = aten.sum %1, [1], true, dtype = f64 : (tensor<4x8xf32>) -> tensor<4x1xf64>
  %3 = aten.gelu %1, approximate = "tanh" : tensor<4x8xf32>
  %4 = aten.clone %1 {dim_orders = [[1, 0]]} : tensor<4x8xf32>
  return
}

// CHECK-LABEL: func.func @numbers_keep_their_kind_and_value
// CHECK-NEXT:    aten.mul %arg0, -9223372036854775808 :
// CHECK-NEXT:    aten.mul %arg0, 3.0 :
// CHECK-NEXT:    aten.mul %arg0, -0.0 :
// CHECK-NEXT:    aten.mul %arg0, 1.0e-05 :
// CHECK-NEXT:    aten.mul %arg0, 0.30000000000000004 :
// CHECK-NEXT:    aten.clamp %arg0, min = -inf, max = nan :
// CHECK-NEXT:    aten.mul %arg0, complex(1.0, -2.5) :
func.func @numbers_keep_their_kind_and_value(%x: tensor<4xf32>) {
  %0 = aten.mul %x, -9223372036854775808 : tensor<4xf32>
  %1 = aten.mul %x, 3.0 : tensor<4xf32>
  %2 = aten.mul %x, -0.0 : tensor<4xf32>
  %3 = aten.mul %x, 1.0e-05 : tensor<4xf32>
  %4 = aten.mul %x, 0.30000000000000004 : tensor<4xf32>
  %5 = aten.clamp %x, -inf, nan : tensor<4xf32>
  %6 = aten.mul %x, complex(1, -2.5) : (tensor<4xf32>) -> tensor<4xcomplex<f32>>
  return
}

// CHECK-LABEL: func.func @lists_mix_values_and_literals
// CHECK-NEXT:    aten.view %arg0, size = [%arg1, 2, -1] : (tensor<?x8xf32>, index) -> tensor<?x2x4xf32>
// CHECK-NEXT:    aten.cat [%arg0, %arg0] : tensor<?x8xf32>
// CHECK-NEXT:    aten.call "aten.index.Tensor"(self = %arg0, indices = [none, %arg2])
func.func @lists_mix_values_and_literals(%x: tensor<?x8xf32>, %n: index, %columns: tensor<3xi64>) {
  %0 = aten.view %x, [%n, 2, -1] : (tensor<?x8xf32>, index) -> tensor<?x2x4xf32>
  %1 = aten.cat [%x, %x] : tensor<?x8xf32>
  %2 = aten.call "aten.index.Tensor"(self = %x, indices = [none, %columns])
      : (tensor<?x8xf32>, tensor<3xi64>) -> tensor<?x3xf32>
  return
}

// CHECK-LABEL: func.func @keywords_in_any_order_keep_their_operands
// CHECK-NEXT:    aten.sub %arg0, %arg1 : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
// CHECK-NEXT:    aten.call "my.op.default"(z = %arg1, a = %arg0) {effectful, mutated = ["a"]}
func.func @keywords_in_any_order_keep_their_operands(%x: tensor<4xf32>, %y: tensor<f32>) {
  %0 = aten.sub other = %y, self = %x : (tensor<f32>, tensor<4xf32>) -> tensor<4xf32>
  %1 = aten.call "my.op.default"(z = %y, a = %x) {effectful, mutated = ["a"]}
      : (tensor<f32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
