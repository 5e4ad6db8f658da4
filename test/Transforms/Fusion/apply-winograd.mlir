// RUN: aten-opt %s --convert-aten-to-linalg --place-boundaries --apply-winograd | FileCheck %s
// RUN: aten-aot-compile %s --emit=linalg | FileCheck %s --check-prefix=INEXACT
// RUN: aten-aot-compile %s --emit=linalg --no-inexact-rewrites | FileCheck %s --check-prefix=EXACT
// RUN: aten-opt %s --convert-aten-to-linalg --place-boundaries --apply-winograd --remarks-filter-missed=aten-aot \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARKS
// REMARKS: Winograd's convolution{{.*}}the weights cannot be transformed at load
// REMARKS: Winograd's convolution{{.*}}the convolution has strides, dilation or groups
// REMARKS: Winograd's convolution{{.*}}the direct convolution should be as fast
// INEXACT:   math.fma
// EXACT-NOT: math.fma

!image = tensor<1x128x56x56xf32>
!filters = tensor<128x128x3x3xf32>
aten.global @w = dense<0.5> : !filters
aten.global @few = dense<0.5> : tensor<4x8x3x3xf32>
aten.global @widening = dense<0.5> : tensor<64x8x3x3xf32>

// The weights are transposed first. The guard judges 14 x 14 tiles, and each
// takes 36 products. The direct convolution stays for the tiles that fail.
// CHECK-LABEL: @large_image_takes_tiles_of_4
// CHECK:         outs(%{{.+}} : tensor<128x3x3x128xf32>){{.*}}kernel.stored
// CHECK:         %[[DIRECT:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<1x14x14xi1>)
// CHECK:         kernel.contract
// CHECK:         sum tensor<36x196x128xf32>
// CHECK:         kernel.contract
// CHECK:         } mask {
// CHECK:           %[[MASK:.+]] = tensor.extract %[[DIRECT]]
// CHECK:           kernel.yield %[[MASK]]
// CHECK:         sum tensor<1x3136x128xf32>
// CHECK-NOT:     kernel.contract
func.func @large_image_takes_tiles_of_4(%x: !image) -> !image {
  %w = aten.load @w : !filters
  %0 = aten.convolution %x, %w, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 1 : (!image, !filters) -> !image
  return %0 : !image
}

// CHECK-LABEL: @weights_must_be_constant
// CHECK-NOT:     math.fma
func.func @weights_must_be_constant(%x: !image, %w: !filters) -> !image {
  %0 = aten.convolution %x, %w, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 1 : (!image, !filters) -> !image
  return %0 : !image
}

// CHECK-LABEL: @dilated_stays_direct
// CHECK-NOT:     math.fma
func.func @dilated_stays_direct(%x: !image) -> !image {
  %w = aten.load @w : !filters
  %0 = aten.convolution %x, %w, none, [1, 1], [2, 2], [2, 2], false, [0, 0], 1 : (!image, !filters) -> !image
  return %0 : !image
}

// CHECK-LABEL: @strided_stays_direct
// CHECK-NOT:     math.fma
func.func @strided_stays_direct(%x: !image) -> tensor<1x128x28x28xf32> {
  %w = aten.load @w : !filters
  %0 = aten.convolution %x, %w, none, [2, 2], [1, 1], [1, 1], false, [0, 0], 1
      : (!image, !filters) -> tensor<1x128x28x28xf32>
  return %0 : tensor<1x128x28x28xf32>
}

// CHECK-LABEL: @few_channels_gain_nothing
// CHECK-NOT:     math.fma
func.func @few_channels_gain_nothing(%x: tensor<1x8x56x56xf32>) -> tensor<1x4x56x56xf32> {
  %w = aten.load @few : tensor<4x8x3x3xf32>
  %0 = aten.convolution %x, %w, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 1
      : (tensor<1x8x56x56xf32>, tensor<4x8x3x3xf32>) -> tensor<1x4x56x56xf32>
  return %0 : tensor<1x4x56x56xf32>
}

// It would save products, but move more between the cores than they are worth.
// CHECK-LABEL: @few_inputs_stay_direct
// CHECK-NOT:     math.fma
func.func @few_inputs_stay_direct(%x: tensor<1x8x56x56xf32>) -> tensor<1x64x56x56xf32> {
  %w = aten.load @widening : tensor<64x8x3x3xf32>
  %0 = aten.convolution %x, %w, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 1
      : (tensor<1x8x56x56xf32>, tensor<64x8x3x3xf32>) -> tensor<1x64x56x56xf32>
  return %0 : tensor<1x64x56x56xf32>
}
