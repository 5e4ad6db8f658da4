// DEFINE: %{narrow} = aten-opt %s --convert-aten-to-linalg --place-boundaries
// RUN: %{narrow} --narrow-factors | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: %{narrow} --set-target=device=cuda --narrow-factors | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: %{narrow} --narrow-factors --remarks-filter-missed=aten-aot -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARKS

aten.global @w names ["w"] : tensor<64x256xi8>
aten.global @scales names ["scales"] : tensor<64x1xf32>
aten.global @groups names ["groups"] : tensor<64x8x1xf32>

// CHECK-LABEL: @a_scale_moves_out_of_the_sum
// CHECK:         kernel.contract
// CHECK-NOT:       arith.mulf
// CHECK:         } sum tensor<{{.*}}xf32>
// CHECK:         arith.mulf
func.func @a_scale_moves_out_of_the_sum(%x: tensor<8x256xf32>) -> tensor<8x64xf32> {
  %w = aten.load @w : tensor<64x256xi8>
  %scales = aten.load @scales : tensor<64x1xf32>
  %0 = aten.mul %w, %scales : (tensor<64x256xi8>, tensor<64x1xf32>) -> tensor<64x256xf32>
  %1 = aten.linear %x, %0 : (tensor<8x256xf32>, tensor<64x256xf32>) -> tensor<8x64xf32>
  return %1 : tensor<8x64xf32>
}

// CHECK-LABEL: @a_cpu_scales_each_group_of_terms
// CPU:           kernel.contract sizes [1, 8, 64, 8, 32]
// CPU:           } scale {
// GPU:           kernel.contract sizes [1, 8, 64, 256]
// GPU:             arith.mulf
// GPU:           } sum
func.func @a_cpu_scales_each_group_of_terms(%x: tensor<8x256xf32>) -> tensor<8x64xf32> {
  %w = aten.load @w : tensor<64x256xi8>
  %scales = aten.load @groups : tensor<64x8x1xf32>
  %0 = aten.view %w, [64, 8, 32] : (tensor<64x256xi8>) -> tensor<64x8x32xi8>
  %1 = aten.mul %0, %scales : (tensor<64x8x32xi8>, tensor<64x8x1xf32>) -> tensor<64x8x32xf32>
  %2 = aten.view %1, [64, 256] : (tensor<64x8x32xf32>) -> tensor<64x256xf32>
  %3 = aten.linear %x, %2 : (tensor<8x256xf32>, tensor<64x256xf32>) -> tensor<8x64xf32>
  return %3 : tensor<8x64xf32>
}

// The zero point times each column's sum of weights is taken off afterwards.
// CHECK-LABEL: @two_quantized_factors_are_summed_in_integers
// CHECK:         kernel.contract
// CHECK:           kernel.yield {{.*}} as ui8
// CHECK:         } sum tensor<{{.*}}xi32>
// CHECK:         "reduction"
// CHECK:         arith.subi
// CHECK:         arith.sitofp
func.func @two_quantized_factors_are_summed_in_integers(%x: tensor<8x256xui8>) -> tensor<8x64xf32> {
  %w = aten.load @w : tensor<64x256xi8>
  %scales = aten.load @scales : tensor<64x1xf32>
  %0 = aten.mul %w, %scales : (tensor<64x256xi8>, tensor<64x1xf32>) -> tensor<64x256xf32>
  %1 = aten.sub %x, 3.0 : (tensor<8x256xui8>) -> tensor<8x256xf32>
  %2 = aten.mul %1, 0.5 : tensor<8x256xf32>
  %3 = aten.linear %2, %0 : (tensor<8x256xf32>, tensor<64x256xf32>) -> tensor<8x64xf32>
  return %3 : tensor<8x64xf32>
}

// CHECK-LABEL: @a_scale_for_each_term_keeps_the_left_factor_float
// CHECK-NOT:     xi32>
// CHECK:         return
// REMARKS:     sums in integers{{.*}}changes within a sum
func.func @a_scale_for_each_term_keeps_the_left_factor_float(%x: tensor<8x256xui8>, %s: tensor<256xf32>) -> tensor<8x64xf32> {
  %w = aten.load @w : tensor<64x256xi8>
  %0 = aten.mul %w, 0.25 : (tensor<64x256xi8>) -> tensor<64x256xf32>
  %1 = aten.mul %x, %s : (tensor<8x256xui8>, tensor<256xf32>) -> tensor<8x256xf32>
  %2 = aten.linear %1, %0 : (tensor<8x256xf32>, tensor<64x256xf32>) -> tensor<8x64xf32>
  return %2 : tensor<8x64xf32>
}
