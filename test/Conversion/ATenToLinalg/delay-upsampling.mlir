// RUN: aten-opt %s --delay-aten-upsampling | FileCheck %s

// CHECK-LABEL: @the_convolution_comes_first
// CHECK:         %[[SMALL:.+]] = aten.convolution %arg0, {{.*}} -> tensor<1x8x4x4xf32>
// CHECK-NEXT:    %[[LARGE:.+]] = aten.upsample_bilinear2d %[[SMALL]]
// CHECK-NEXT:    return %[[LARGE]]
func.func @the_convolution_comes_first(%x: tensor<1x64x4x4xf32>, %w: tensor<8x64x1x1xf32>) -> tensor<1x8x16x16xf32> {
  %0 = aten.upsample_bilinear2d %x, output_size = [16, 16], align_corners = false, scale_factors = none
      : (tensor<1x64x4x4xf32>) -> tensor<1x64x16x16xf32>
  %1 = aten.convolution %0, %w, none, stride = [1, 1], padding = [0, 0], dilation = [1, 1], transposed = false,
      output_padding = [0, 0], groups = 1 : (tensor<1x64x16x16xf32>, tensor<8x64x1x1xf32>) -> tensor<1x8x16x16xf32>
  return %1 : tensor<1x8x16x16xf32>
}

// CHECK-LABEL: @few_channels_gain_nothing
// CHECK:         aten.upsample_bilinear2d %arg0
func.func @few_channels_gain_nothing(%x: tensor<1x3x4x4xf32>, %w: tensor<8x3x1x1xf32>) -> tensor<1x8x16x16xf32> {
  %0 = aten.upsample_bilinear2d %x, output_size = [16, 16], align_corners = false, scale_factors = none
      : (tensor<1x3x4x4xf32>) -> tensor<1x3x16x16xf32>
  %1 = aten.convolution %0, %w, none, stride = [1, 1], padding = [0, 0], dilation = [1, 1], transposed = false,
      output_padding = [0, 0], groups = 1 : (tensor<1x3x16x16xf32>, tensor<8x3x1x1xf32>) -> tensor<1x8x16x16xf32>
  return %1 : tensor<1x8x16x16xf32>
}
