// RUN: aten-opt %s --specialize-aten-bodies --split-input-file --verify-diagnostics | FileCheck %s

aten.global @weight = dense<2.0> : tensor<4xf32>
aten.global mutable @state = dense<1.0> : tensor<4xf32>

// CHECK-LABEL: func.func private @test(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>) -> tensor<i1> {
func.func private @test(%x: tensor<4xf32>, %w: tensor<4xf32>, %s: tensor<4xf32>) -> tensor<i1> {
  %0 = aten.any %x : (tensor<4xf32>) -> tensor<i1>
  return %0 : tensor<i1>
}

// CHECK-LABEL: func.func private @step(%arg0: tensor<4xf32>, %arg1: tensor<4xf32>)
// CHECK-SAME:    aten.carried = 1
// CHECK-NEXT:    %[[WEIGHT:.+]] = aten.load @weight
// CHECK-NEXT:    aten.mul %arg0, %[[WEIGHT]]
func.func private @step(%x: tensor<4xf32>, %w: tensor<4xf32>, %s: tensor<4xf32>) -> tensor<4xf32> {
  %checked = aten.input %w sizes [4] strides [1] : tensor<4xf32>
  %0 = aten.mul %x, %checked : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @carried_weights_and_state_stay_operands
// CHECK-NEXT:    %[[WEIGHT:.+]] = aten.load @weight
// CHECK-NEXT:    %[[STATE:.+]] = aten.load @state
// CHECK-NEXT:    aten.while @test do @step(%[[WEIGHT]], %[[STATE]]) :
func.func @carried_weights_and_state_stay_operands() -> tensor<4xf32> {
  %w = aten.load @weight : tensor<4xf32>
  %s = aten.load @state : tensor<4xf32>
  %0 = aten.while @test do @step(%w, %w, %s) : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

aten.global @weight = dense<2.0> : tensor<2x4xf32>

// CHECK-LABEL: func.func private @use() -> tensor<4x2xf32>
// CHECK-NEXT:    %[[WEIGHT:.+]] = aten.load @weight
// CHECK-NEXT:    aten.transpose %[[WEIGHT]]
func.func private @use(%w: tensor<4x2xf32>) -> tensor<4x2xf32> {
  return %w : tensor<4x2xf32>
}

func.func private @other(%w: tensor<4x2xf32>) -> tensor<4x2xf32> {
  return %w : tensor<4x2xf32>
}

func.func @view_of_a_weight(%p: i1) -> tensor<4x2xf32> {
  %w = aten.load @weight : tensor<2x4xf32>
  %t = aten.transpose %w, dim0 = 0, dim1 = 1 : (tensor<2x4xf32>) -> tensor<4x2xf32>
  %0 = aten.if %p : i1 then @use else @other(%t) : (tensor<4x2xf32>) -> tensor<4x2xf32>
  return %0 : tensor<4x2xf32>
}

// -----

func.func private @other(%p: i1) {
  return
}

func.func private @recursive(%p: i1) {
  // expected-error @below {{expected one use of the body @recursive}}
  aten.if %p : i1 then @recursive else @other(%p) : (i1) -> ()
  return
}

func.func @recursion(%p: i1) {
  aten.if %p : i1 then @recursive else @other(%p) : (i1) -> ()
  return
}

// -----

func.func private @writes(%x: tensor<4xf32>) {
  // expected-error @below {{expected only an entry point to write, to share storage or to load a mutable global}}
  aten.write %x, %x : tensor<4xf32>
  return
}

func.func private @other(%x: tensor<4xf32>) {
  return
}

func.func @body_that_writes(%p: i1, %x: tensor<4xf32>) {
  aten.if %p : i1 then @writes else @other(%x) : (tensor<4xf32>) -> ()
  return
}

// -----

func.func private @body(%x: none) {
  return
}

func.func @literal_operand(%p: i1) {
  %none = aten.constant none : none
  // expected-error @below {{expected no constant of type 'none' to enter or leave a branch or loop}}
  aten.if %p : i1 then @body else @body(%none) : (none) -> ()
  return
}
