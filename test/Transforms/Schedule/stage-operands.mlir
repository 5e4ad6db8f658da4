// RUN: aten-opt %s --convert-aten-to-linalg --place-boundaries --pack-contractions --hoist-constants \
// RUN:   --inline-producers --assign-layouts --stage-operands | FileCheck %s
// RUN: sed s/f32/bf16/g %s | aten-opt --convert-aten-to-linalg --set-target=device=cuda --place-boundaries \
// RUN:   --pack-contractions --hoist-constants --inline-producers --assign-layouts --stage-operands \
// RUN:   | FileCheck %s --check-prefix=MMA

aten.global @w names ["w"] : tensor<64x64xf32>
aten.global @halves names ["halves"] : tensor<64x64xf16>
aten.global @filters names ["filters"] : tensor<64x16x3x3xf32>

// CHECK-LABEL: @a_slice_is_read_in_place
// CHECK:         %[[X:.+]] = aten.input
// CHECK-NOT:     linalg.yield
// CHECK:         kernel.contract
// CHECK:           tensor.extract %[[X]]
func.func @a_slice_is_read_in_place(%x: tensor<64x128xf32>) -> tensor<64x64xf32> {
  %w = aten.load @w : tensor<64x64xf32>
  %0 = aten.slice %x, 1, 32, 96 : (tensor<64x128xf32>) -> tensor<64x64xf32>
  %1 = aten.mm %0, %w : tensor<64x64xf32>
  return %1 : tensor<64x64xf32>
}

// CHECK-LABEL: @halves_are_widened_once
// CHECK:         arith.extf
// CHECK:         -> tensor<64x64xf32>
// CHECK:         kernel.contract
func.func @halves_are_widened_once(%x: tensor<64x64xf16>) -> tensor<64x64xf16> {
  %w = aten.load @halves : tensor<64x64xf16>
  %0 = aten.mm %x, %w : tensor<64x64xf16>
  return %0 : tensor<64x64xf16>
}

// CHECK-LABEL: @an_image_goes_channels_last
// CHECK:         %[[COPY:.+]] = linalg.generic {{.*}}kernel.dim_order = array<i64: 0, 2, 3, 1>
// CHECK:         kernel.contract
// CHECK:           tensor.extract %[[COPY]]
// MMA-LABEL:   @an_image_goes_channels_last
// MMA:           %[[COPY:.+]] = linalg.generic {{.*}}kernel.dim_order = array<i64: 0, 2, 3, 1>
// MMA:           kernel.contract
// MMA:             tensor.extract %[[COPY]]
func.func @an_image_goes_channels_last(%x: tensor<2x16x32x32xf32>) -> tensor<2x64x32x32xf32> {
  %w = aten.load @filters : tensor<64x16x3x3xf32>
  %0 = aten.convolution %x, %w, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 1
      : (tensor<2x16x32x32xf32>, tensor<64x16x3x3xf32>) -> tensor<2x64x32x32xf32>
  return %0 : tensor<2x64x32x32xf32>
}
