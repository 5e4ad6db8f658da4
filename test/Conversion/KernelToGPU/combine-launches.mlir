// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --select-schedules --tile-kernels --convert-kernel-to-gpu \
// RUN:   --combine-launches | FileCheck %s

!cache = tensor<64x256xf32>
!row = tensor<1x256xf32>
aten.global mutable @keys names ["keys"] : !cache
aten.global mutable @values names ["values"] : !cache

// CHECK-LABEL: func.func @independent_updates_share_a_launch
// CHECK:         plan.launch @combined_0
// CHECK-SAME:      outs({{.*}} : tensor<1x256xf32>, tensor<64x256xf32>, tensor<64x256xf32>)
// CHECK-NOT:     {{plan.launch|@kernel_}}
// CHECK:       func.func private @combined_0
// CHECK-SAME:    plan.index_errors = ["index out of range{{[^,]*}}"]
// CHECK-SAME:    plan.schedule = "combined"
// CHECK:       gpu.func @combined_0
// CHECK-COUNT-3: arith.cmpi ult, {{.*}} : index
func.func @independent_updates_share_a_launch(%q: !row, %k: !row, %v: !row, %at: tensor<1xi64>) -> !row {
  %keys = aten.load @keys : !cache
  %values = aten.load @values : !cache
  %0 = aten.neg %q : !row
  %1 = aten.index_put %keys, [%at], %k : (!cache, tensor<1xi64>, !row) -> !cache
  %2 = aten.index_put %values, [%at], %v : (!cache, tensor<1xi64>, !row) -> !cache
  aten.write %keys, %1 : !cache
  aten.write %values, %2 : !cache
  return %0 : !row
}

// -----

!cache = tensor<64x256xf32>
!row = tensor<1x256xf32>
aten.global mutable @keys names ["keys"] : !cache

// CHECK-LABEL: func.func @reads_and_writes_of_one_tensor_keep_their_order
// CHECK-COUNT-4: plan.launch @kernel_
// CHECK-NOT:     @combined
func.func @reads_and_writes_of_one_tensor_keep_their_order(%k: !row, %at: tensor<1xi64>) -> (!row, !row) {
  %keys = aten.load @keys : !cache
  %old = aten.index_select %keys, 0, %at : (!cache, tensor<1xi64>) -> !row
  %0 = aten.index_put %keys, [%at], %k : (!cache, tensor<1xi64>, !row) -> !cache
  %1 = aten.index_put %0, [%at], %k, accumulate = true : (!cache, tensor<1xi64>, !row) -> !cache
  %new = aten.index_select %1, 0, %at : (!cache, tensor<1xi64>) -> !row
  aten.write %keys, %1 : !cache
  return %old, %new : !row, !row
}

// -----

!cache = tensor<64x256xf32>
!row = tensor<1x256xf32>
aten.global mutable @keys names ["keys"] : !cache

// CHECK-LABEL: func.func @a_kernel_that_fills_the_gpu_runs_alone
// CHECK-NOT:     @combined
func.func @a_kernel_that_fills_the_gpu_runs_alone(%x: tensor<1000000xf32>, %k: !row, %at: tensor<1xi64>)
    -> tensor<1000000xf32> {
  %keys = aten.load @keys : !cache
  %0 = aten.neg %x : tensor<1000000xf32>
  %1 = aten.index_put %keys, [%at], %k : (!cache, tensor<1xi64>, !row) -> !cache
  aten.write %keys, %1 : !cache
  return %0 : tensor<1000000xf32>
}
