// RUN: aten-opt %s --split-input-file --verify-diagnostics

func.func @elementwise_shapes(%x: tensor<4x8xf32>, %y: tensor<4xf32>) {
  // expected-error @below {{expected shapes that broadcast, got [4, 8] and [4]}}
  %0 = aten.add %x, %y : (tensor<4x8xf32>, tensor<4xf32>) -> tensor<4x8xf32>
  return
}

// -----

func.func @elementwise_promotion(%x: tensor<4xui8>, %y: tensor<4xi8>) {
  // expected-error @below {{expected the result to have i16 elements, got i8}}
  %0 = aten.add %x, %y : (tensor<4xui8>, tensor<4xi8>) -> tensor<4xi8>
  return
}

// -----

func.func @bitwise_floats(%x: tensor<4xf32>) {
  // expected-error @below {{expected integer or bool elements, got f32}}
  %0 = aten.bitwise_and %x, %x : tensor<4xf32>
  return
}

// -----

func.func @activation_integers(%x: tensor<4x8xi32>) {
  // expected-error @below {{expected float elements, got i32}}
  %0 = aten.gelu %x : tensor<4x8xi32>
  return
}

// -----

func.func @rounding_mode(%x: tensor<4xf32>) {
  // expected-error @below {{expected 'rounding_mode' "trunc" or "floor", got "up"}}
  %0 = aten.div %x, 2, rounding_mode = "up" : tensor<4xf32>
  return
}

// -----

func.func @where_condition(%x: tensor<4xf32>) {
  // expected-error @below {{expected 'condition' to have i1 elements, got f32}}
  %0 = aten.where %x, %x, %x : tensor<4xf32>
  return
}

// -----

func.func @creation_size() {
  // expected-error @below {{expected 'size' not to be negative, got -2}}
  %0 = aten.zeros [-2] : tensor<2xf32>
  return
}

// -----

func.func @arange_direction() {
  // expected-error @below {{to lead from}}
  %0 = aten.arange 5, 0, 1 : tensor<5xi64>
  return
}

// -----

func.func @view_count(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected a shape of 32 elements, got [5, -1]}}
  %0 = aten.view %x, [5, -1] : (tensor<4x8xf32>) -> tensor<5x6xf32>
  return
}

// -----

func.func @permute_repeats(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected distinct dimensions, got 1 twice}}
  %0 = aten.permute %x, [1, -1] : (tensor<4x8xf32>) -> tensor<8x8xf32>
  return
}

// -----

func.func @select_index(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected an index in [-4, 3], got 4}}
  %0 = aten.select %x, 0, 4 : (tensor<4x8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @slice_step(%x: tensor<4xf32>) {
  // expected-error @below {{expected a positive step, got 0}}
  %0 = aten.slice %x, step = 0 : tensor<4xf32>
  return
}

// -----

func.func @split_results(%x: tensor<4xf32>) {
  // expected-error @below {{expected 2 result(s), got 1}}
  %0 = aten.split %x, 2 : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @cat_shapes(%x: tensor<4x8xf32>, %y: tensor<4x7xf32>) {
  // expected-error @below {{expected tensors whose shapes agree, got [4, 8] and [4, 7]}}
  %0 = aten.cat [%x, %y] : (tensor<4x8xf32>, tensor<4x7xf32>) -> tensor<8x8xf32>
  return
}

// -----

func.func @pad_pairs(%x: tensor<4xf32>) {
  // expected-error @below {{expected pairs of pads for at most 1 dimensions, got [1]}}
  %0 = aten.constant_pad_nd %x, [1] : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @reduction_dimension(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected a dimension in [-2, 1], got 2}}
  %0 = aten.sum %x, [2] : (tensor<4x8xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @reduction_shape(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected the result to have shape [4], got [8]}}
  %0 = aten.sum %x, [1] : (tensor<4x8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @maximum_of_nothing(%x: tensor<0xf32>) {
  // expected-error @below {{expected elements along each reduced dimension, got shape [0]}}
  %0 = aten.amax %x : (tensor<0xf32>) -> tensor<f32>
  return
}

// -----

func.func @softmax_integers(%x: tensor<4x8xi32>) {
  // expected-error @below {{expected float elements, got i32}}
  %0 = aten.softmax %x, 1 : tensor<4x8xi32>
  return
}

// -----

func.func @layer_norm_shape(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected 'normalized_shape' to be the end of [4, 8], got [4]}}
  %0 = aten.layer_norm %x, [4] : tensor<4x8xf32>
  return
}

// -----

func.func @group_norm_groups(%x: tensor<1x6x8x8xf32>) {
  // expected-error @below {{expected a number of groups that divides [6], got 4}}
  %0 = aten.group_norm %x, 4 : tensor<1x6x8x8xf32>
  return
}

// -----

func.func @pool_window(%x: tensor<1x6x8x8xf32>) {
  // expected-error @below {{expected a window that fits in 8 elements, got 9}}
  %0 = aten.max_pool2d %x, [9, 9] : (tensor<1x6x8x8xf32>) -> tensor<1x6x1x1xf32>
  return
}

// -----

func.func @pool_rank(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected 'self' to have rank at least 3, got 2}}
  %0 = aten.adaptive_avg_pool2d %x, [4, 8] : tensor<4x8xf32>
  return
}

// -----

func.func @matmul_sizes(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected equal inner sizes, got 8 and 4}}
  %0 = aten.mm %x, %x : tensor<4x8xf32>
  return
}

// -----

func.func @convolution_channels(%x: tensor<1x6x8x8xf32>, %w: tensor<6x5x1x1xf32>) {
  // expected-error @below {{expected equal numbers of input channels, got 6 and 5}}
  %0 = aten.convolution %x, %w, none, [1], [0], [1], false, [0], 1
      : (tensor<1x6x8x8xf32>, tensor<6x5x1x1xf32>) -> tensor<1x6x8x8xf32>
  return
}

// -----

func.func @attention_dropout(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected no dropout, which needs an effectful aten.call}}
  %0 = aten.scaled_dot_product_attention %x, %x, %x, dropout_p = 0.5 : tensor<4x8xf32>
  return
}

// -----

func.func @scan_dim(%x: tensor<4xf32>) {
  // expected-error @below {{got 1}}
  %0 = aten.cumsum %x, 1 : tensor<4xf32>
  return
}

// -----

func.func @resize_with_sizes_and_factors(%x: tensor<1x1x4xf32>) {
  // expected-error @below {{expected either 'output_size' or 'scale_factors'}}
  %0 = aten.upsample_nearest1d %x, [4], [1.0] : tensor<1x1x4xf32>
  return
}

// -----

func.func @resize_with_too_few_factors(%x: tensor<1x1x4x4xf32>) {
  // expected-error @below {{expected 2 size(s) or scale factor(s)}}
  %0 = aten.upsample_nearest2d %x, none, [1.0] : tensor<1x1x4x4xf32>
  return
}

// -----

func.func @resize_to_nothing(%x: tensor<1x1x4xf32>) {
  // expected-error @below {{expected sizes above 0, got [4] to resize to [0]}}
  %0 = aten.upsample_linear1d %x, none, false, [0.1] : (tensor<1x1x4xf32>) -> tensor<1x1x0xf32>
  return
}

// -----

func.func @int_mm_takes_bytes(%x: tensor<4x4xi32>, %w: tensor<4x4xi8>) {
  // expected-error @below {{expected 'self' to be int8 or uint8, got}}
  %0 = aten._int_mm %x, %w : (tensor<4x4xi32>, tensor<4x4xi8>) -> tensor<4x4xi32>
  return
}
