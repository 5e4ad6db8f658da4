// A model that was typed by hand. Its six operators become one kernel.
//
//   aten-opt --fuse-elementwise examples/rms_norm.mlir
//   aten-aot-compile examples/rms_norm.mlir -o rms_norm.aot

func.func @main(%x: tensor<64x512xf32>, %weight: tensor<512xf32>) -> tensor<64x512xf32> {
  %squares = aten.mul %x, %x : tensor<64x512xf32>
  %mean = aten.mean %squares, dim = [1], keepdim = true : (tensor<64x512xf32>) -> tensor<64x1xf32>
  %shifted = aten.add %mean, 1.0e-06 : tensor<64x1xf32>
  %scale = aten.rsqrt %shifted : tensor<64x1xf32>
  %normed = aten.mul %x, %scale : (tensor<64x512xf32>, tensor<64x1xf32>) -> tensor<64x512xf32>
  %result = aten.mul %normed, %weight : (tensor<64x512xf32>, tensor<512xf32>) -> tensor<64x512xf32>
  return %result : tensor<64x512xf32>
}
