// RUN: aten-opt %s --set-target=device=cuda --merge-aten-projections --split-input-file | FileCheck %s
// RUN: aten-opt %s --set-target=device=cuda --merge-aten-projections="force-fallback=aten.addmm,aten.linear" --split-input-file \
// RUN:   | FileCheck %s --check-prefix=FORCED

// FORCED-NOT: aten.cat

aten.global @wq = dense<1.0> : tensor<4x8xf32>
aten.global @wk = dense<2.0> : tensor<4x8xf32>

// CHECK-LABEL: func.func @queries_and_keys
// CHECK:         %[[W:.+]] = aten.cat {{.*}} -> tensor<8x8xf32>
// CHECK-NEXT:    %[[P:.+]] = aten.linear %arg0, %[[W]] {{.*}} -> tensor<3x8xf32>
// CHECK-NEXT:    aten.slice %[[P]], dim = -1, start = 0, end = 4
// CHECK-NEXT:    aten.slice %[[P]], dim = -1, start = 4, end = 8
// CHECK-NOT:     aten.linear
func.func @queries_and_keys(%x: tensor<3x8xf32>) -> tensor<3x3xf32> {
  %wq = aten.load @wq : tensor<4x8xf32>
  %q = aten.linear %x, %wq : (tensor<3x8xf32>, tensor<4x8xf32>) -> tensor<3x4xf32>
  %wk = aten.load @wk : tensor<4x8xf32>
  %k = aten.linear %x, %wk : (tensor<3x8xf32>, tensor<4x8xf32>) -> tensor<3x4xf32>
  %t = aten.t %k : (tensor<3x4xf32>) -> tensor<4x3xf32>
  %0 = aten.mm %q, %t : (tensor<3x4xf32>, tensor<4x3xf32>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

// -----

aten.global @w0 = dense<1.0> : tensor<4x4xf32>
aten.global @w1 = dense<2.0> : tensor<4x4xf32>
aten.global @w2 = dense<3.0> : tensor<4x4xf32>
aten.global @w3 = dense<4.0> : tensor<4x4xf32>
aten.global @tied = dense<5.0> : tensor<4x4xf32>
aten.global mutable @state = dense<6.0> : tensor<4x4xf32>
aten.global @narrow = dense<7.0> : tensor<3x4xf32>

// Only the first product qualifies, and it has no partner.
// CHECK-LABEL: func.func @each_has_a_reason_to_stay
// CHECK-NOT:     aten.cat
!t = tensor<4x4xf32>
func.func @each_has_a_reason_to_stay(%x: !t) -> (!t, !t, !t, !t, tensor<4x3xf32>) {
  %w0 = aten.load @w0 : !t
  %fine = aten.linear %x, %w0 : !t

  %w1 = aten.load @w1 : !t
  %returned = aten.linear %x, %w1 : !t
  %0 = aten.t %returned : !t

  %w2 = aten.load @w2 : !t
  %has_epilogue = aten.linear %x, %w2 : !t
  %1 = aten.relu %has_epilogue : !t

  %w3 = aten.load @w3 : !t
  %reaches_eager = aten.linear %x, %w3 : !t
  %2 = aten.call "aten.linalg_matrix_exp.default"(self = %reaches_eager) : !t

  %tied = aten.load @tied : !t
  %shares_weight = aten.linear %x, %tied : !t
  %state = aten.load @state : !t
  %changes = aten.linear %x, %state : !t
  %3 = aten.addmm %tied, %shares_weight, %changes : !t

  %narrow = aten.load @narrow : tensor<3x4xf32>
  %misaligned = aten.linear %x, %narrow : (!t, tensor<3x4xf32>) -> tensor<4x3xf32>
  %4 = aten.mm %fine, %misaligned : (!t, tensor<4x3xf32>) -> tensor<4x3xf32>
  return %0, %1, %2, %3, %4 : !t, !t, !t, !t, tensor<4x3xf32>
}

// -----

aten.global @wq = dense<1.0> : tensor<4x4xf32>
aten.global @wk = dense<2.0> : tensor<4x4xf32>
!t = tensor<4x4xf32>

// CHECK-LABEL: func.func @entry_points_that_join_weights_alike
// CHECK:         aten.cat
func.func @entry_points_that_join_weights_alike(%x: !t) -> !t {
  %wq = aten.load @wq : !t
  %q = aten.linear %x, %wq : !t
  %wk = aten.load @wk : !t
  %k = aten.linear %x, %wk : !t
  %0 = aten.mm %q, %k : !t
  return %0 : !t
}

// CHECK-LABEL: func.func @both_merge
// CHECK:         aten.cat
func.func @both_merge(%x: !t) -> !t {
  %wq = aten.load @wq : !t
  %q = aten.linear %x, %wq : !t
  %wk = aten.load @wk : !t
  %k = aten.linear %x, %wk : !t
  %0 = aten.mm %k, %q : !t
  return %0 : !t
}

// -----

aten.global @wq = dense<1.0> : tensor<4x4xf32>
aten.global @wk = dense<2.0> : tensor<4x4xf32>
!t = tensor<4x4xf32>

// CHECK-LABEL: func.func @another_entry_point_needs_a_weight_apart
// CHECK-NOT:     aten.cat
func.func @another_entry_point_needs_a_weight_apart(%x: !t) -> !t {
  %wq = aten.load @wq : !t
  %q = aten.linear %x, %wq : !t
  %wk = aten.load @wk : !t
  %k = aten.linear %x, %wk : !t
  %0 = aten.mm %q, %k : !t
  return %0 : !t
}

func.func @queries(%x: !t) -> !t {
  %wq = aten.load @wq : !t
  %q = aten.linear %x, %wq : !t
  return %q : !t
}
