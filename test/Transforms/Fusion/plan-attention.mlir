// RUN: aten-opt %s --convert-aten-to-linalg --place-boundaries --plan-attention | FileCheck %s

!query = tensor<1x6x200x16xf32>
!few = tensor<1x6x100x16xf32>
!token = tensor<1x6x1x16xf32>
!keys = tensor<1x2x512x16xf32>

// CHECK-LABEL: @heads_that_share_their_keys_become_rows
// CHECK:         kernel.attention sizes [2, 300, 16, 300, 512, 16]
// CHECK-NOT:     visible
// CHECK-NOT:     parts =
func.func @heads_that_share_their_keys_become_rows(%q: !few, %k: !keys) -> !few {
  %0 = aten.scaled_dot_product_attention %q, %k, %k, enable_gqa = true : (!few, !keys, !keys) -> !few
  return %0 : !few
}

// CHECK-LABEL: @a_head_that_fills_its_blocks_stays_apart
// CHECK:         kernel.attention sizes [6, 200, 16, 200, 512, 16]
func.func @a_head_that_fills_its_blocks_stays_apart(%q: !query, %k: !keys) -> !query {
  %0 = aten.scaled_dot_product_attention %q, %k, %k, enable_gqa = true : (!query, !keys, !keys) -> !query
  return %0 : !query
}

// CHECK-LABEL: @causal_cells_follow_from_the_indices
// CHECK-NOT:     reduction
// CHECK:         } visible {
// CHECK-NOT:       tensor.extract
// CHECK:           kernel.yield
func.func @causal_cells_follow_from_the_indices(%q: !query) -> !query {
  %0 = aten.scaled_dot_product_attention %q, %q, %q, is_causal = true : !query
  return %0 : !query
}

// All heads share the cells. The second reduction looks for a NaN among the hidden keys.
// CHECK-LABEL: @a_mask_is_reduced_to_cells
// CHECK:         } -> tensor<1x13x4xi8>
// CHECK:         math.absf
// CHECK:         } -> tensor<6xi8>
// CHECK:         } visible {
func.func @a_mask_is_reduced_to_cells(%q: !query, %mask: tensor<200x200xi1>) -> !query {
  %0 = aten.scaled_dot_product_attention %q, %q, %q, attn_mask = %mask
      : (!query, !query, !query, tensor<200x200xi1>) -> !query
  return %0 : !query
}

// CHECK-LABEL: @a_token_splits_its_keys
// CHECK-NOT:     math.absf
// CHECK:         kernel.attention sizes [2, 24, 18, 3, 512, 16]
// CHECK-NOT:     } visible {
// CHECK:         parts = 8
// CHECK:         math.exp
func.func @a_token_splits_its_keys(%q: !token, %k: !keys, %mask: tensor<1x512xi1>)
    -> !token {
  %0 = aten.scaled_dot_product_attention %q, %k, %k, attn_mask = %mask, enable_gqa = true
      : (!token, !keys, !keys, tensor<1x512xi1>) -> !token
  return %0 : !token
}
