// RUN: aten-opt %s --fuse-elementwise --split-input-file | FileCheck %s

aten.global mutable @cache names ["cache"] : tensor<4x64x8xf32>

// CHECK-LABEL: func.func @window_of_a_window
// CHECK:         %[[CACHE:.+]] = aten.load @cache
// CHECK-NOT:     plan.alloc
// CHECK:         %[[UPDATED:.+]] = plan.launch {{.*}} outs(%[[CACHE]] :
// CHECK-NEXT:    aten.write %[[CACHE]], %[[UPDATED]]
func.func @window_of_a_window(%new: tensor<8xf32>) {
  %cache = aten.load @cache : tensor<4x64x8xf32>
  %layer = aten.select %cache, dim = 0, index = 2 : (tensor<4x64x8xf32>) -> tensor<64x8xf32>
  %0 = aten.select_scatter %layer, %new, dim = 0, index = 9 : (tensor<64x8xf32>, tensor<8xf32>) -> tensor<64x8xf32>
  %1 = aten.select_scatter %cache, %0, dim = 0, index = 2 : (tensor<4x64x8xf32>, tensor<64x8xf32>) -> tensor<4x64x8xf32>
  aten.write %cache, %1 : tensor<4x64x8xf32>
  return
}

// -----

func.func private @test(%table: tensor<64x8xf32>, %row: index) -> i1 {
  %end = aten.constant 64 : index
  %0 = aten.sym lt %row, %end : (index, index) -> i1
  return %0 : i1
}

// CHECK-LABEL: func.func private @step
// CHECK:         %[[TABLE:.+]] = aten.input %arg0
// CHECK:         %[[UPDATED:.+]] = plan.launch {{.*}} outs(%[[TABLE]] :
// CHECK-NOT:     plan.copy
// CHECK:         return %[[UPDATED]]
func.func private @step(%table: tensor<64x8xf32>, %row: index) -> (tensor<64x8xf32>, index) {
  %ones = aten.full size = [8], fill_value = 1.0 : () -> tensor<8xf32>
  %0 = aten.select_scatter %table, %ones, dim = 0, index = %row : (tensor<64x8xf32>, tensor<8xf32>, index) -> tensor<64x8xf32>
  %one = aten.constant 1 : index
  %next = aten.sym add %row, %one : (index, index) -> index
  return %0, %next : tensor<64x8xf32>, index
}

// CHECK-LABEL: func.func @loop_owns_what_it_carries
// CHECK:         %[[COPY:.+]] = plan.copy
// CHECK:         aten.while @test do @step(%[[COPY]],
func.func @loop_owns_what_it_carries(%table: tensor<64x8xf32>, %row: index) -> tensor<64x8xf32> {
  %0:2 = aten.while @test do @step(%table, %row) : (tensor<64x8xf32>, index) -> (tensor<64x8xf32>, index)
  return %0#0 : tensor<64x8xf32>
}

// -----

aten.global mutable @cache names ["cache"] : tensor<64x8xf32>

// CHECK-LABEL: func.func @call_writes_state_after_its_readers
// CHECK:         %[[CACHE:.+]] = aten.load @cache
// CHECK:         plan.launch {{.*}} ins(%[[CACHE]] :
// CHECK-NEXT:    %[[RAW:.+]] = aten.call "my.put.default"(all = %[[CACHE]], {{.*}}aten.in_place
// CHECK-NEXT:    %[[NEW:.+]] = plan.conform %[[RAW]]
// CHECK-NOT:     plan.copy
// CHECK:         aten.write %[[CACHE]], %[[NEW]]
func.func @call_writes_state_after_its_readers() -> tensor<8xf32> {
  %cache = aten.load @cache : tensor<64x8xf32>
  %0 = aten.select %cache, dim = 0, index = 2 : (tensor<64x8xf32>) -> tensor<8xf32>
  %old = aten.neg %0 : tensor<8xf32>
  %new = aten.call "my.put.default"(all = %cache, row = ["all", f32, 16, [8], [1]]) {mutated = ["all"]} : tensor<64x8xf32>
  %1 = aten.select %new, dim = 0, index = 2 : (tensor<64x8xf32>) -> tensor<8xf32>
  %2 = aten.add %old, %1 : tensor<8xf32>
  aten.write %cache, %new : tensor<64x8xf32>
  return %2 : tensor<8xf32>
}

// CHECK-LABEL: func.func @call_gets_a_copy_if_the_old_content_is_read_later
// CHECK:         %[[COPY:.+]] = plan.copy
// CHECK-NEXT:    aten.call "my.put.default"(x = %[[COPY]])
func.func @call_gets_a_copy_if_the_old_content_is_read_later() -> tensor<64x8xf32> {
  %cache = aten.load @cache : tensor<64x8xf32>
  %new = aten.call "my.put.default"(x = %cache) {mutated = ["x"]} : tensor<64x8xf32>
  %0 = aten.sub %new, %cache : tensor<64x8xf32>
  aten.write %cache, %new : tensor<64x8xf32>
  return %0 : tensor<64x8xf32>
}

// CHECK-LABEL: func.func @call_gets_a_copy_of_an_input_that_stays
// CHECK:         %[[COPY:.+]] = plan.copy
// CHECK-NEXT:    aten.call "my.put.default"(x = %[[COPY]])
// CHECK-NOT:     plan.copy
func.func @call_gets_a_copy_of_an_input_that_stays(%x: tensor<8xf32>) -> tensor<8xf32> {
  %new = aten.call "my.put.default"(x = %x) {mutated = ["x"]} : tensor<8xf32>
  return %new : tensor<8xf32>
}
