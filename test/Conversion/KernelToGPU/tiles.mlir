// RUN: aten-opt %s --convert-kernel-to-gpu | FileCheck %s
// RUN: aten-opt %s --canonicalize --cse --convert-kernel-to-gpu | FileCheck %s
// RUN: echo | not aten-opt --convert-kernel-to-gpu 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: error: expected a module for a GPU

// Each of these edits makes the grid one that cannot be lowered.
// RUN: sed 's/threads 96/threads 64/' %s | not aten-opt --convert-kernel-to-gpu 2>&1 | FileCheck %s --check-prefix=EDIT0
// EDIT0: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}sums that fill the block
// RUN: sed 's/store %0, %a\[%c0, %c0/store %0, %a[%c0, %c1/' %s | not aten-opt --convert-kernel-to-gpu 2>&1 | FileCheck %s --check-prefix=EDIT1
// EDIT1: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}into a whole slot of the buffer
// RUN: sed 's/"fma.f32" %2, %3/"fma.f32" %0, %1/' %s | not aten-opt --convert-kernel-to-gpu 2>&1 | FileCheck %s --check-prefix=EDIT2
// EDIT2: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}tiles from shared memory
// RUN: sed 's/memref<1x48/memref<30x48/' %s | not aten-opt --convert-kernel-to-gpu 2>&1 | FileCheck %s --check-prefix=EDIT3
// EDIT3: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}it needs 100352 bytes of shared memory, and the target has 49152

!sums = tensor<4x48xf32, #kernel.per_thread<rows = 1, columns = 2>>
module attributes {kernel.target = #kernel.cuda<sm = 90, multiprocessors = 132, shared_bytes = 49152>} {

// CHECK:       plan.threads = 96
// CHECK:       llvm.mlir.global internal @shared() {addr_space = 3 : i32, {{.*}} : !llvm.array<960 x i32>
// CHECK:       gpu.func @matmul
// CHECK:         scf.for
// CHECK:           llvm.store {{.*}} : f32, !llvm.ptr<3>
// CHECK:           gpu.barrier
// CHECK:           scf.for
// CHECK:             llvm.load {{.*}} : !llvm.ptr<3> -> vector<2xf32>
// CHECK:             math.fma {{.*}} : vector<2xf32>
// CHECK:           gpu.barrier
// CHECK:         llvm.store {{.*}} : vector<2xf32>, !llvm.ptr<1>
func.func @main(%x: tensor<6400xf32>, %w: tensor<3072xf32>) -> tensor<100x48xf32> {
  %buffer = plan.alloc sizes [100, 48] strides [48, 1] : tensor<100x48xf32>
  %y = plan.launch @matmul ins(%x, %w : tensor<6400xf32>, tensor<3072xf32>) outs(%buffer : tensor<100x48xf32>)
      -> tensor<100x48xf32>
  return %y : tensor<100x48xf32>
}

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
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %c25 = arith.constant 25 : index
  kernel.grid [%c25] threads 96 {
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
