// RUN: aten-opt %s --split-input-file --convert-aten-to-linalg --place-boundaries --inline-producers \
// RUN:   --assign-layouts --form-kernels | FileCheck %s --implicit-check-not=plan.launch

// CHECK-LABEL: @contiguous_loops_are_merged
// CHECK:         plan.launch @kernel_0
// CHECK:       @kernel_0(%{{.+}}: tensor<120xf32>) -> tensor<120xf32>
func.func @contiguous_loops_are_merged(%x: tensor<4x5x6xf32>) -> tensor<4x5x6xf32> {
  %0 = aten.neg %x : tensor<4x5x6xf32>
  return %0 : tensor<4x5x6xf32>
}

// -----

// CHECK-LABEL: @loops_are_split_to_remove_divisions
// CHECK:         plan.launch @kernel_0
// CHECK:       @kernel_0(%{{.+}}: tensor<4x8xf32>) -> tensor<8x4xf32>
// CHECK-NOT:     arith.divui
func.func @loops_are_split_to_remove_divisions(%x: tensor<4x8xf32>) -> tensor<32xf32> {
  %0 = aten.permute %x, [1, 0] : (tensor<4x8xf32>) -> tensor<8x4xf32>
  %1 = aten.reshape %0, [32] : (tensor<8x4xf32>) -> tensor<32xf32>
  %2 = aten.neg %1 : tensor<32xf32>
  return %2 : tensor<32xf32>
}

// -----

// CHECK-LABEL: @softmax_is_one_kernel
// CHECK:         plan.launch @kernel_0
// CHECK:       @kernel_0(%{{.+}}: tensor<?x?xf32>, %{{.+}}: index {{.+}}, %{{.+}}: index {{.+}}) -> tensor<?x?xf32>
// CHECK:         arith.maximumf
// CHECK:         math.exp
// CHECK:         arith.addf
func.func @softmax_is_one_kernel(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = aten.softmax %x, 1 : tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: @readers_of_one_tensor_share_a_kernel
// CHECK:         :2 = plan.launch @kernel_0
func.func @readers_of_one_tensor_share_a_kernel(%x: tensor<4x64xf32>) -> (tensor<4xf32>, tensor<4x64xf32>) {
  %0 = aten.sum %x, dim = [1] : (tensor<4x64xf32>) -> tensor<4xf32>
  %1 = aten.exp %x : tensor<4x64xf32>
  return %0, %1 : tensor<4xf32>, tensor<4x64xf32>
}

// -----

// CHECK-LABEL: @row_sums_read_by_column_need_a_second_kernel
// CHECK-COUNT-2: plan.launch
func.func @row_sums_read_by_column_need_a_second_kernel(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = aten.sum %x, dim = [1] : (tensor<8x8xf32>) -> tensor<8xf32>
  %1 = aten.sub %x, %0 : (tensor<8x8xf32>, tensor<8xf32>) -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}

// -----

// CHECK-LABEL: @no_kernel_spans_an_eager_call_that_it_feeds
// CHECK:         plan.launch
// CHECK:         aten.call
// CHECK:         plan.launch
func.func @no_kernel_spans_an_eager_call_that_it_feeds(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = aten.exp %x : tensor<8xf32>
  %1 = aten.call "lib.op.default"(x = %0) : (tensor<8xf32>) -> tensor<8xf32>
  %2 = aten.mul %0, %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}

// -----

// CHECK-LABEL: @merging_keeps_random_draws_in_order
// CHECK:         plan.launch
// CHECK:         aten.call "aten.bernoulli.default"
// CHECK:         aten.call "aten.rand_like.default"
// CHECK:         plan.launch
func.func @merging_keeps_random_draws_in_order(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = aten.sigmoid %x : tensor<8xf32>
  %1 = aten.call "aten.bernoulli.default"(self = %0) {effectful} : (tensor<8xf32>) -> tensor<8xf32>
  %2 = aten.call "aten.rand_like.default"(self = %x) {effectful} : (tensor<8xf32>) -> tensor<8xf32>
  %3 = aten.mul %0, %2 : tensor<8xf32>
  return %1, %3 : tensor<8xf32>, tensor<8xf32>
}

// -----

// CHECK-LABEL: @empty_result_needs_no_kernel
// CHECK:         plan.alloc sizes [0, 8]
func.func @empty_result_needs_no_kernel(%x: tensor<0x8xf32>) -> tensor<0x8xf32> {
  %0 = aten.exp %x : tensor<0x8xf32>
  return %0 : tensor<0x8xf32>
}

// -----

// CHECK-LABEL: @equal_results_get_their_own_storage
// CHECK:         %[[FIRST:.+]] = plan.launch
// CHECK:         %[[SECOND:.+]] = plan.copy %[[FIRST]]
// CHECK:         return %[[FIRST]], %[[SECOND]]
func.func @equal_results_get_their_own_storage(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %0 = aten.exp %x : tensor<8xf32>
  %1 = aten.exp %x : tensor<8xf32>
  return %0, %1 : tensor<8xf32>, tensor<8xf32>
}

// -----

// CHECK-LABEL: @readers_of_one_slice_share_a_kernel
// CHECK:         :2 = plan.launch @kernel_0
func.func @readers_of_one_slice_share_a_kernel(%x: tensor<4x64xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = aten.slice %x, 1, 3, 60 : (tensor<4x64xf32>) -> tensor<4x57xf32>
  %1 = aten.sum %0, dim = [1] : (tensor<4x57xf32>) -> tensor<4xf32>
  %2 = aten.amax %0, dim = [1] : (tensor<4x57xf32>) -> tensor<4xf32>
  return %1, %2 : tensor<4xf32>, tensor<4xf32>
}
