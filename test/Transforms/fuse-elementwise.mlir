// RUN: aten-opt %s --fuse-elementwise | FileCheck %s --implicit-check-not=plan.launch
// RUN: aten-opt %s --fuse-elementwise=gpu | FileCheck %s --implicit-check-not=plan.launch

// The pipeline resumes from lowered IR, but a plan is final.
// RUN: aten-opt %s --convert-aten-to-linalg | aten-opt --fuse-elementwise | FileCheck %s --implicit-check-not=plan.launch
// RUN: aten-opt %s --convert-aten-to-linalg --canonicalize --fuse-elementwise | FileCheck %s --implicit-check-not=plan.launch
// RUN: not aten-opt %s --fuse-elementwise --fuse-elementwise 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: expected only aten ops in a function
// RUN: not aten-opt %s --fuse-elementwise --place-boundaries 2>&1 | FileCheck %s --check-prefix=PLANNED
// PLANNED: error: expected a function that has no plan yet, got plan.alloc

// CHECK-LABEL: @views_cat_and_a_norm
// CHECK:         plan.launch
func.func @views_cat_and_a_norm(%x: tensor<4x6x8xf32>, %y: tensor<6x16xf32>) -> tensor<6x48xf32> {
  %0 = aten.permute %x, [1, 0, 2] : (tensor<4x6x8xf32>) -> tensor<6x4x8xf32>
  %1 = aten.reshape %0, [6, 32] : (tensor<6x4x8xf32>) -> tensor<6x32xf32>
  %2 = aten.cat [%1, %y], 1 : (tensor<6x32xf32>, tensor<6x16xf32>) -> tensor<6x48xf32>
  %3 = aten.layer_norm %2, [48] : tensor<6x48xf32>
  %4 = aten.gelu %3 : tensor<6x48xf32>
  return %4 : tensor<6x48xf32>
}

// One kernel reads the input, and one combines the chunks.
// CHECK-LABEL: @split_variance
// CHECK:         %[[X:.+]] = aten.input
// CHECK:         plan.launch @{{.+}} ins(%[[X]] :
// CHECK-NOT:     %[[X]]
// CHECK:         plan.launch
// CHECK-NOT:     %[[X]]
// CHECK:         return
func.func @split_variance(%x: tensor<1048576xf32>) -> tensor<f32> {
  %0 = aten.var %x : (tensor<1048576xf32>) -> tensor<f32>
  return %0 : tensor<f32>
}
