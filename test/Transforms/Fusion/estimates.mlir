// RUN: aten-opt %s --split-input-file --fuse-elementwise | FileCheck %s

// CHECK-LABEL: @a_large_example_stands
// CHECK:       index {kernel.estimate = 5000 : i64}
func.func @a_large_example_stands(%arg: tensor<?xf32>) -> tensor<?xf32> {
  %n = aten.sym_size %arg[0] {example = 5000} : tensor<?xf32>
  %x = aten.input %arg sizes [%n] strides [1] : tensor<?xf32>
  %y = aten.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: @a_small_example_is_raised
// CHECK:       index {kernel.estimate = 32 : i64}
func.func @a_small_example_is_raised(%arg: tensor<?xf32>) -> tensor<?xf32> {
  %n = aten.sym_size %arg[0] {example = 4} : tensor<?xf32>
  %x = aten.input %arg sizes [%n] strides [1] : tensor<?xf32>
  %y = aten.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: @but_stays_within_its_range
// CHECK:       index {kernel.estimate = 8 : i64}
func.func @but_stays_within_its_range(%arg: tensor<?xf32>) -> tensor<?xf32> {
  %n = aten.sym_size %arg[0] {example = 4, max = 16} : tensor<?xf32>
  %x = aten.input %arg sizes [%n] strides [1] : tensor<?xf32>
  %y = aten.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: @a_range_alone
// CHECK:       index {kernel.estimate = 1000 : i64}
func.func @a_range_alone(%arg: tensor<?xf32>) -> tensor<?xf32> {
  %n = aten.sym_size %arg[0] {min = 1000} : tensor<?xf32>
  %x = aten.input %arg sizes [%n] strides [1] : tensor<?xf32>
  %y = aten.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: @neither
// CHECK:       index {kernel.estimate = 64 : i64}
func.func @neither(%arg: tensor<?xf32>) -> tensor<?xf32> {
  %n = aten.sym_size %arg[0] : tensor<?xf32>
  %x = aten.input %arg sizes [%n] strides [1] : tensor<?xf32>
  %y = aten.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Sixty-four rows would not be split.
// CHECK-LABEL:   @the_estimate_decides_a_split
// CHECK-COUNT-2:   plan.launch
func.func @the_estimate_decides_a_split(%arg: tensor<?x8xf32>) -> tensor<8xf32> {
  %n = aten.sym_size %arg[0] {example = 100000} : tensor<?x8xf32>
  %x = aten.input %arg sizes [%n, 8] strides [8, 1] : tensor<?x8xf32>
  %y = aten.sum %x, dim = [0] : (tensor<?x8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
