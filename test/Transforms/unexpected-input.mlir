// DEFINE: %{refuses} = aten-opt %s --split-input-file --verify-diagnostics -o /dev/null
// RUN: %{refuses} --place-boundaries
// RUN: %{refuses} --raise-attention
// RUN: %{refuses} --plan-attention
// RUN: %{refuses} --apply-winograd
// RUN: %{refuses} --pack-contractions
// RUN: %{refuses} --hoist-constants
// RUN: %{refuses} --inline-producers
// RUN: %{refuses} --assign-layouts
// RUN: %{refuses} --stage-operands
// RUN: %{refuses} --split-reductions
// RUN: %{refuses} --form-kernels
// RUN: %{refuses} --plan-arena

func.func @not_lowered(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{run --convert-aten-to-linalg first}}
  %0 = aten.exp %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// expected-error @below {{expected a function with one block}}
func.func @branches() {
  cf.br ^next
^next:
  return
}

// -----

func.func @other_tensor_ops(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{expected computation as linalg.generic}}
  %0 = arith.addf %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @no_such_dtype() {
  // expected-error @below {{i7}}
  %0 = plan.alloc sizes [4] strides [1] : tensor<4xi7>
  return
}

// -----

#id = affine_map<(i) -> (i)>
func.func @argument_of_unknown_strides(%x: tensor<4xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  // expected-error @below {{expected an argument to be read through its aten.input}}
  %0 = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @dynamic_result_of_unknown_size() {
  %0 = aten.call "lib.op.default"() : () -> tensor<?xf32>
  // expected-error @below {{expected a dynamic result to be read through its aten.bind_sizes}}
  %1 = aten.allocate %0 dim_order [0] : tensor<?xf32>
  return
}

// -----

func.func @buffers(%x: memref<f32>) {
  // expected-error @below {{expected a generic on tensors, with one result}}
  linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []} outs(%x : memref<f32>) {
  ^bb0(%out: f32):
    linalg.yield %out : f32
  }
  return
}

// -----

func.func @arithmetic_in_a_map(%x: tensor<8xf32>) {
  %empty = tensor.empty() : tensor<4xf32>
  // expected-error @below {{expected each index to be a loop or 0}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (2 * i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<8xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4xf32>
  return
}

// -----

#sum = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @initial_value_would_be_lost(%x: tensor<8xf32>) {
  %five = arith.constant 5.0 : f32
  %empty = tensor.empty() : tensor<f32>
  %init = linalg.fill ins(%five : f32) outs(%empty : tensor<f32>) -> tensor<f32>
  // expected-error @below {{expected this reduction to start from 0.0}}
  %0 = linalg.generic #sum ins(%x : tensor<8xf32>) outs(%init : tensor<f32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %out, %in : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return
}

// -----

#sum = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @order_of_terms_would_matter(%x: tensor<8xf32>) {
  %empty = tensor.empty() : tensor<f32>
  // expected-error @below {{expected a reduction to end in one op that combines}}
  %0 = linalg.generic #sum ins(%x : tensor<8xf32>) outs(%empty : tensor<f32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.subf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return
}

// -----

func.func private @opaque() -> f32
func.func @call_in_a_body() {
  %empty = tensor.empty() : tensor<f32>
  %0 = linalg.generic {indexing_maps = [affine_map<() -> ()>], iterator_types = []} outs(%empty : tensor<f32>) {
  ^bb0(%out: f32):
    // expected-error @below {{expected scalar arithmetic in a generic}}
    %value = func.call @opaque() : () -> f32
    linalg.yield %value : f32
  } -> tensor<f32>
  return
}
