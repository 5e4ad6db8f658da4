// RUN: aten-opt %s --split-input-file --verify-diagnostics

func.func @no_overload(%x: tensor<4xf32>) {
  // expected-error @below {{has no overload that takes these arguments}}
  // expected-note @below {{candidate: relu(Tensor self) -> Tensor}}
  %0 = aten.relu %x, 3 : tensor<4xf32>
  return
}

// -----

func.func @keyword_twice(%x: tensor<4xf32>) {
  // expected-error @below {{'other' is given twice}}
  %0 = aten.add %x, other = 1, other = 2 : tensor<4xf32>
  return
}

// -----

func.func @positional_after_keyword(%x: tensor<4xf32>) {
  // expected-error @below {{expected 'name = value' after a keyword}}
  %0 = aten.add self = %x, 1 : tensor<4xf32>
  return
}

// -----

func.func @unknown_word(%x: tensor<4xf32>) {
  // expected-error @below {{expected an argument, got 'float'}}
  %0 = aten.to %x, float : tensor<4xf32>
  return
}

// -----

func.func @exponent_without_point(%x: tensor<4xf32>) {
  // expected-error @below {{expected a point before the exponent}}
  %0 = aten.add %x, 1e-5 : tensor<4xf32>
  return
}

// -----

func.func @huge_integer(%x: tensor<4xf32>) {
  // expected-error @below {{expected an integer that fits in 64 bits}}
  %0 = aten.add %x, 9223372036854775808 : tensor<4xf32>
  return
}

// -----

func.func @option_as_attribute(%x: tensor<4xf32>) {
  // expected-error @below {{expected no attribute but 'dim_orders', got "alpha"}}
  %0 = aten.add %x, %x {alpha = 2} : tensor<4xf32>
  return
}

// -----

func.func @dim_order_repeats(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected a dim order that permutes 2 dimensions, got [1, 1]}}
  %0 = aten.neg %x {dim_orders = [[1, 1]]} : tensor<4x8xf32>
  return
}

// -----

func.func @unknown_dtype(%x: tensor<4xi7>) {
  // expected-error @below {{expected one of PyTorch's dtypes, got 'i7'}}
  %0 = aten.neg %x : tensor<4xi7>
  return
}

// -----

func.func @unranked(%x: tensor<*xf32>) {
  // expected-error @below {{expected a ranked tensor}}
  %0 = aten.call "aten.neg.default"(self = %x) : tensor<*xf32>
  return
}

// -----

func.func @call_without_overload(%x: tensor<4xf32>) {
  // expected-error @below {{expected a callee of the form "namespace.name.overload"}}
  %0 = aten.call "aten.neg"(self = %x) : tensor<4xf32>
  return
}

// -----

func.func @call_with_positional(%x: tensor<4xf32>) {
  // expected-error @below {{expected every argument as 'name = value'}}
  %0 = aten.call "aten.neg.default"(%x) : tensor<4xf32>
  return
}

// -----

func.func @call_mutates_stranger(%x: tensor<4xf32>) {
  // expected-error @below {{mutates "y", which is not an argument}}
  %0 = aten.call "my.op.default"(x = %x) {mutated = ["y"]} : tensor<4xf32>
  return
}

// -----

func.func @missing_decomposition(%x: tensor<4xf32>) {
  // expected-error @below {{expected the decomposition @f to be a private function with a body}}
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @f} : tensor<4xf32>
  return
}

// -----

func.func @window_on_what_is_not_written(%x: tensor<4xf32>) {
  // expected-error @below {{expected a window on a mutated tensor whose new content is a result, got one on "all"}}
  aten.call "my.op.default"(part = ["all", f32, 1, [2], [1]], all = %x) {effectful} : (tensor<4xf32>) -> ()
  return
}

// -----

func.func @window_lacks_a_stride(%x: tensor<4xf32>) {
  // expected-error @below {{expected a window to have integers for its offset, and for as many sizes as strides}}
  %0 = aten.call "my.op.default"(part = ["all", f32, 1, [2], []], all = %x) {mutated = ["all"]} : tensor<4xf32>
  return
}
