// RUN: aten-opt %s --convert-aten-to-linalg | FileCheck %s
// RUN: aten-opt %s --convert-aten-to-linalg | aten-opt --convert-aten-to-linalg | FileCheck %s
// RUN: aten-opt %s --convert-aten-to-linalg="allow-fallback=false" --verify-diagnostics

// CHECK-LABEL: func.func @equal_ops_merge_before_lowering
// CHECK:         %[[EXP:.+]] = linalg.generic
// CHECK-NOT:     linalg.generic
// CHECK:         aten.call "my.op.default"(a = %[[EXP]], b = %[[EXP]]) {reason =
func.func @equal_ops_merge_before_lowering(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.exp %x : tensor<4xf32>
  %1 = aten.call "aten.exp.default"(self = %x) : tensor<4xf32>
  // expected-error @below {{my.op.default would fall back: the compiler has no lowering for it}}
  %2 = aten.call "my.op.default"(a = %0, b = %1) : tensor<4xf32>
  return %2 : tensor<4xf32>
}
