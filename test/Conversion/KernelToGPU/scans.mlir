// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --convert-linalg-to-gpu | FileCheck %s --implicit-check-not=f64
// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --select-schedules \
// RUN:   | sed 's/rows<width = 4, group_size = 32>/rows<width = 4, group_size = 32, max_terms = 512>/' \
// RUN:   | not aten-opt --split-input-file --tile-kernels 2>&1 | FileCheck %s --check-prefix=MISFIT

// MISFIT: cannot have peeled or max_terms for a scan

// CHECK-LABEL: func.func @a_warp_takes_a_row
// CHECK:         plan.launch
// CHECK-NOT:     plan.launch
// CHECK:       plan.schedule = "scan"
// CHECK:         llvm.load {{.*}} -> vector<4xf32>
// CHECK:         gpu.shuffle xor
// CHECK-NOT:     gpu.barrier
// CHECK:         math.exp
// CHECK:         llvm.store {{.*}} : vector<4xf32>
func.func @a_warp_takes_a_row(%x: tensor<8192x512xf32>) -> tensor<8192x512xf32> {
  %0 = aten.cumsum %x, 1 : tensor<8192x512xf32>
  %1 = aten.exp %0 : tensor<8192x512xf32>
  return %1 : tensor<8192x512xf32>
}

// -----

// CHECK-LABEL: func.func @a_thread_takes_a_vector_of_columns
// CHECK:       plan.schedule = "scan"
// CHECK-NOT:     {{gpu.shuffle|gpu.barrier}}
// CHECK:         llvm.store {{.*}} : vector<4xf32>
func.func @a_thread_takes_a_vector_of_columns(%x: tensor<100x1048576xf32>) -> tensor<100x1048576xf32> {
  %0 = aten.cumsum %x, 0 : tensor<100x1048576xf32>
  return %0 : tensor<100x1048576xf32>
}

// -----

// CHECK-LABEL: func.func @a_long_row_is_cut_into_blocks
// CHECK-COUNT-3: plan.launch
// CHECK-NOT:     plan.launch
// CHECK:       plan.schedule = "{{.*}}row reduction"
// CHECK:       plan.schedule = "scan"
// CHECK:       plan.schedule = "scan"
// CHECK:         gpu.barrier
func.func @a_long_row_is_cut_into_blocks(%x: tensor<10000000xf32>) -> tensor<10000000xf32> {
  %0 = aten.cumsum %x, 0 : tensor<10000000xf32>
  return %0 : tensor<10000000xf32>
}
