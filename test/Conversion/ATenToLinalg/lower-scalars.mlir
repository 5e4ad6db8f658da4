// RUN: aten-opt %s --lower-aten-scalars | FileCheck %s

// CHECK-LABEL: func.func @modulo_takes_the_sign_of_the_divisor
// CHECK:         aten.check %{{.+}}, "integer division by zero"
// CHECK:         aten.check %{{.+}}, "integer overflow
// CHECK-NEXT:    %[[QUOTIENT:.+]] = arith.floordivsi %arg0, %arg1
// CHECK-NEXT:    %[[MULTIPLE:.+]] = arith.muli %arg1, %[[QUOTIENT]]
// CHECK-NEXT:    arith.subi %arg0, %[[MULTIPLE]]
func.func @modulo_takes_the_sign_of_the_divisor(%a: index, %b: index) -> index {
  %0 = aten.sym mod %a, %b : (index, index) -> index
  return %0 : index
}

// CHECK-LABEL: func.func @small_power_is_a_product
// CHECK:         %[[SQUARE:.+]] = arith.muli %arg0, %arg0
// CHECK-NEXT:    return %[[SQUARE]]
func.func @small_power_is_a_product(%n: index) -> index {
  %two = aten.constant 2 : index
  %0 = aten.sym pow %n, %two : (index, index) -> index
  return %0 : index
}

// CHECK-LABEL: func.func @floats_round_to_even
// CHECK:         arith.sitofp
// CHECK-NEXT:    math.sqrt
// CHECK-NEXT:    math.roundeven
// CHECK-NEXT:    arith.fptosi
func.func @floats_round_to_even(%n: index) -> index {
  %0 = aten.sym to_float %n : (index) -> f64
  %1 = aten.sym sqrt %0 : (f64) -> f64
  %2 = aten.sym round %1 : (f64) -> index
  return %2 : index
}

// CHECK-LABEL: func.func @other_literals_stay
// CHECK-NEXT:    aten.constant "text" : !aten.opaque
func.func @other_literals_stay() -> !aten.opaque {
  %0 = aten.constant "text" : !aten.opaque
  return %0 : !aten.opaque
}
