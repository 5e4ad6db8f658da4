// RUN: aten-opt %s --check-aten-module --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: module attributes {aten.checked}
func.func @accepted(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{the model has format version 3, but this compiler reads up to version 2}}
module attributes {aten.version = 3} {}

// -----

func.func @foreign_op(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{expected only aten ops in a function, got}}
  %0 = arith.negf %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// expected-error @below {{expected only functions and globals in a model}}
%0 = aten.constant 1 : index

// -----

// expected-error @below {{expected a function with one block}}
func.func private @without_body()

// -----

// expected-error @below {{expected a ranked tensor, index, f64, i1, none or !aten.opaque, got 'f32'}}
func.func @odd_argument(%x: f32) {
  return
}

// -----

func.func @early_use(%x: tensor<4xf32>) {
  // expected-error @below {{uses an argument before its aten.input}}
  %0 = aten.neg %x : tensor<4xf32>
  %1 = aten.input %x sizes [4] strides [2] : tensor<4xf32>
  return
}

// -----

func.func @two_layouts(%x: tensor<4xf32>) {
  %0 = aten.input %x sizes [4] strides [1] : tensor<4xf32>
  // expected-error @below {{expected one aten.input for each argument}}
  %1 = aten.input %x sizes [4] strides [2] : tensor<4xf32>
  return
}
