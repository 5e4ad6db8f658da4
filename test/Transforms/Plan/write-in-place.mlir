// RUN: aten-opt %s --fuse-elementwise --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @an_update_of_each_element
// CHECK:         %[[X:.+]] = aten.input %arg0
// CHECK-NOT:     plan.alloc
// CHECK:         plan.launch @kernel_0 ins(%[[X]], {{.*}}) outs(%[[X]] :
// CHECK:       @kernel_0{{.*}}plan.in_place = array<i64: 0, -1>
func.func @an_update_of_each_element(%a: tensor<64xf32>, %b: tensor<64xf32>) {
  %x = aten.input %a sizes [64] strides [1] : tensor<64xf32>
  %y = aten.input %b sizes [64] strides [1] : tensor<64xf32>
  %0 = aten.add %x, %y : tensor<64xf32>
  aten.write %x, %0 : tensor<64xf32>
  return
}

// -----

// CHECK-LABEL: @a_read_of_another_element
// CHECK:         plan.alloc
// CHECK-NOT:     plan.in_place
func.func @a_read_of_another_element(%a: tensor<64xf32>) {
  %x = aten.input %a sizes [64] strides [1] : tensor<64xf32>
  %0 = aten.flip %x, dims = [0] : tensor<64xf32>
  aten.write %x, %0 : tensor<64xf32>
  return
}

// -----

// expected-error @below {{expected -1 or a result of its dtype, for each tensor argument}}
func.func private @no_such_result(tensor<4xf32>) -> tensor<4xf32>
    attributes {plan.kernel, plan.in_place = array<i64: 1>}
