// RUN: aten-opt %s --split-input-file --verify-diagnostics --pipeline-stages | aten-opt --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=pipeline

// CHECK-LABEL: @a_cpu_prefetches
// CHECK:         %[[RHS:.+]] = kernel.factor rhs
// CHECK:         %[[NEXT:.+]] = kernel.factor rhs
// CHECK:         scf.for
// CHECK:           kernel.load %{{.+}} : memref<1x4xindex> -> index
// CHECK:           kernel.prefetch %arg0[%{{.+}}] count 6
// CHECK:         kernel.product "fma.f32" %{{.+}}, %[[RHS]] unroll 1 prefetch(%[[NEXT]] : {{.*}}, %c0 of %c1) {lines = 1
func.func private @a_cpu_prefetches(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<100x48xf32>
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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %c25 = arith.constant 25 : index
  kernel.grid [%c25] pipeline <prefetch_lhs = true, prefetch_rhs = true> {
  ^bb0(%task: index):
    %first = arith.muli %task, %c4 : index
    %sums = kernel.alloc : memref<4x48xf32>
    %rows = kernel.index_rows at [%c0, %first] count %c4 : memref<1x4xindex>
    scf.for %k = %c0 to %c4 step %c1 {
      %term = arith.muli %k, %c16 : index
      scf.for %panel = %c0 to %c3 step %c1 {
        %column = arith.muli %panel, %c16 : index
        %rhs = kernel.factor rhs at [%c0, %first, %column, %c0, %term] terms [%c1, %c16] -> tensor<16x1x16xf32>
        %lhs = kernel.factor lhs at [%c0, %first, %column, %c0, %term] terms [%c1, %c16]
            through %rows[%c0] : memref<1x4xindex> -> tensor<4x1x16xf32>
        %tile = kernel.product "fma.f32" %lhs, %rhs unroll 1
            : tensor<4x1x16xf32>, tensor<16x1x16xf32> -> tensor<4x16xf32>
        %later = arith.cmpi slt, %c0, %k : index
        kernel.store %tile, %sums[%c0, %column] add_if %later : tensor<4x16xf32>, memref<4x48xf32>
      }
    }
    %block = kernel.load %sums[%c0, %c0] : memref<4x48xf32> -> tensor<4x48xf32>
    kernel.epilogue %block at [%c0, %first, %c0] sizes [%c4, %c48] : tensor<4x48xf32>
  }
  return %y : tensor<100x48xf32>
}

// -----

!sums = tensor<4x48xf32, #kernel.per_thread<rows = 1, columns = 2>>
module attributes {kernel.target = #kernel.cuda<sm = 90, multiprocessors = 132, shared_bytes = 49152>} {

// CHECK-LABEL: @a_gpu_loads_the_next_tile_before_it_multiplies
// CHECK:         %[[A:.+]] = kernel.alloc : memref<2x4x1x16xf32>
// CHECK-COUNT-2: kernel.store %{{.+}}[%c0, %c0, %c0, %c0]
// CHECK-NEXT:    scf.for
// CHECK-NOT:       kernel.factor
// CHECK:           kernel.barrier
// CHECK:           %[[NEXT:.+]] = kernel.factor lhs
// CHECK:           kernel.load %[[A]][%[[SLOT:[0-9]+]],
// CHECK:           kernel.product
// CHECK-NOT:       %[[SLOT]],
// CHECK-NEXT:      kernel.store %[[NEXT]], %[[A]]
// CHECK-NEXT:      kernel.store
// CHECK-NEXT:      scf.yield
func.func private @a_gpu_loads_the_next_tile_before_it_multiplies(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<100x48xf32>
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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %c25 = arith.constant 25 : index
  kernel.grid [%c25] threads 96 pipeline <stages = 2> {
  ^bb0(%task: index):
    %first = arith.muli %task, %c4 : index
    %a = kernel.alloc : memref<1x4x1x16xf32>
    %b = kernel.alloc : memref<1x48x1x16xf32>
    %zeros = kernel.zeros : !sums
    %sums = scf.for %k = %c0 to %c4 step %c1 iter_args(%sofar = %zeros) -> !sums {
      %term = arith.muli %k, %c16 : index
      %0 = kernel.factor lhs at [%c0, %first, %c0, %c0, %term] terms [%c1, %c16] -> tensor<4x1x16xf32>
      %1 = kernel.factor rhs at [%c0, %first, %c0, %c0, %term] terms [%c1, %c16] -> tensor<48x1x16xf32>
      kernel.store %0, %a[%c0, %c0, %c0, %c0] : tensor<4x1x16xf32>, memref<1x4x1x16xf32>
      kernel.store %1, %b[%c0, %c0, %c0, %c0] : tensor<48x1x16xf32>, memref<1x48x1x16xf32>
      kernel.barrier
      %2 = kernel.load %a[%c0, %c0, %c0, %c0] : memref<1x4x1x16xf32> -> tensor<4x1x16xf32>
      %3 = kernel.load %b[%c0, %c0, %c0, %c0] : memref<1x48x1x16xf32> -> tensor<48x1x16xf32>
      %4 = kernel.product "fma.f32" %2, %3 unroll 1 plus (%sofar : !sums)
          : tensor<4x1x16xf32>, tensor<48x1x16xf32> -> !sums
      kernel.barrier
      scf.yield %4 : !sums
    }
    kernel.epilogue %sums at [%c0, %first, %c0] sizes [%c4, %c48] : !sums
  }
  return %y : tensor<100x48xf32>
}
}

// -----

func.func private @nothing_to_pipeline(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<100x48xf32>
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
  // expected-error @below {{expected the loops that --tile-kernels makes}}
  kernel.grid [] pipeline <prefetch_rhs = true> {
  }
  return %y : tensor<100x48xf32>
}

// -----

func.func private @stages_on_a_cpu(%x: tensor<?xf32>, %w: tensor<?xf32>) -> tensor<100x48xf32>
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
  // expected-error @below {{expected stages only on a GPU}}
  kernel.grid [] pipeline <stages = 2> {
  }
  return %y : tensor<100x48xf32>
}
