// RUN: aten-opt %s --split-input-file --verify-diagnostics --tile-kernels | aten-opt --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=kernel.schedule

#map = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}

// CHECK-LABEL: @a_task_takes_its_tile{{.*}}plan.schedule = "loop"
// CHECK:         kernel.grid [%c3] grain %c2 {
// CHECK:           %[[COUNT:.+]] = kernel.bound
// CHECK:           kernel.loops at [%{{.+}}] sizes [%{{.+}}] by <tile = [4000], vector_loop = 0, lanes = 16
func.func private @a_task_takes_its_tile(%x: tensor<10000xf32>) -> tensor<10000xf32>
    attributes {plan.kernel,
      kernel.schedule = #kernel.cpu_loops<tile = [4000], vector_loop = 0, lanes = 16, grain = 8000>} {
  %empty = tensor.empty() : tensor<10000xf32>
  %y = linalg.generic #map ins(%x : tensor<10000xf32>) outs(%empty : tensor<10000xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.negf %in : f32
    linalg.yield %0 : f32
  } -> tensor<10000xf32>
  return %y : tensor<10000xf32>
}

// 100 rows leave a register tile of 4.
// CHECK-LABEL: @a_cpu_keeps_the_block_on_the_stack{{.*}}plan.schedule = "contraction"
// CHECK:         kernel.grid [%c1, %c9, %c2] pipeline <prefetch_rhs = true>
// CHECK:           %[[SUMS:.+]] = kernel.alloc : memref<12x32xf32>
// CHECK:           %[[ROWS:.+]] = kernel.index_rows {{.*}} : memref<1x12xindex>
// CHECK:           scf.for %{{.+}} = %c0 to %c3
// CHECK:             scf.for
// CHECK:               %[[RHS:.+]] = kernel.factor rhs {{.*}} -> tensor<16x1x24xf32>
// CHECK:               scf.for
// CHECK:                 %[[LHS:.+]] = kernel.factor lhs {{.*}} through %[[ROWS]]{{.*}} -> tensor<6x1x24xf32>
// CHECK:                 %[[TILE:.+]] = kernel.product "fma.f32" %[[LHS]], %[[RHS]] unroll 4 {{.*}} -> tensor<6x16xf32>
// CHECK:                 kernel.store %[[TILE]], %[[SUMS]]{{.*}} add_if
// CHECK:               scf.if
// CHECK:                 kernel.product {{.*}} -> tensor<4x16xf32>
// CHECK:           %[[BLOCK:.+]] = kernel.load %[[SUMS]]
// CHECK:           kernel.epilogue %[[BLOCK]]
func.func private @a_cpu_keeps_the_block_on_the_stack(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<100x48xf32>
    attributes {plan.kernel,
      kernel.schedule = #kernel.tiled<instruction = "fma.f32", block = [12, 32, 24], tile = [6, 16], unroll = 4, prefetch_rhs = true>} {
  %c48 = arith.constant 48 : index
  %c64 = arith.constant 64 : index
  %y = kernel.contract sizes [1, 100, 48, 64] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    %row = arith.muli %i, %c64 : index
    %at = arith.addi %row, %k : index
    %0 = tensor.extract %x[%at] : tensor<?xf32>
    kernel.yield %0 : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    %row = arith.muli %k, %c48 : index
    %at = arith.addi %row, %j : index
    %0 = tensor.extract %w[%at] : tensor<?xf32>
    kernel.yield %0 : f32
  } sum tensor<100x48xf32> {result_loops = array<i64: 1, 2>}
  return %y : tensor<100x48xf32>
}

// -----

#map = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
module attributes {kernel.target = #kernel.cuda<sm = 90, multiprocessors = 132, shared_bytes = 49152>} {

// CHECK-LABEL: @a_block_takes_its_share
// CHECK:         kernel.grid [%c20] threads 64 {
// CHECK:           kernel.distribute by <threads = 64, variants = [#kernel.flat<width = 4, steps = 2>]>
func.func private @a_block_takes_its_share(%x: tensor<10000xf32>) -> tensor<10000xf32>
    attributes {plan.kernel,
      kernel.schedule = #kernel.gpu_loops<threads = 64, variants = [#kernel.flat<width = 4, steps = 2>]>} {
  %empty = tensor.empty() : tensor<10000xf32>
  %y = linalg.generic #map ins(%x : tensor<10000xf32>) outs(%empty : tensor<10000xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.negf %in : f32
    linalg.yield %0 : f32
  } -> tensor<10000xf32>
  return %y : tensor<10000xf32>
}

// CHECK-LABEL: @a_gpu_stages_both_factors
// CHECK:         kernel.grid [%c1, %c4, %c3] threads 64 pipeline <stages = 2>
// CHECK:           %[[A:.+]] = kernel.alloc : memref<1x32x1x8xf32>
// CHECK:           %[[B:.+]] = kernel.alloc : memref<1x16x1x8xf32>
// CHECK:           kernel.zeros : tensor<32x16xf32, #kernel.per_thread<rows = 4, columns = 2>>
// CHECK:           %[[SUMS:.+]] = scf.for %{{.+}} = %c0 to %c8
// CHECK:             kernel.store %{{.+}}, %[[A]]
// CHECK-NEXT:        kernel.store %{{.+}}, %[[B]]
// CHECK-NEXT:        kernel.barrier
// CHECK:             kernel.product "fma.f32"
// CHECK-NEXT:        kernel.barrier
// CHECK:           kernel.epilogue %[[SUMS]]
func.func private @a_gpu_stages_both_factors(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<100x48xf32>
    attributes {plan.kernel,
      kernel.schedule = #kernel.tiled<instruction = "fma.f32", block = [32, 16, 8], tile = [4, 2], stages = 2>} {
  %c48 = arith.constant 48 : index
  %c64 = arith.constant 64 : index
  %y = kernel.contract sizes [1, 100, 48, 64] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    %row = arith.muli %i, %c64 : index
    %at = arith.addi %row, %k : index
    %0 = tensor.extract %x[%at] : tensor<?xf32>
    kernel.yield %0 : f32
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    %row = arith.muli %k, %c48 : index
    %at = arith.addi %row, %j : index
    %0 = tensor.extract %w[%at] : tensor<?xf32>
    kernel.yield %0 : f32
  } sum tensor<100x48xf32> {result_loops = array<i64: 1, 2>}
  return %y : tensor<100x48xf32>
}
}

// -----

#map = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
// expected-error @below {{run --select-schedules first}}
func.func private @without_a_schedule(%x: tensor<10000xf32>) -> tensor<10000xf32>
    attributes {plan.kernel} {
  %empty = tensor.empty() : tensor<10000xf32>
  %y = linalg.generic #map ins(%x : tensor<10000xf32>) outs(%empty : tensor<10000xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.negf %in : f32
    linalg.yield %0 : f32
  } -> tensor<10000xf32>
  return %y : tensor<10000xf32>
}
