// RUN: aten-aot-compile %s --target=cuda:sm_90 --emit=ptx | FileCheck %s
// RUN: aten-aot-compile %s --target=cuda:sm_75,sm_90 -o %t.aot

// CHECK-LABEL: .entry kernel_0(
// CHECK:         mul.rn.f32
// CHECK-NEXT:    add.rn.f32
func.func @product_is_rounded_before_the_sum(%x: tensor<8xf32>) -> tensor<8xf32> {
  %square = aten.mul %x, %x : tensor<8xf32>
  %y = aten.add %square, %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: .entry kernel_1(
// CHECK:         sqrt.rn.f32
// CHECK:         div.rn.f32
func.func @root_and_quotient_are_exact(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %root = aten.sqrt %x : tensor<8xf32>
  %z = aten.div %root, %y : tensor<8xf32>
  return %z : tensor<8xf32>
}

// CHECK-LABEL: .entry kernel_2(
// CHECK:         cvt.rzi.f32.f32
func.func @truncation_needs_no_libdevice(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = aten.trunc %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

// Both kernels bring a message, and a table from libdevice, into one text.

// CHECK-LABEL: .entry kernel_3(
// CHECK-DAG:     kernel_3_module___cudart_i2opi_f
// CHECK-DAG:     __assertfail
func.func @globals_are_named_for_their_kernel(%x: tensor<8xi32>, %y: tensor<8xi32>) -> tensor<8xf32> {
  %rest = aten.remainder %x, %y : tensor<8xi32>
  %z = aten.sin %rest : (tensor<8xi32>) -> tensor<8xf32>
  return %z : tensor<8xf32>
}

// CHECK-LABEL: .entry kernel_4(
// CHECK-DAG:     kernel_4_module___cudart_i2opi_f
// CHECK-DAG:     __assertfail
func.func @globals_do_not_clash(%x: tensor<9xi32>, %y: tensor<9xi32>) -> tensor<9xf32> {
  %rest = aten.remainder %x, %y : tensor<9xi32>
  %z = aten.sin %rest : (tensor<9xi32>) -> tensor<9xf32>
  return %z : tensor<9xf32>
}

// As a maximum, this would turn -0.0 into 0.0.

// CHECK-LABEL: .entry kernel_5(
// CHECK:         setp.lt.f32 %{{.+}}, 0f00000000
func.func @select_around_a_cast_keeps_the_sign_of_zero(%x: tensor<8xf32>) -> tensor<8xf64> {
  %wide = aten.to %x, dtype = f64 : (tensor<8xf32>) -> tensor<8xf64>
  %negative = aten.lt %x, 0 : (tensor<8xf32>) -> tensor<8xi1>
  %y = aten.masked_fill %wide, %negative, 0 : (tensor<8xf64>, tensor<8xi1>) -> tensor<8xf64>
  return %y : tensor<8xf64>
}
