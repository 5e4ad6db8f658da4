// RUN: aten-opt %s --split-input-file --verify-diagnostics

func.func @grid_coordinates(%x: tensor<2x3x4x4xf32>, %grid: tensor<2x5x5x3xf32>) {
  // expected-error @below {{expected a grid of 2 coordinates for each image of [2, 3, 4, 4], got [2, 5, 5, 3]}}
  %0 = aten.grid_sampler_2d %x, %grid, 0, 0, false
      : (tensor<2x3x4x4xf32>, tensor<2x5x5x3xf32>) -> tensor<2x3x5x5xf32>
  return
}

// -----

func.func @cubic_volume(%x: tensor<1x1x4x4x4xf32>, %grid: tensor<1x2x2x2x3xf32>) {
  // expected-error @below {{expected 'interpolation_mode' from 0 to 1, got 2}}
  %0 = aten.grid_sampler_3d %x, %grid, 2, 0, false
      : (tensor<1x1x4x4x4xf32>, tensor<1x2x2x2x3xf32>) -> tensor<1x1x2x2x2xf32>
  return
}

// -----

func.func @grid_of_wrong_rank(%x: tensor<2x3x4x4xf32>, %grid: tensor<f32>) {
  // expected-error @below {{'grid'}}
  %0 = aten.grid_sampler_2d %x, %grid, 0, 0, false : (tensor<2x3x4x4xf32>, tensor<f32>) -> tensor<2x3x5x5xf32>
  return
}

// -----

func.func @missing_stride(%x: tensor<8xf32>) {
  // expected-error @below {{expected a stride for each size, got [1] for [2, 2]}}
  %0 = aten.as_strided %x, [2, 2], [1] : (tensor<8xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @assertion_of_many(%holds: tensor<2xi1>, %x: tensor<4xf32>) {
  // expected-error @below {{expected one element to assert, got shape [2]}}
  %0 = aten._functional_assert_async %holds, "message", %x : (tensor<2xi1>, tensor<4xf32>) -> tensor<4xf32>
  return
}
