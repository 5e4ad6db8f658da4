// RUN: aten-opt %s --split-input-file --verify-diagnostics

func.func @softmax_shapes(%g: tensor<4x8xf32>, %y: tensor<4x9xf32>) {
  // expected-error @below {{expected 'grad_output' to be a tensor of shape [4, 9], got [4, 8]}}
  %0 = aten._softmax_backward_data %g, %y, 1, f32 : (tensor<4x8xf32>, tensor<4x9xf32>) -> tensor<4x9xf32>
  return
}

// -----

func.func @batch_norm_without_saved_statistics(%x: tensor<4x8xf32>, %w: tensor<8xf32>) {
  // expected-error @below {{expected a tensor for 'save_mean'}}
  %0:3 = aten.native_batch_norm_backward %x, %x, none, none, none, none, %w, true, 0.1, [true, false, false]
      : (tensor<4x8xf32>, tensor<4x8xf32>, tensor<8xf32>) -> (tensor<4x8xf32>, none, none)
  return
}

// -----

func.func @group_norm_statistics(%x: tensor<4x8xf32>, %s: tensor<4xf32>) {
  // expected-error @below {{expected 'mean' to have 8 elements, got shape [4]}}
  %0:3 = aten.native_group_norm_backward %x, %x, %s, %s, none, 4, 8, 1, 2, [true, false, false]
      : (tensor<4x8xf32>, tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>) -> (tensor<4x8xf32>, none, none)
  return
}

// -----

func.func @convolution_output(%x: tensor<1x2x8xf32>, %w: tensor<2x2x3xf32>) {
  // expected-error @below {{expected 'grad_output' to be a tensor of shape [1, 2, 6], got [1, 2, 8]}}
  %0:3 = aten.convolution_backward %x, %x, %w, none, [1], [0], [1], false, [0], 1, [true, false, false]
      : (tensor<1x2x8xf32>, tensor<1x2x8xf32>, tensor<2x2x3xf32>) -> (tensor<1x2x8xf32>, none, none)
  return
}

// -----

func.func @convolution_mask(%x: tensor<1x2x8xf32>, %w: tensor<2x2x3xf32>) {
  // expected-error @below {{expected 3 flags in 'output_mask', got 2}}
  %0:3 = aten.convolution_backward %x, %x, %w, none, [1], [1], [1], false, [0], 1, [true, false]
      : (tensor<1x2x8xf32>, tensor<1x2x8xf32>, tensor<2x2x3xf32>) -> (tensor<1x2x8xf32>, none, none)
  return
}

// -----

func.func @pool_indices(%g: tensor<1x2x2xf32>, %x: tensor<1x4x4xf32>) {
  // expected-error @below {{expected 'indices' to have i64 elements, got f32}}
  %0 = aten.max_pool2d_with_indices_backward %g, %x, 2, 2, 0, 1, false, %g
      : (tensor<1x2x2xf32>, tensor<1x4x4xf32>, tensor<1x2x2xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @adaptive_pool_channels(%g: tensor<3x2x2xf32>, %x: tensor<1x4x4xf32>) {
  // expected-error @below {{expected 'grad_output' to be a tensor of shape [1, 2, 2], got [3, 2, 2]}}
  %0 = aten._adaptive_avg_pool2d_backward %g, %x : (tensor<3x2x2xf32>, tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @pad_sizes(%x: tensor<2x4xf32>) {
  // expected-error @below {{expected 'grad_output' to be a tensor of shape [2, 7], got [2, 4]}}
  %0 = aten.reflection_pad1d_backward %x, %x, [1, 2] : tensor<2x4xf32>
  return
}

// -----

func.func @resize_to_nothing(%g: tensor<1x2x4xf32>) {
  // expected-error @below {{expected sizes above 0, got [1, 2, 0] resized to [4]}}
  %0 = aten.upsample_nearest1d_backward %g, [4], [1, 2, 0] : (tensor<1x2x4xf32>) -> tensor<1x2x0xf32>
  return
}

// -----

func.func @loss_reduction(%x: tensor<4x8xf32>, %t: tensor<4xi64>) {
  // expected-error @below {{expected 'reduction' 0 (none), 1 (mean) or 2 (sum), got 3}}
  %0:2 = aten.nll_loss_forward %x, %t, none, 3, -100 : (tensor<4x8xf32>, tensor<4xi64>) -> (tensor<f32>, tensor<f32>)
  return
}

// -----

func.func @loss_targets(%x: tensor<4x8xf32>, %t: tensor<4xi32>) {
  // expected-error @below {{expected 'target' to have i64 elements, got i32}}
  %0:2 = aten.nll_loss_forward %x, %t, none, 1, -100 : (tensor<4x8xf32>, tensor<4xi32>) -> (tensor<f32>, tensor<f32>)
  return
}
