// RUN: aten-opt %s --split-input-file --fuse-elementwise --convert-linalg-to-vector \
// RUN:   | FileCheck %s --implicit-check-not=gather --implicit-check-not=scatter --implicit-check-not=linalg.

// CHECK-LABEL: @epilogue_joins_the_tiles
// CHECK:       plan.schedule = "contraction"
// CHECK:         scf.for {{.*}} iter_args
// CHECK:           math.fma {{.*}} : vector<16xf32>
// CHECK-NOT:   plan.schedule
// CHECK:         math.tanh {{.*}} : vector
func.func @epilogue_joins_the_tiles(%x: tensor<?x64xf32>, %w: tensor<64x128xf32>) -> tensor<?x128xf32> {
  %0 = aten.mm %x, %w : (tensor<?x64xf32>, tensor<64x128xf32>) -> tensor<?x128xf32>
  %1 = aten.tanh %0 : tensor<?x128xf32>
  return %1 : tensor<?x128xf32>
}

// -----

// Padding is a row of zeros in the table of places, and no copy of the image.
// CHECK-LABEL: @small_groups_share_a_load
// CHECK-COUNT-2: plan.launch
// CHECK-NOT:     plan.launch
// CHECK:         return
// CHECK:       plan.schedule = "contraction"
// CHECK:         llvm.ptrtoint
// CHECK:         vector.shuffle {{.*}} [1, 1, 1, 1, 5, 5, 5, 5, 9, 9, 9, 9, 13, 13, 13, 13]
// CHECK:         math.fma
!image = tensor<1x64x8x8xf32>
func.func @small_groups_share_a_load(%arg: !image, %w: tensor<64x4x3x3xf32>) -> !image {
  %x = aten.input %arg sizes [1, 64, 8, 8] strides [4096, 1, 512, 64] : !image
  %0 = aten.convolution %x, %w, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 16 {dim_orders = [[0, 2, 3, 1]]}
      : (!image, tensor<64x4x3x3xf32>) -> !image
  return %0 : !image
}
