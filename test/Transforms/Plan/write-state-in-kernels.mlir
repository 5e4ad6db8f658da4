// DEFINE: %{write} = --place-boundaries --write-state-in-kernels | FileCheck %s
// RUN: aten-opt %s --convert-aten-to-linalg=gpu %{write}
// RUN: aten-opt %s --convert-aten-to-linalg %{write} --check-prefix=CPU

// CPU-NOT: plan.scatter

aten.global mutable @a names ["a"] : tensor<i64>
aten.global mutable @b names ["b"] : tensor<2xi64>
aten.global mutable @large names ["large"] : tensor<8192xi64>

// CHECK-LABEL: @small_writes_become_scatters
// CHECK:         %[[A:.+]] = plan.scatter {{.*}} -> tensor<i64>
// CHECK:         %[[B:.+]] = plan.scatter {{.*}} -> tensor<2xi64>
// CHECK-NEXT:    aten.write %{{.+}}, %[[A]]
// CHECK-NEXT:    aten.write %{{.+}}, %[[B]]
func.func @small_writes_become_scatters() {
  %a = aten.load @a : tensor<i64>
  %b = aten.load @b : tensor<2xi64>
  %0 = aten.neg %a : tensor<i64>
  %1 = aten.neg %b : tensor<2xi64>
  aten.write %a, %0 : tensor<i64>
  aten.write %b, %1 : tensor<2xi64>
  return
}

// CHECK-LABEL: @one_small_write_gains_nothing
// CHECK-NOT:     plan.scatter
func.func @one_small_write_gains_nothing() {
  %a = aten.load @a : tensor<i64>
  %large = aten.load @large : tensor<8192xi64>
  %0 = aten.neg %a : tensor<i64>
  %1 = aten.neg %large : tensor<8192xi64>
  aten.write %a, %0 : tensor<i64>
  aten.write %large, %1 : tensor<8192xi64>
  return
}
