// RUN: aten-opt %s --split-input-file --fuse-elementwise | FileCheck %s --implicit-check-not=plan.slot

// A single row alone would take other panels than many rows do.
// CHECK:       plan.slot @derived_0
// CHECK-LABEL: func.func @decode
// CHECK:         plan.load @derived_0
// CHECK-LABEL: func.func @prefill
// CHECK:         plan.load @derived_0
// CHECK-LABEL: func.func private @init
// CHECK:         plan.launch
// CHECK-NOT:     plan.launch
aten.global @w names ["w"] : tensor<768x64xf32>
func.func @decode(%x: tensor<1x64xf32>) -> tensor<1x768xf32> {
  %w = aten.load @w : tensor<768x64xf32>
  %0 = aten.linear %x, %w : (tensor<1x64xf32>, tensor<768x64xf32>) -> tensor<1x768xf32>
  return %0 : tensor<1x768xf32>
}
func.func @prefill(%x: tensor<64x64xf32>) -> tensor<64x768xf32> {
  %w = aten.load @w : tensor<768x64xf32>
  %0 = aten.linear %x, %w : (tensor<64x64xf32>, tensor<768x64xf32>) -> tensor<64x768xf32>
  return %0 : tensor<64x768xf32>
}

// -----

!t = tensor<8xf32>
aten.global @v names ["v"] : !t
aten.global @w names ["w"] : !t

// CHECK:       plan.slot @derived_0
// CHECK-LABEL: func.func @first
func.func @first(%x: !t) -> !t {
  %w = aten.load @w : !t
  %0 = aten.exp %w : !t
  %1 = aten.mul %x, %0 : !t
  return %1 : !t
}

// CHECK:       plan.slot @derived_1
// CHECK-LABEL: func.func @other_weight
// CHECK:         plan.load @derived_1
func.func @other_weight(%x: !t) -> !t {
  %v = aten.load @v : !t
  %0 = aten.exp %v : !t
  %1 = aten.mul %x, %0 : !t
  return %1 : !t
}

// CHECK:       plan.slot @derived_2
// CHECK-LABEL: func.func @other_work
// CHECK:         plan.load @derived_2
func.func @other_work(%x: !t) -> !t {
  %w = aten.load @w : !t
  %0 = aten.tanh %w : !t
  %1 = aten.mul %x, %0 : !t
  return %1 : !t
}
