// RUN: aten-opt %s --convert-aten-to-linalg --unpack-weights | FileCheck %s

aten.global @nibbles names ["nibbles"] : tensor<3x5xi8> {aten.range = array<i64: -8, 7>}
aten.global @zeros names ["zeros"] : tensor<4xi64> {aten.range = array<i64: 0, 0>}
aten.global @bytes names ["bytes"] : tensor<4xi8> {aten.range = array<i64: -8, 8>}

// CHECK-LABEL: @sixteen_values_are_nibbles
// CHECK:         aten.load packed @nibbles : tensor<8xui8>
// CHECK:         arith.shrui
// CHECK:         arith.andi
// CHECK:         arith.constant -8 : i8
func.func @sixteen_values_are_nibbles() -> tensor<3x5xi8> {
  %w = aten.load @nibbles : tensor<3x5xi8>
  %0 = aten.neg %w : tensor<3x5xi8>
  return %0 : tensor<3x5xi8>
}

// CHECK-LABEL: @one_value_is_a_constant
// CHECK-NOT:     aten.load
// CHECK:         return
func.func @one_value_is_a_constant() -> tensor<4xi64> {
  %w = aten.load @zeros : tensor<4xi64>
  %0 = aten.neg %w : tensor<4xi64>
  return %0 : tensor<4xi64>
}

// CHECK-LABEL: @seventeen_values_stay_bytes
// CHECK:         aten.load @bytes : tensor<4xi8>
func.func @seventeen_values_stay_bytes() -> tensor<4xi8> {
  %w = aten.load @bytes : tensor<4xi8>
  %0 = aten.neg %w : tensor<4xi8>
  return %0 : tensor<4xi8>
}
