// RUN: aten-opt %s --convert-kernel-to-vector | FileCheck %s --implicit-check-not=gather --implicit-check-not=masked
// RUN: aten-opt %s --canonicalize --cse --convert-kernel-to-vector | FileCheck %s
// RUN: echo | aten-opt --convert-kernel-to-vector

// Each of these edits makes the grid one that cannot be lowered.
// RUN: sed 's/step %c1/step %c3/' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT0
// EDIT0: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}a loop over indices from 0 in steps of 1
// RUN: sed 's/1x4xindex/2x4xindex/' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT1
// EDIT1: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}a row of the buffer for each of its 1 taps
// RUN: sed 's/kernel.factor lhs/kernel.factor rhs/' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT2
// EDIT2: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}an indirection buffer only for the lhs
// RUN: sed 's/%later = /kernel.barrier &/' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT3
// EDIT3: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}cannot be lowered for a CPU
// RUN: sed 's/%first = arith.muli/%first = arith.remui/' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT4
// EDIT4: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}cannot be lowered in a grid
// RUN: sed 's/"fma.f32"/"fma.f64"/' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT5
// EDIT5: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}an instruction for these types
// RUN: sed 's/4x48xf32/40000x48xf32/g' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT6
// EDIT6: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}sums that fit on the stack
// RUN: sed 's/kernel.grid \[%c25\]/& threads 32/' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT7
// EDIT7: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}a number of threads on a GPU, and none on a CPU
// RUN: sed '/^ *.tile = /,/^ *kernel.store/d' %s | not aten-opt --convert-kernel-to-vector 2>&1 | FileCheck %s --check-prefix=EDIT8
// EDIT8: <stdin>:{{[0-9]+}}:{{[0-9]+}}: error: {{.*}}a kernel.product in its grid

// CHECK:         %[[TASKS:.+]] = arith.constant 25 : index
// CHECK:         plan.launch @matmul {{.*}} tasks %[[TASKS]]
// CHECK:       llvm.func @matmul
// CHECK:         llvm.alloca {{.*}} x i64
// CHECK:         scf.for {{.*}} iter_args
// CHECK-COUNT-4:   math.fma {{.*}} : vector<16xf32>
// CHECK-NOT:       math.fma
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
  kernel.grid [%c25] {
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
