// Checks the form of the loops. test/python/operators checks their numbers.

// RUN: aten-opt %s --lower-aten-operators --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @maximum_propagates_nan
// CHECK:         linalg.generic
// CHECK:           %[[MAX:.+]] = arith.maximumf
// CHECK-NEXT:      linalg.yield %[[MAX]]
func.func @maximum_propagates_nan(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.maximum %a, %b : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @bf16_rounds_once_in_an_op
// CHECK:           arith.extf
// CHECK-NOT:       arith.truncf
// CHECK:           math.exp {{.*}} : f32
// CHECK-NOT:       arith.truncf
// CHECK:           arith.divf
// CHECK-NEXT:      arith.truncf
func.func @bf16_rounds_once_in_an_op(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  %0 = aten.sigmoid %x : tensor<4xbf16>
  return %0 : tensor<4xbf16>
}

// CHECK-LABEL: func.func @uint8_widens_without_sign
// CHECK-DAG:       arith.extui {{.*}} : i8 to i16
// CHECK-DAG:       arith.extsi {{.*}} : i8 to i16
// CHECK:           arith.addi
func.func @uint8_widens_without_sign(%a: tensor<4xui8>, %b: tensor<4xi8>) -> tensor<4xi16> {
  %0 = aten.add %a, %b : (tensor<4xui8>, tensor<4xi8>) -> tensor<4xi16>
  return %0 : tensor<4xi16>
}

// CHECK-LABEL: func.func @integer_division_checks_its_divisor
// CHECK:           cf.assert %{{.+}}, "ZeroDivisionError"
// CHECK:           arith.divsi
func.func @integer_division_checks_its_divisor(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %0 = aten.floor_divide %a, %b : tensor<4xi32>
  return %0 : tensor<4xi32>
}

// CHECK-LABEL: func.func @sum_of_f16_accumulates_in_f32
// CHECK:         iterator_types = ["parallel", "reduction"]
// CHECK:           arith.addf {{.*}} : f32
func.func @sum_of_f16_accumulates_in_f32(%x: tensor<4x8xf16>) -> tensor<4xf16> {
  %0 = aten.sum %x, [1] : (tensor<4x8xf16>) -> tensor<4xf16>
  return %0 : tensor<4xf16>
}

// CHECK-LABEL: func.func @pad_reads_only_inside
// CHECK:           scf.if
// CHECK:             tensor.extract
// CHECK:           } else {
func.func @pad_reads_only_inside(%x: tensor<4xf32>) -> tensor<7xf32> {
  %0 = aten.constant_pad_nd %x, [1, 2] : (tensor<4xf32>) -> tensor<7xf32>
  return %0 : tensor<7xf32>
}

// CHECK-LABEL: func.func @unrelated_sizes_are_checked_once
// CHECK:         aten.check %{{.+}}, "aten.add: expected equal sizes, since a dynamic size does not broadcast"
// CHECK-NOT:     aten.check
// CHECK:         return
func.func @unrelated_sizes_are_checked_once(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %0 = aten.add %a, %b : tensor<?xf32>
  %1 = aten.mul %0, %b : tensor<?xf32>
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: func.func @sizes_come_from_inputs_and_calls
// CHECK-NEXT:    %[[N:.+]] = aten.sym_size %arg0[0]
// CHECK-NEXT:    %[[X:.+]] = aten.input %arg0 sizes [%[[N]], 8] strides [8, 1]
// CHECK-NEXT:    %[[RAW:.+]] = aten.call "my.op.default"(x = %[[X]])
// CHECK-NEXT:    %[[M:.+]] = aten.sym_size %[[RAW]][0]
// CHECK-NEXT:    aten.bind_sizes %[[RAW]] [%[[M]]]
func.func @sizes_come_from_inputs_and_calls(%x: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %0 = aten.call "my.op.default"(x = %x) : tensor<?x8xf32>
  return %0 : tensor<?x8xf32>
}

// -----

func.func @fallbacks_must_be_chosen_first(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  // expected-error @below {{cannot be lowered: kernels do not compute in complex<f32>}}
  %0 = aten.neg %x : tensor<4xcomplex<f32>>
  return %0 : tensor<4xcomplex<f32>>
}
