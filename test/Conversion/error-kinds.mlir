// RUN: aten-opt %s --fuse-elementwise --convert-linalg-to-vector | FileCheck %s
// RUN: aten-opt %s --fuse-elementwise=gpu --convert-linalg-to-gpu | FileCheck %s

// One kernel has both checks, and only that of the index is an IndexError.
// CHECK:      plan.errors = ["[[INDEX:[^"]+]]", "ZeroDivisionError"]
// CHECK-SAME: plan.index_errors = ["[[INDEX]]"]
func.func @main(%table: tensor<9x8xi64>, %ids: tensor<4xi64>, %by: tensor<4x8xi64>) -> tensor<4x8xi64> {
  %rows = aten.embedding %table, %ids : (tensor<9x8xi64>, tensor<4xi64>) -> tensor<4x8xi64>
  %y = aten.floor_divide %rows, %by : (tensor<4x8xi64>, tensor<4x8xi64>) -> tensor<4x8xi64>
  return %y : tensor<4x8xi64>
}
