// RUN: aten-opt %s --split-input-file --verify-diagnostics -o /dev/null

func.func @no_terms(%x: f32) {
  // expected-error @below {{expected positive sizes of a batch, a row, a column and then more than one term}}
  %y = kernel.contract sizes [1, 4, 4] lhs {
  ^bb0(%b: index, %i: index, %j: index):
    kernel.yield %x : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index):
    kernel.yield %x : f32
  } sum tensor<1x4x4xf32>
  return
}

// -----

func.func @other_result(%x: f32) {
  // expected-error @below {{expected a result with the sizes of the parallel loops}}
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } sum tensor<1x4x5xf32>
  return
}

// -----

func.func @repeated_result_loop(%x: f32) {
  // expected-error @below {{expected result_loops to be some of 0, 1 and 2}}
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } sum tensor<4x4xf32> {result_loops = array<i64: 1, 1>}
  return
}

// -----

func.func @too_few_indices(%x: f32) {
  // expected-error @below {{expected the lhs to take 4 indices}}
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%i: index):
    kernel.yield %x : f32
  } rhs {
  ^bb0(%i: index):
    kernel.yield %x : f32
  } sum tensor<1x4x4xf32>
  return
}

// -----

func.func @factor_wider_than_the_sums(%x: f32, %wide: f64) {
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    // expected-error @below {{expected a factor that widens to 'f32', got 'f64'}}
    kernel.yield %wide : f64
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } sum tensor<1x4x4xf32>
  return
}

// -----

func.func @right_factor_omits_terms(%x: f32, %c: i1) {
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    // expected-error @below {{expected a condition only in the lhs}}
    kernel.yield %x if %c : f32
  } sum tensor<1x4x4xf32>
  return
}

// -----

func.func @check_in_a_factor(%x: f32, %c: i1) {
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    // expected-error @below {{expected no effect in a contraction}}
    cf.assert %c, "no"
    kernel.yield %x : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } sum tensor<1x4x4xf32>
  return
}

// -----

func.func @panel_wider_than_any_tile(%x: f32) {
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %x : f32
  // expected-error @below {{'panel' failed to satisfy constraint}}
  } sum tensor<1x4x4xf32> {panel = 4096}
  return
}

// -----

func.func @range_beyond_the_type(%n: i8) {
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    // expected-error @below {{expected a range only for an integer that holds it}}
    kernel.yield %n : i8 as i9
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %n : i8
  } sum tensor<1x4x4xi32>
  return
}

// -----

func.func @float_sums_of_integers(%n: i8) {
  // expected-error @below {{expected sums in i32 of two integers, or a scale}}
  %y = kernel.contract sizes [1, 4, 4, 8] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %n : i8
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    kernel.yield %n : i8
  } sum tensor<1x4x4xf32>
  return
}
