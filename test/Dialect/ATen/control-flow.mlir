// RUN: aten-opt %s --split-input-file --verify-diagnostics | FileCheck %s

func.func private @short(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

func.func private @long(%x: tensor<4xf32>) -> tensor<8xf32> {
  %0 = aten.cat [%x, %x] : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: func.func @branches_may_differ_in_size
// CHECK-NEXT:    aten.if %arg0 : tensor<i1> then @short else @long(%arg1) : (tensor<4xf32>) -> tensor<?xf32>
func.func @branches_may_differ_in_size(%p: tensor<i1>, %x: tensor<4xf32>) -> tensor<?xf32> {
  %0 = aten.if %p : tensor<i1> then @short else @long(%x) : (tensor<4xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

func.func @condition_of_two_elements(%p: tensor<2xi1>) {
  // expected-error @below {{expected the condition to be an i1 or a tensor of one element, got 'tensor<2xi1>'}}
  aten.if %p : tensor<2xi1> then @a else @b() : () -> ()
  return
}

// -----

func.func @missing_body(%p: i1) {
  // expected-error @below {{expected @a to be a private function with a body}}
  aten.if %p : i1 then @a else @b() : () -> ()
  return
}

// -----

func.func private @body(%n: index) -> index {
  return %n : index
}

func.func @other_arguments(%p: i1) {
  // expected-error @below {{expected @body to take ('i1'), got ('index')}}
  aten.if %p : i1 then @body else @body(%p) : (i1) -> ()
  return
}

// -----

func.func private @body(%n: index) -> index {
  return %n : index
}

func.func @other_results(%p: i1, %n: index) {
  // expected-error @below {{expected @body to return ('f64'), got ('index')}}
  %0 = aten.if %p : i1 then @body else @body(%n) : (index) -> f64
  return
}

// -----

func.func @result_that_is_not_carried(%n: index) {
  // expected-error @below {{expected results of the types of its first operands ('index'), got ('f64')}}
  %0 = aten.while @test do @step(%n) : (index) -> f64
  return
}

// -----

func.func private @body(%n: index) -> index {
  return %n : index
}

func.func @test_without_a_condition(%n: index) {
  // expected-error @below {{expected the condition to be an i1 or a tensor of one element, got 'index'}}
  %0 = aten.while @body do @body(%n) : (index) -> index
  return
}
