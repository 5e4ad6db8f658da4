// One product through each pass that tensor cores concern.

// RUN: aten-opt %s --select-schedules -o %t.scheduled && FileCheck %s --check-prefix=SELECT < %t.scheduled
// SELECT: #kernel.tiled<instruction = "mma.bf16", block = [128, 256, 32], tile = [64, 64], stages = 4>
// RUN: sed 's/sm = 80/sm = 75/' %s | aten-opt --select-schedules | FileCheck %s --check-prefix=OLD
// OLD: #kernel.tiled<instruction = "fma.f32"

// The right factor's columns are adjacent, so it lies transposed.
// RUN: aten-opt %t.scheduled --tile-kernels -o %t.tiled && FileCheck %s --check-prefix=TILE < %t.tiled
// TILE:      kernel.grid {{.*}} threads 256 pipeline <stages = 4>
// TILE:        %[[A:.+]] = kernel.alloc swizzled<> : memref<1x128x1x32xbf16>
// TILE:        %[[B:.+]] = kernel.alloc swizzled<transposed = true> : memref<1x256x1x32xbf16>
// TILE:        scf.for
// TILE:          kernel.copy %{{.+}}, %[[A]]
// TILE-NEXT:     kernel.copy %{{.+}}, %[[B]]
// TILE-NEXT:     kernel.commit
// TILE-NEXT:     kernel.wait pending 0
// TILE-NEXT:     kernel.barrier
// TILE:          kernel.product "mma.bf16" {{.*}} #kernel.per_warp<rows = 64, columns = 64>
// TILE-NEXT:     kernel.barrier

// Rows that are not aligned go through registers.
// RUN: sed 's/pitch = arith.constant 4096/pitch = arith.constant 4097/' %s | aten-opt --select-schedules --tile-kernels \
// RUN:   | FileCheck %s --check-prefix=ODD
// ODD:      kernel.store
// ODD-NEXT: kernel.copy

// RUN: aten-opt %t.tiled --pipeline-stages -o %t.pipelined && FileCheck %s --check-prefix=RING < %t.pipelined
// RING:          kernel.alloc swizzled<> : memref<4x128x1x32xbf16>
// RING-COUNT-3:  kernel.commit
// RING-NEXT:     scf.for
// RING-NOT:        kernel.copy
// RING:            kernel.wait pending 2
// RING-NEXT:       kernel.barrier
// RING-NOT:        kernel.barrier
// RING:            kernel.product
// RING-NEXT:       kernel.copy
// RING-NEXT:       kernel.copy
// RING-NEXT:       kernel.commit
// RING-NEXT:       scf.yield
// RING:          kernel.wait pending 0

// RUN: aten-opt %t.pipelined --convert-kernel-to-gpu | FileCheck %s --check-prefix=LOWER
// LOWER:          plan.shared_bytes = 98304
// LOWER:          llvm.mlir.global external @matmul_shared() {{.*}} : !llvm.array<0 x i32>
// LOWER:          scf.for {{.*}} : i32 {
// LOWER-NEXT:       nvvm.cp.async.wait.group 2
// LOWER-COUNT-4:    nvvm.ldmatrix {{.*}}layout = #nvvm.mma_layout<row>
// LOWER-COUNT-4:    nvvm.ldmatrix {{.*}}layout = #nvvm.mma_layout<col>
// LOWER-COUNT-64:   nvvm.mma.sync
// LOWER-NOT:        nvvm.mma.sync
// LOWER-COUNT-6:    nvvm.cp.async.shared.global
// LOWER:            nvvm.cp.async.commit.group

// Schedules that ask for more than the architecture has.
// DEFINE: %{tiles} = not aten-opt --tile-kernels 2>&1 | FileCheck %s -DAT="the schedule of @matmul does not fit:" --check-prefix
// RUN: sed 's/stages = 4/stages = 7/' %t.scheduled | %{tiles}=SHARED
// SHARED: [[AT]] it needs 172032 bytes of shared memory, and the target has 166912
// RUN: sed 's/tile = \[64, 64\]/tile = [128, 64]/' %t.scheduled | %{tiles}=REGISTERS
// REGISTERS: [[AT]] it needs about 328 registers for each thread, and a block of 128 threads has 255
// RUN: sed 's/sm = 80/sm = 75/' %t.scheduled | %{tiles}=INSTRUCTION
// INSTRUCTION: [[AT]] the target lacks mma.bf16
// RUN: sed 's/block = \[128/block = [192/' %t.scheduled | %{tiles}=SHAPE
// SHAPE: [[AT]] for mma, the block and the tile must be powers of two

// Grids that cannot be lowered.
// DEFINE: %{lowers} = not aten-opt --convert-kernel-to-gpu 2>&1 | FileCheck %s --check-prefix
// RUN: sed 's/swizzled<transposed = true>/swizzled<>/' %t.tiled | %{lowers}=LAYOUT
// LAYOUT: error: {{.*}}transposed exactly if the factor's terms are not adjacent
// RUN: sed 's/columns = 64>/columns = 64, run = 4>/g' %t.tiled | %{lowers}=LANES
// LANES: error: {{.*}}sums with the run of the right factor's layout
// RUN: sed 's/kernel.yield %extracted :/%n = arith.negf %extracted : bf16 kernel.yield %n :/' %t.tiled | %{lowers}=COPY
// COPY: error: {{.*}}a plain read, in aligned runs of 16 bytes

module attributes {kernel.target = #kernel.cuda<sm = 80, multiprocessors = 132, shared_bytes = 166912>} {

func.func @main(%x: tensor<16777216xbf16>, %w: tensor<16777216xbf16>) -> tensor<4096x4096xf32> {
  %buffer = plan.alloc sizes [4096, 4096] strides [4096, 1] : tensor<4096x4096xf32>
  %y = plan.launch @matmul ins(%x, %w : tensor<16777216xbf16>, tensor<16777216xbf16>)
      outs(%buffer : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return %y : tensor<4096x4096xf32>
}

func.func private @matmul(%x: tensor<?xbf16>, %w: tensor<?xbf16>) -> tensor<4096x4096xf32> attributes {plan.kernel} {
  %pitch = arith.constant 4096 : index
  %columns = arith.constant 4096 : index
  %y = kernel.contract sizes [1, 4096, 4096, 4096] lhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    %row = arith.muli %i, %pitch : index
    %at = arith.addi %row, %k : index
    %0 = tensor.extract %x[%at] : tensor<?xbf16>
    kernel.yield %0 : bf16
  } rhs {
  ^bb0(%b: index, %i: index, %j: index, %k: index):
    %row = arith.muli %k, %columns : index
    %at = arith.addi %row, %j : index
    %0 = tensor.extract %w[%at] : tensor<?xbf16>
    kernel.yield %0 : bf16
  } sum tensor<4096x4096xf32> {result_loops = array<i64: 1, 2>}
  return %y : tensor<4096x4096xf32>
}
}
