// RUN: aten-opt %s --merge-aten-projections=force-fallback=aten.addmm --remarks-filter-missed=aten-aot \
// RUN:   --split-input-file --verify-diagnostics -o /dev/null
// RUN: aten-opt %s --merge-aten-projections=force-fallback=aten.slice --remarks-filter-missed=aten-aot \
// RUN:   --split-input-file -o /dev/null 2>&1 | FileCheck %s

// CHECK: remark: [Missed] merged projections {{.*}}aten.cat or aten.slice is listed in force-fallback

!t = tensor<4x4xf32>
aten.global @w0 = dense<1.0> : !t
aten.global @w1 = dense<2.0> : !t
aten.global @w2 = dense<3.0> : !t
aten.global @w3 = dense<4.0> : !t
aten.global @narrow = dense<5.0> : tensor<3x4xf32>

func.func @each_says_why(%x: !t, %given: !t, %bias: tensor<4xf32>) -> (!t, !t, !t, !t, tensor<4x3xf32>) {
  %w0 = aten.load @w0 : !t
  // expected-remark @below {{no other projection of its input qualifies}}
  %fine = aten.linear %x, %w0 : !t
  %w1 = aten.load @w1 : !t
  // expected-remark @below {{a reader of its result needs a whole tensor, or can be its epilogue}}
  %has_epilogue = aten.linear %x, %w1 : !t
  %0 = aten.relu %has_epilogue : !t
  // expected-remark @below {{its weight is not a constant that only it reads}}
  %1 = aten.linear %x, %given : !t
  %w2 = aten.load @w2 : !t
  // expected-remark @below {{its bias is not a constant vector that only it reads}}
  %2 = aten.linear %x, %w2, %bias : (!t, !t, tensor<4xf32>) -> !t
  %w3 = aten.load @w3 : !t
  // expected-remark @below {{it runs in eager}}
  %3 = aten.addmm %given, %x, %w3 : !t
  %narrow = aten.load @narrow : tensor<3x4xf32>
  // expected-remark @below {{the rows of its result are not a multiple of 16 bytes}}
  %misaligned = aten.linear %x, %narrow : (!t, tensor<3x4xf32>) -> tensor<4x3xf32>
  // This one shares its input with no other, so there is nothing to say.
  %4 = aten.mm %fine, %misaligned : (!t, tensor<4x3xf32>) -> tensor<4x3xf32>
  return %0, %1, %2, %3, %4 : !t, !t, !t, !t, tensor<4x3xf32>
}

// -----

!t = tensor<4x4xf32>
aten.global @wq = dense<1.0> : !t
aten.global @wk = dense<2.0> : !t

func.func @another_entry_point_needs_a_weight_apart(%x: !t) -> !t {
  %wq = aten.load @wq : !t
  // expected-remark @below {{the weights are also read apart}}
  %q = aten.linear %x, %wq : !t
  %wk = aten.load @wk : !t
  // expected-remark @below {{the weights are also read apart}}
  %k = aten.linear %x, %wk : !t
  %0 = aten.mm %q, %k : !t
  return %0 : !t
}

func.func @different_operators(%x: !t) -> !t {
  %wq = aten.load @wq : !t
  // expected-remark @below {{the others differ in their operator or in having a bias}}
  %q = aten.linear %x, %wq : !t
  %wk = aten.load @wk : !t
  // expected-remark @below {{the others differ in their operator or in having a bias}}
  %k = aten.mm %x, %wk : !t
  %0 = aten.mm %q, %k : !t
  return %0 : !t
}

// -----

!t = tensor<4x4xf32>
aten.global @wq = dense<1.0> : !t
aten.global @wk = dense<2.0> : !t

func.func @a_merge_has_no_remark(%x: !t) -> !t {
  %wq = aten.load @wq : !t
  %q = aten.linear %x, %wq : !t
  %wk = aten.load @wk : !t
  %k = aten.linear %x, %wk : !t
  %0 = aten.mm %q, %k : !t
  return %0 : !t
}
