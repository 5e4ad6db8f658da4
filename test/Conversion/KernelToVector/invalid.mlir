// RUN: aten-opt %s --split-input-file --verify-diagnostics --convert-linalg-to-vector

func.func @not_fused(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{run --fuse-elementwise first}}
  %0 = aten.exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func private @computes_nothing(%x: tensor<4xf32>) -> tensor<4xf32> attributes {plan.kernel} {
  // expected-error @below {{expected a kernel to return the results of its stages}}
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{expected a kernel's tensors before its scalars}}
func.func private @scalar_first(%n: index, %x: tensor<4xf32>) attributes {plan.kernel} {
  return
}

// -----

#fill = {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
func.func private @different_loops(%x: f64) -> (tensor<4xf64>, tensor<8xf64>) attributes {plan.kernel} {
  %short = tensor.empty() : tensor<4xf64>
  %0 = linalg.generic #fill outs(%short : tensor<4xf64>) {
  ^bb0(%out: f64):
    linalg.yield %x : f64
  } -> tensor<4xf64>
  %long = tensor.empty() : tensor<8xf64>
  // expected-error @below {{expected a kernel's stages to share their loops}}
  %1 = linalg.generic #fill outs(%long : tensor<8xf64>) {
  ^bb0(%out: f64):
    linalg.yield %x : f64
  } -> tensor<8xf64>
  return %0, %1 : tensor<4xf64>, tensor<8xf64>
}
