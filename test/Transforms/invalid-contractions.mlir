// DEFINE: %{refuses} = aten-opt %s --split-input-file --verify-diagnostics -o /dev/null
// RUN: %{refuses} --block-attention
// RUN: %{refuses} --apply-winograd
// RUN: %{refuses} --pack-operands
// RUN: %{refuses} --stage-operands
// RUN: %{refuses} --form-kernels

#id = {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
func.func @not_a_sum(%x: f32) {
  %empty = tensor.empty() : tensor<4xf32>
  // expected-error @below {{expected a contraction to be a sum in f32 or f64}}
  %0 = linalg.generic #id outs(%empty : tensor<4xf32>) attrs = {kernel.contraction} {
  ^bb0(%out: f32):
    linalg.yield %x : f32
  } -> tensor<4xf32>
  return
}

// -----

#sum = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @too_few_loops(%x: tensor<8xf32>) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  // expected-error @below {{expected a contraction's loops to be a batch, a row, a column}}
  %0 = linalg.generic #sum ins(%x : tensor<8xf32>) outs(%init : tensor<f32>) attrs = {kernel.contraction} {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return
}

// -----

#sum = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @panel_wider_than_any_tile(%x: tensor<8xf32>) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  // expected-error @below {{expected a panel of 1 to 256 columns, got 4096}}
  %0 = linalg.generic #sum ins(%x : tensor<8xf32>) outs(%init : tensor<f32>) attrs = {kernel.panel = 4096} {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return
}

// -----

#sum = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @pairs_of_f32(%x: tensor<8xf32>) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %init = linalg.fill ins(%zero : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  // expected-error @below {{expected pairs to be of bf16}}
  %0 = linalg.generic #sum ins(%x : tensor<8xf32>) outs(%init : tensor<f32>) attrs = {kernel.pairs} {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return
}
