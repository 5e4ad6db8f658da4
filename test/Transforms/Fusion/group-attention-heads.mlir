// RUN: aten-opt %s --convert-aten-to-linalg="gpu libraries=all" --group-attention-heads --place-boundaries --merge-equal-ops \
// RUN:   | FileCheck %s

!keys = tensor<1x2x32x8xf32>

// CHECK-LABEL: @heads_become_rows
// CHECK-NOT:     linalg.generic
// CHECK:         aten.call
// CHECK-SAME:      (tensor<2x1x3x8xf32>, tensor<2x1x32x8xf32>, tensor<2x1x32x8xf32>) -> tensor<2x1x3x8xf32>
func.func @heads_become_rows(%q: tensor<1x6x1x8xf32>, %k: tensor<1x2x1x32x8xf32>) -> tensor<1x6x1x8xf32> {
  %0 = aten.expand %k, [1, 2, 3, 32, 8] : (tensor<1x2x1x32x8xf32>) -> tensor<1x2x3x32x8xf32>
  %1 = aten.reshape %0, [1, 6, 32, 8] : (tensor<1x2x3x32x8xf32>) -> tensor<1x6x32x8xf32>
  %2 = aten.scaled_dot_product_attention %q, %1, %1
      : (tensor<1x6x1x8xf32>, tensor<1x6x32x8xf32>, tensor<1x6x32x8xf32>) -> tensor<1x6x1x8xf32>
  return %2 : tensor<1x6x1x8xf32>
}

// CHECK-LABEL: @causal_heads_see_a_stride_of_0
// CHECK-COUNT-2: plan.view {{.*}} sizes [2, 3, 32, 8] strides [256, 0, 8, 1]
// CHECK:         aten.call {{.*}}enable_gqa = false
// CHECK-SAME:      -> tensor<2x3x4x8xf32>
func.func @causal_heads_see_a_stride_of_0(%q: tensor<1x6x4x8xf32>, %k: !keys, %v: !keys) -> tensor<1x6x4x8xf32> {
  %0 = aten.scaled_dot_product_attention %q, %k, %v, is_causal = true, enable_gqa = true
      : (tensor<1x6x4x8xf32>, !keys, !keys) -> tensor<1x6x4x8xf32>
  return %0 : tensor<1x6x4x8xf32>
}

// CHECK-LABEL: @flash_attention_takes_groups
// CHECK:         aten.call {{.*}}enable_gqa = true
// CHECK-SAME:      (tensor<1x6x4x8xf16>, tensor<1x2x32x8xf16>, tensor<1x2x32x8xf16>)
func.func @flash_attention_takes_groups(%q: tensor<1x6x4x8xf16>, %k: tensor<1x2x32x8xf16>) -> tensor<1x6x4x8xf16> {
  %0 = aten.scaled_dot_product_attention %q, %k, %k, is_causal = true, enable_gqa = true
      : (tensor<1x6x4x8xf16>, tensor<1x2x32x8xf16>, tensor<1x2x32x8xf16>) -> tensor<1x6x4x8xf16>
  return %0 : tensor<1x6x4x8xf16>
}

// CHECK-LABEL: @a_shared_mask_is_converted_once
// CHECK:         %[[MASK:.+]] = linalg.generic
// CHECK:           arith.select
// CHECK-COUNT-2: aten.call {{.*}}attn_mask = %[[MASK]]
func.func @a_shared_mask_is_converted_once(%q: !keys, %k: !keys, %mask: tensor<32x32xi1>) -> !keys {
  %0 = aten.scaled_dot_product_attention %q, %k, %k, attn_mask = %mask : (!keys, !keys, !keys, tensor<32x32xi1>) -> !keys
  %1 = aten.scaled_dot_product_attention %0, %k, %k, attn_mask = %mask : (!keys, !keys, !keys, tensor<32x32xi1>) -> !keys
  return %1 : !keys
}

// CHECK-LABEL: @heads_that_do_not_divide_are_left_to_the_library
// CHECK:         (tensor<1x5x4x8xf32>, tensor<1x2x32x8xf32>, tensor<1x2x32x8xf32>)
func.func @heads_that_do_not_divide_are_left_to_the_library(%q: tensor<1x5x4x8xf32>, %k: !keys) -> tensor<1x5x4x8xf32> {
  %0 = aten.scaled_dot_product_attention %q, %k, %k, enable_gqa = true
      : (tensor<1x5x4x8xf32>, !keys, !keys) -> tensor<1x5x4x8xf32>
  return %0 : tensor<1x5x4x8xf32>
}
