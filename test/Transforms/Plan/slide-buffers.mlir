// RUN: aten-opt %s --fuse-elementwise --select-schedules --tile-kernels --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

aten.global @up = dense<0.5> : tensor<256x64xf32>
aten.global @down = dense<0.5> : tensor<64x256xf32>

// CHECK-LABEL: @a_large_mlp
// CHECK:       plan.feeds_next{{.*}}plan.steps = array<i64: {{[0-9]+}}, {{[1-9][0-9]+}}, 0, 0,
// CHECK:       plan.fed_inputs = array<i64: 0>{{.*}}plan.steps = array<i64: {{[0-9]+}}, 0, 0, {{[1-9][0-9]+}},
func.func @a_large_mlp(%a: tensor<8192x64xf32>) -> tensor<8192x64xf32> {
  %x = aten.input %a sizes [8192, 64] strides [64, 1] : tensor<8192x64xf32>
  %up = aten.load @up : tensor<256x64xf32>
  %down = aten.load @down : tensor<64x256xf32>
  %0 = aten.linear %x, %up : (tensor<8192x64xf32>, tensor<256x64xf32>) -> tensor<8192x256xf32>
  %1 = aten.linear %0, %down : (tensor<8192x256xf32>, tensor<64x256xf32>) -> tensor<8192x64xf32>
  return %1 : tensor<8192x64xf32>
}

// -----

aten.global @up = dense<0.5> : tensor<256x64xf32>

// CHECK-LABEL: @a_reader_that_goes_down_the_columns
// CHECK-NOT:   plan.feeds_next
func.func @a_reader_that_goes_down_the_columns(%a: tensor<8192x64xf32>) -> tensor<8192x256xf32> {
  %x = aten.input %a sizes [8192, 64] strides [64, 1] : tensor<8192x64xf32>
  %up = aten.load @up : tensor<256x64xf32>
  %0 = aten.linear %x, %up : (tensor<8192x64xf32>, tensor<256x64xf32>) -> tensor<8192x256xf32>
  %1 = aten.cumsum %0, dim = 0 : tensor<8192x256xf32>
  return %1 : tensor<8192x256xf32>
}

// -----

// expected-error @below {{expected four numbers for each step}}
func.func private @broken_steps(tensor<4xf32>) -> tensor<4xf32>
    attributes {plan.kernel, plan.steps = array<i64: 1>}
