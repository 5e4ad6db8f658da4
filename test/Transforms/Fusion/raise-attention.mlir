// RUN: aten-opt %s --convert-aten-to-linalg --raise-attention --remarks-filter-missed=aten-aot 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARKS <%t
// REMARKS: attention by key blocks{{.*}}something else uses the scores or the weights

!heads = tensor<8x200x16xf32>
!columns = tensor<8x16x200xf32>
!scores = tensor<8x200x200xf32>
!rows = tensor<8x200x1xf32>

// CHECK-LABEL: @ops_before_the_softmax_become_the_score
// CHECK-NOT:     tensor<8x200x200xf32>
// CHECK:         kernel.attention sizes [8, 200, 16, 200, 200, 16]
// CHECK:         } score {
// CHECK-NEXT:    ^bb0({{.*}}, %[[PRODUCT:.+]]: f32):
// CHECK-NEXT:      %[[CAPPED:.+]] = math.tanh %[[PRODUCT]]
// CHECK-NEXT:      kernel.yield %[[CAPPED]]
// CHECK-NOT:     zeroes_masked_rows
func.func @ops_before_the_softmax_become_the_score(%q: !heads, %k: !columns, %v: !heads) -> !heads {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten.tanh %0 : !scores
  %2 = aten.softmax %1, -1 : !scores
  %3 = aten.bmm %2, %v : (!scores, !heads) -> !heads
  return %3 : !heads
}

// CHECK-LABEL: @a_safe_softmax_zeroes_masked_rows
// CHECK:         zeroes_masked_rows
func.func @a_safe_softmax_zeroes_masked_rows(%q: !heads, %k: !columns, %v: !heads) -> !heads {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten._safe_softmax %0, -1 : !scores
  %2 = aten.bmm %1, %v : (!scores, !heads) -> !heads
  return %2 : !heads
}

// CHECK-LABEL: @a_softmax_may_be_spelled_out
// CHECK-NOT:     tensor<8x200x200xf32>
// CHECK:         kernel.attention
func.func @a_softmax_may_be_spelled_out(%q: !heads, %k: !columns, %v: !heads) -> !heads {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten.amax %0, dim = [-1], keepdim = true : (!scores) -> !rows
  %2 = aten.sub %0, %1 : (!scores, !rows) -> !scores
  %3 = aten.exp %2 : !scores
  %4 = aten.sum %3, dim = [-1], keepdim = true : (!scores) -> !rows
  %5 = aten.div %3, %4 : (!scores, !rows) -> !scores
  %6 = aten.bmm %5, %v : (!scores, !heads) -> !heads
  return %6 : !heads
}

// CHECK-LABEL: @returned_weights_stay_whole
// CHECK-NOT:     kernel.attention
func.func @returned_weights_stay_whole(%q: !heads, %k: !columns, %v: !heads) -> (!heads, !scores) {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten.softmax %0, -1 : !scores
  %2 = aten.bmm %1, %v : (!scores, !heads) -> !heads
  return %2, %1 : !heads, !scores
}

// CHECK-LABEL: @a_softmax_over_the_queries_is_no_attention
// CHECK-NOT:     kernel.attention
func.func @a_softmax_over_the_queries_is_no_attention(%q: !heads, %k: !columns, %v: !heads) -> !heads {
  %0 = aten.bmm %q, %k : (!heads, !columns) -> !scores
  %1 = aten.softmax %0, 1 : !scores
  %2 = aten.bmm %1, %v : (!scores, !heads) -> !heads
  return %2 : !heads
}
