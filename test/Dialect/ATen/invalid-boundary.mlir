// RUN: aten-opt %s --split-input-file --verify-diagnostics

func.func @constant_type() {
  // expected-error @below {{expected a literal of type 'index'}}
  %0 = aten.constant 2.5 : index
  return
}

// -----

func.func @size_dimension(%x: tensor<4xf32>) {
  // expected-error @below {{expected a dimension below the rank 1, got 1}}
  %0 = aten.sym_size %x[1] : tensor<4xf32>
  return
}

// -----

func.func @size_range(%x: tensor<4xf32>) {
  // expected-error @below {{expected min <= max, got 3 and 2}}
  %0 = aten.sym_size %x[0] {min = 3, max = 2} : tensor<4xf32>
  return
}

// -----

func.func @binding_count(%x: tensor<?x?xf32>, %n: index) {
  // expected-error @below {{expected a size for each of 2 dynamic dimensions, got 1}}
  %0 = aten.bind_sizes %x [%n] : tensor<?x?xf32>
  return
}

// -----

func.func @scalar_types(%n: index) {
  // expected-error @below {{expected 'truediv' to have type}}
  %0 = aten.sym truediv %n, %n : (index, index) -> f64
  return
}

// -----

func.func @unknown_global() {
  // expected-error @below {{@w is not an aten.global}}
  %0 = aten.load @w : tensor<4xf32>
  return
}

// -----

aten.global @w = dense<0.0> : tensor<4xf32>
func.func @global_type() {
  // expected-error @below {{expected the global's type 'tensor<4xf32>', got 'tensor<5xf32>'}}
  %0 = aten.load @w : tensor<5xf32>
  return
}

// -----

func.func @input_size(%x: tensor<4xf32>) {
  // expected-error @below {{expected size 0 to be the literal 4}}
  %0 = aten.input %x sizes [5] strides [1] : tensor<4xf32>
  return
}

// -----

func.func @input_stride(%x: tensor<4xf32>) {
  // expected-error @below {{expected no negative stride, got -1}}
  %0 = aten.input %x sizes [4] strides [-1] : tensor<4xf32>
  return
}

// -----

func.func @input_of_a_value(%x: tensor<4xf32>) {
  %0 = aten.neg %x : tensor<4xf32>
  // expected-error @below {{expected an argument of the function}}
  %1 = aten.input %0 sizes [4] strides [1] : tensor<4xf32>
  return
}

// -----

func.func @write_to_a_value(%x: tensor<4xf32>) {
  %0 = aten.neg %x : tensor<4xf32>
  // expected-error @below {{expected to write an input or a global}}
  aten.write %0, %x : tensor<4xf32>
  return
}

// -----

aten.global @w = dense<0.0> : tensor<4xf32>
func.func @write_to_a_constant(%x: tensor<4xf32>) {
  %w = aten.load @w : tensor<4xf32>
  // expected-error @below {{writes @w, which is not mutable}}
  aten.write %w, %x : tensor<4xf32>
  return
}

// -----

func.func @allocation_order(%x: tensor<4xf32>) {
  // expected-error @below {{expected a dim order that permutes 1 dimensions}}
  %0 = aten.allocate %x dim_order [1] : tensor<4xf32>
  return
}

// -----

func.func @share_of_a_value(%x: tensor<4xf32>) {
  %0 = aten.neg %x : tensor<4xf32>
  // expected-error @below {{expected the storage of an input, a global or an aten.allocate}}
  %1 = aten.share %0 offset [0] sizes [4] strides [1] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

// expected-error @below {{expected a value, or a name in the weights file}}
aten.global @w : tensor<4xf32>

// -----

// expected-error @below {{expected a string for aten.weights, got 3}}
module attributes {aten.weights = 3} {}

// -----

// expected-error @below {{expected aten.required only on an argument with aten.equals}}
func.func @required_but_not_baked_in(%n: index {aten.required}) {
  return
}

// -----

// expected-error @below {{expected aten.persistent only on a mutable global}}
aten.global @never_written names ["w"] : tensor<4xf32> {aten.persistent}

// -----

func.func @negative_storage_offset(%x: tensor<4xf32>) {
  // expected-error @below {{'storage_offset' failed to satisfy constraint}}
  %0 = aten.input %x sizes [4] strides [1] {storage_offset = -1} : tensor<4xf32>
  return
}

// -----

func.func @share_before_new_storage(%x: tensor<4xf32>) {
  %0 = aten.share %x offset [-1] sizes [2] strides [1] : tensor<4xf32> -> tensor<2xf32>
  %1 = aten.allocate %x dim_order [0] : tensor<4xf32>
  // expected-error @below {{expected no negative offset, got -1}}
  %2 = aten.share %1 offset [-1] sizes [2] strides [1] : tensor<4xf32> -> tensor<2xf32>
  return
}

// -----

aten.global @w names ["w"] : tensor<8xi8> {aten.range = array<i64: -8, 8>}
func.func @packed_needs_a_small_range() {
  // expected-error @below {{expected a global with a range of 2 to 16 values}}
  %0 = aten.load packed @w : tensor<4xui8>
  return
}

// -----

// expected-error @below {{a least and a most that fit 32 bits}}
aten.global @w names ["w"] : tensor<8xi8> {aten.range = array<i64: 7, -8>}
