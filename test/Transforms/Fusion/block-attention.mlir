// RUN: aten-opt %s --convert-aten-to-linalg --place-boundaries --block-attention | FileCheck %s
// RUN: aten-opt %s --fuse-elementwise | FileCheck %s --check-prefix=FUSED
// RUN: aten-opt %s --fuse-elementwise --remarks-filter-missed=aten-aot -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARKS
// REMARKS: attention by blocks of queries{{.*}}something else uses the scores or the weights
// REMARKS: attention by blocks of queries{{.*}}there are fewer than 4 queries

!heads = tensor<8x200x16xf32>
!columns = tensor<8x16x200xf32>
!scores = tensor<8x200x200xf32>

// CHECK-LABEL: @scores_exist_only_in_blocks
// CHECK-NOT:     tensor<8x200x200xf32>
// CHECK:         sum tensor<{{.*}}> {kernel.chain = [[CHAIN:[0-9]+]] : i64
// CHECK-NOT:     tensor<8x200x200xf32>
// CHECK:         sum tensor<{{.*}}> {kernel.chain = [[CHAIN]] : i64
// FUSED-LABEL: @scores_exist_only_in_blocks
// FUSED:         plan.alloc {{.*}}plan.scratch
// FUSED:         plan.launch {{.*}}chained
// FUSED-NEXT:    plan.launch {{.*}}chained
// FUSED-NEXT:    plan.launch
func.func @scores_exist_only_in_blocks(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %0 = aten.scaled_dot_product_attention %q, %k, %v, is_causal = true : !heads
  return %0 : !heads
}

// CHECK-LABEL: @written_out
// CHECK-NOT:     tensor<8x200x200xf32>
// CHECK:         math.tanh
// CHECK:         kernel.chain
func.func @written_out(%q: !heads, %k: !columns, %v: !heads) -> !heads {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten.tanh %0 : !scores
  %2 = aten.softmax %1, -1 : !scores
  %3 = aten.bmm %2, %v : (!scores, !heads) -> !heads
  return %3 : !heads
}

// CHECK-LABEL: @returned_weights_stay_whole
// CHECK-NOT:     panel =
func.func @returned_weights_stay_whole(%q: !heads, %k: !columns, %v: !heads) -> (!heads, !scores) {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten.softmax %0, -1 : !scores
  %2 = aten.bmm %1, %v : (!scores, !heads) -> !heads
  return %2, %1 : !heads, !scores
}

// CHECK-LABEL: @softmax_over_the_queries_crosses_blocks
// CHECK-NOT:     panel =
func.func @softmax_over_the_queries_crosses_blocks(%q: !heads, %k: !columns, %v: !heads) -> !heads {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten.softmax %0, 1 : !scores
  %2 = aten.bmm %1, %v : (!scores, !heads) -> !heads
  return %2 : !heads
}

// CHECK-LABEL: @one_query_would_leave_lanes_idle
// CHECK-NOT:     panel =
func.func @one_query_would_leave_lanes_idle(%q: tensor<8x1x16xf32>, %k: !heads) -> tensor<8x1x16xf32> {
  %0 = aten.scaled_dot_product_attention %q, %k, %k : (tensor<8x1x16xf32>, !heads, !heads) -> tensor<8x1x16xf32>
  return %0 : tensor<8x1x16xf32>
}
