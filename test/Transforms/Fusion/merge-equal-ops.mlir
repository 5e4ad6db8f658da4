// RUN: aten-opt %s --convert-aten-to-linalg --merge-equal-ops > %t
// RUN: FileCheck %s --input-file=%t
// RUN: aten-opt %s --convert-aten-to-linalg --cse | diff - %t

// The operators differ, so only their generics are equal. The second pair is
// equal only once the first has been merged.
// CHECK-LABEL: func.func @merges_what_follows_a_merge
// CHECK:         arith.divf
// CHECK:         %[[EXP:.+]] = linalg.generic
// CHECK:           math.exp
// CHECK-NOT:     linalg.generic
// CHECK:         return %[[EXP]], %[[EXP]]
func.func @merges_what_follows_a_merge(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = aten.div %x, 2 : tensor<4xf32>
  %1 = aten.div %x, 2.0 : tensor<4xf32>
  %2 = aten.exp %0 : tensor<4xf32>
  %3 = aten.exp %1 : tensor<4xf32>
  return %2, %3 : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func.func @keeps_different_bodies
// CHECK-COUNT-2: linalg.generic
func.func @keeps_different_bodies(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = aten.div %x, 2 : tensor<4xf32>
  %1 = aten.div %x, 3 : tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
