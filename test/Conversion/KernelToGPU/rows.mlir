// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --convert-linalg-to-gpu --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @short_rows_share_a_warp
// CHECK:         plan.launch {{.*}} tasks %c1024 grain
// CHECK:       plan.schedule = "row reduction", plan.threads = 128
// CHECK-NOT:   llvm.mlir.global
// CHECK:         gpu.shuffle xor %{{.+}}, %c4_i32, %c32_i32
// CHECK:         gpu.shuffle xor %{{.+}}, %c2_i32, %c32_i32
// CHECK:         gpu.shuffle xor %{{.+}}, %c1_i32, %c32_i32
// CHECK-NOT:     {{gpu.shuffle|gpu.barrier}}
// CHECK:         scf.if
// CHECK:           llvm.store
func.func @short_rows_share_a_warp(%x: tensor<16384x32xf32>) -> tensor<16384xf32> {
  %y = aten.sum %x, dim = [1] : (tensor<16384x32xf32>) -> tensor<16384xf32>
  return %y : tensor<16384xf32>
}

// -----

// CHECK-LABEL: func.func @every_thread_shuffles_beyond_the_last_row
// CHECK:         arith.minsi %{{.+}}, %c16384_i32
// CHECK-NOT:     scf.if
// CHECK-COUNT-3: gpu.shuffle
// CHECK:         scf.if
// CHECK:           llvm.store
func.func @every_thread_shuffles_beyond_the_last_row(%x: tensor<16385x32xf32>) -> tensor<16385xf32> {
  %y = aten.sum %x, dim = [1] : (tensor<16385x32xf32>) -> tensor<16385xf32>
  return %y : tensor<16385xf32>
}

// -----

// CHECK-LABEL: func.func @row_stays_in_registers
// CHECK:       plan.schedule = "row reduction", plan.threads = 128
// CHECK:       llvm.mlir.global internal @shared() {{.*}} !llvm.array<8 x i32>
// CHECK-COUNT-4: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK-NOT:     !llvm.ptr<1> -> vector
// CHECK:           llvm.store {{.*}} : i32, !llvm.ptr<3>
// CHECK-NEXT:    }
// CHECK-NEXT:    gpu.barrier
// CHECK-NOT:     !llvm.ptr<1> -> vector
// CHECK-COUNT-4: math.exp
// CHECK-NOT:     {{math.exp|!llvm.ptr<1> -> vector}}
// CHECK:         gpu.barrier
// CHECK-NOT:     {{math.exp|!llvm.ptr<1> -> vector}}
// CHECK-COUNT-4: llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>
func.func @row_stays_in_registers(%x: tensor<1024x2048xf32>) -> tensor<1024x2048xf32> {
  %y = aten.softmax %x, dim = 1 : tensor<1024x2048xf32>
  return %y : tensor<1024x2048xf32>
}

// -----

// CHECK-LABEL: func.func @long_softmax_finds_maximum_and_sum_in_one_sweep
// CHECK:       plan.schedule = "long row reduction", plan.threads = 512
// CHECK:         scf.for {{.*}} -> (f32, f32)
// CHECK:           !llvm.ptr<1> -> vector<4xf32>
// CHECK:           math.exp {{.*}} : vector<4xf32>
// CHECK:         gpu.barrier
// CHECK-NOT:     scf.for
// CHECK:         math.exp {{.*}} : f32
// CHECK-NOT:     scf.for
// CHECK:         gpu.barrier
// CHECK:         scf.for
// CHECK:           !llvm.ptr<1> -> vector<4xf32>
// CHECK:           llvm.store
func.func @long_softmax_finds_maximum_and_sum_in_one_sweep(%x: tensor<512x65536xf32>) -> tensor<512x65536xf32> {
  %y = aten.softmax %x, dim = 1 : tensor<512x65536xf32>
  return %y : tensor<512x65536xf32>
}

// -----

// CHECK-LABEL: func.func @odd_row_has_aligned_vectors_and_single_ends
// CHECK:         llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK:         llvm.load {{.*}} {alignment = 4 : i64} : !llvm.ptr<1> -> f32
// CHECK-NOT:     !llvm.ptr<1> ->
// CHECK:         llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>
// CHECK:         llvm.store {{.*}} {alignment = 4 : i64} : f32, !llvm.ptr<1>
func.func @odd_row_has_aligned_vectors_and_single_ends(%x: tensor<4096x197xf32>) -> tensor<4096x197xf32> {
  %y = aten.softmax %x, dim = 1 : tensor<4096x197xf32>
  return %y : tensor<4096x197xf32>
}

// -----

// CHECK-LABEL: func.func @long_sum_starts_afresh_in_blocks
// CHECK:         scf.for {{.*}} iter_args(%[[TOTAL:.+]] = %[[ZERO:.+]]) -> (f32)
// CHECK:           %[[PART:.+]] = scf.for {{.*}} iter_args(%{{.+}} = %[[ZERO]]) -> (f32)
// CHECK:           arith.addf %[[TOTAL]], %[[PART]]
func.func @long_sum_starts_afresh_in_blocks(%x: tensor<512x2097152xf32>) -> tensor<512xf32> {
  %y = aten.sum %x, dim = [1] : (tensor<512x2097152xf32>) -> tensor<512xf32>
  return %y : tensor<512xf32>
}

// -----

// CHECK-LABEL: func.func @doubles_shuffle_as_two_words
// CHECK-COUNT-6: gpu.shuffle {{.*}} : i32
// CHECK-NOT:     gpu.shuffle
func.func @doubles_shuffle_as_two_words(%x: tensor<16384x16xf64>) -> tensor<16384xf64> {
  %y = aten.sum %x, dim = [1] : (tensor<16384x16xf64>) -> tensor<16384xf64>
  return %y : tensor<16384xf64>
}

// -----

// The versions are a warp and a block for each row, for aligned rows and then for any. A block's next row reuses its
// shared memory, which takes a second barrier.

// CHECK-LABEL: func.func @dynamic_length_picks_a_version
// CHECK:       plan.schedule = "dynamic row reduction", plan.threads = 256
// CHECK:           !llvm.ptr<1> -> vector<4xf32>
// CHECK-NOT:       gpu.barrier
// CHECK:           llvm.store {{.*}} : f32, !llvm.ptr<1>
// CHECK:           !llvm.ptr<1> -> vector<4xf32>
// CHECK:           gpu.barrier
// CHECK:           llvm.store {{.*}} : f32, !llvm.ptr<1>
// CHECK-NEXT:      }
// CHECK-NEXT:      gpu.barrier
// CHECK:           !llvm.ptr<1> -> vector<4xf32>
// CHECK:           !llvm.ptr<1> -> f32
// CHECK-NOT:       gpu.barrier
// CHECK:           llvm.store {{.*}} : f32, !llvm.ptr<1>
// CHECK:           !llvm.ptr<1> -> f32
// CHECK-COUNT-2:   gpu.barrier
func.func @dynamic_length_picks_a_version(%x: tensor<1024x?xf32>) -> tensor<1024xf32> {
  %y = aten.sum %x, dim = [1] : (tensor<1024x?xf32>) -> tensor<1024xf32>
  return %y : tensor<1024xf32>
}

// -----

// CHECK-LABEL: func.func @full_sum_has_two_stages
// CHECK-COUNT-2: plan.launch
// CHECK-NOT:     plan.launch
// CHECK:       plan.schedule = "row reduction"
// CHECK-NOT:     atomic
// CHECK:       plan.schedule = "row reduction"
// CHECK-NOT:     atomic
func.func @full_sum_has_two_stages(%x: tensor<1048576xf32>) -> tensor<f32> {
  %y = aten.sum %x : (tensor<1048576xf32>) -> tensor<f32>
  return %y : tensor<f32>
}
