// RUN: aten-opt %s --select-schedules | FileCheck %s --check-prefix=CPU
// RUN: aten-opt %s --set-target=device=cuda --select-schedules | FileCheck %s --check-prefix=GPU

// A schedule that is there stays, and reads back as it was printed.
// RUN: aten-opt %s --select-schedules | sed 's/tile = \[3344\]/tile = [77]/' | aten-opt --select-schedules \
// RUN:   | FileCheck %s --check-prefix=EDITED

// The target decides: here, one multiprocessor needs no small blocks.
// RUN: aten-opt %s --set-target=device=cuda | sed 's/multiprocessors = 132/multiprocessors = 1/' \
// RUN:   | aten-opt --select-schedules | FileCheck %s --check-prefix=SMALL

#map = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}

// CPU:    @negate{{.*}}#kernel.cpu_loops<tile = [3344], vector_loop = 0, lanes = 16
// EDITED: @negate{{.*}}#kernel.cpu_loops<tile = [77], vector_loop = 0, lanes = 16
// GPU:    @negate{{.*}}#kernel.gpu_loops<threads = 128, variants = [#kernel.flat<width = 4>]>
func.func private @negate(%x: tensor<10000xf32>) -> tensor<10000xf32>
    attributes {plan.kernel} {
  %empty = tensor.empty() : tensor<10000xf32>
  %y = linalg.generic #map ins(%x : tensor<10000xf32>) outs(%empty : tensor<10000xf32>) {
  ^bb0(%in: f32, %out: f32):
    %0 = arith.negf %in : f32
    linalg.yield %0 : f32
  } -> tensor<10000xf32>
  return %y : tensor<10000xf32>
}

// CPU:   @matmul{{.*}}#kernel.tiled<instruction = "fma.f32", block = [{{[0-9]+}}, 48, 64], tile = [{{[0-9]}}, 48]
// GPU:   @matmul{{.*}}#kernel.tiled<instruction = "fma.f32", block = [16, 16, 16], tile = [2, 2]{{.*}}stages = 2
// SMALL: @matmul{{.*}}block = [128, 64, 16], tile = [8, 4]
func.func private @matmul(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<100x48xf32>
    attributes {plan.kernel} {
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
