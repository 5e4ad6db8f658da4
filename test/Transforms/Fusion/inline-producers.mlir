// RUN: aten-opt %s --convert-aten-to-linalg --inline-producers | FileCheck %s --implicit-check-not=linalg.generic

// CHECK-LABEL: @chain_across_a_transpose
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK-NEXT:      arith.negf
func.func @chain_across_a_transpose(%x: tensor<4x8xf32>) -> tensor<8x4xf32> {
  %0 = aten.exp %x : tensor<4x8xf32>
  %1 = aten.permute %0, [1, 0] : (tensor<4x8xf32>) -> tensor<8x4xf32>
  %2 = aten.neg %1 : tensor<8x4xf32>
  return %2 : tensor<8x4xf32>
}

// CHECK-LABEL: @opposite_reshapes_cancel
// CHECK:         linalg.generic
// CHECK-NOT:       tensor.extract
func.func @opposite_reshapes_cancel(%x: tensor<6x10xf32>) -> tensor<6x10xf32> {
  %0 = aten.reshape %x, [4, 15] : (tensor<6x10xf32>) -> tensor<4x15xf32>
  %1 = aten.reshape %0, [6, 10] : (tensor<4x15xf32>) -> tensor<6x10xf32>
  %2 = aten.neg %1 : tensor<6x10xf32>
  return %2 : tensor<6x10xf32>
}

// CHECK-LABEL: @slice_of_cat_needs_no_branch
// CHECK:         linalg.generic
// CHECK-NOT:       scf.if
func.func @slice_of_cat_needs_no_branch(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %0 = aten.cat [%x, %y] : (tensor<8xf32>, tensor<8xf32>) -> tensor<16xf32>
  %1 = aten.slice %0, 0, 8, 16 : (tensor<16xf32>) -> tensor<8xf32>
  %2 = aten.neg %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}

// CHECK-LABEL: @halves_are_rounded_after_each_op
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK-NEXT:      arith.truncf {{.*}} to bf16
// CHECK-NEXT:      arith.extf
// CHECK-NEXT:      math.log
func.func @halves_are_rounded_after_each_op(%x: tensor<8xbf16>) -> tensor<8xbf16> {
  %0 = aten.exp %x : tensor<8xbf16>
  %1 = aten.log %0 : tensor<8xbf16>
  return %1 : tensor<8xbf16>
}

// CHECK-LABEL: @costly_producer_is_not_repeated_for_each_row
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK:         linalg.generic
// CHECK:           arith.mulf
func.func @costly_producer_is_not_repeated_for_each_row(%x: tensor<64x128xf32>, %y: tensor<128xf32>) -> tensor<64x128xf32> {
  %0 = aten.exp %y : tensor<128xf32>
  %1 = aten.mul %x, %0 : (tensor<64x128xf32>, tensor<128xf32>) -> tensor<64x128xf32>
  return %1 : tensor<64x128xf32>
}

// CHECK-LABEL: @cheap_producer_is_repeated
// CHECK:         linalg.generic
// CHECK:           arith.negf
// CHECK-NEXT:      math.exp
// CHECK:         linalg.generic
// CHECK:           arith.negf
// CHECK-NEXT:      math.log
func.func @cheap_producer_is_repeated(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = aten.neg %x : tensor<8xf32>
  %1 = aten.exp %0 : tensor<8xf32>
  %2 = aten.log %0 : tensor<8xf32>
  return %1, %2 : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: @third_reshape_that_does_not_cancel_gets_memory
// CHECK-COUNT-2: linalg.generic
func.func @third_reshape_that_does_not_cancel_gets_memory(%x: tensor<6x35xf32>) -> tensor<6x35xf32> {
  %0 = aten.reshape %x, [35, 6] : (tensor<6x35xf32>) -> tensor<35x6xf32>
  %1 = aten.permute %0, [1, 0] : (tensor<35x6xf32>) -> tensor<6x35xf32>
  %2 = aten.reshape %1, [35, 6] : (tensor<6x35xf32>) -> tensor<35x6xf32>
  %3 = aten.permute %2, [1, 0] : (tensor<35x6xf32>) -> tensor<6x35xf32>
  %4 = aten.reshape %3, [35, 6] : (tensor<6x35xf32>) -> tensor<35x6xf32>
  %5 = aten.permute %4, [1, 0] : (tensor<35x6xf32>) -> tensor<6x35xf32>
  %6 = aten.neg %5 : tensor<6x35xf32>
  return %6 : tensor<6x35xf32>
}

// Its positions are computed, so no index names the loops that they change with.
// CHECK-LABEL: @a_resize_would_repeat_its_producer
// CHECK:         linalg.generic
// CHECK:           math.exp
// CHECK:         linalg.generic
// CHECK-NOT:       math.exp
func.func @a_resize_would_repeat_its_producer(%x: tensor<1x2x8x8xf32>) -> tensor<1x2x20x20xf32> {
  %0 = aten.exp %x : tensor<1x2x8x8xf32>
  %1 = aten.upsample_bilinear2d %0, [20, 20], false : (tensor<1x2x8x8xf32>) -> tensor<1x2x20x20xf32>
  return %1 : tensor<1x2x20x20xf32>
}

// CHECK-LABEL: @transposed_rows_that_are_all_gathered_are_stored
// CHECK:         %[[ROWS:.+]] = linalg.generic {{.*}}kernel.fixed_order
// CHECK:         linalg.generic
// CHECK:           tensor.extract %[[ROWS]]
func.func @transposed_rows_that_are_all_gathered_are_stored(%x: tensor<32x8xf32>, %i: tensor<64xi64>) -> tensor<64x32xf32> {
  %0 = aten.permute %x, [1, 0] : (tensor<32x8xf32>) -> tensor<8x32xf32>
  %1 = aten.clone %0 : (tensor<8x32xf32>) -> tensor<8x32xf32>
  %2 = aten.embedding %1, %i : (tensor<8x32xf32>, tensor<64xi64>) -> tensor<64x32xf32>
  return %2 : tensor<64x32xf32>
}
