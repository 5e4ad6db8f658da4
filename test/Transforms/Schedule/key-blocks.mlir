// RUN: aten-opt %s --select-schedules | FileCheck %s
// RUN: aten-opt %s --select-schedules --tile-kernels | FileCheck %s --check-prefix=TILED
// RUN: aten-opt %s --set-target=device=cuda --select-schedules | FileCheck %s --check-prefix=GPU
// RUN: sed 's/plan.kernel/&, kernel.schedule = #kernel.key_blocks<instruction = "mma.bf16", queries = 64, keys = 64>/' %s \
// RUN:   | not aten-opt --select-schedules 2>&1 | FileCheck %s --check-prefix=INSTRUCTION
// RUN: sed 's/plan.kernel/&, kernel.schedule = #kernel.key_blocks<instruction = "fma.f32", queries = 1024, keys = 1024>/' %s \
// RUN:   | not aten-opt --select-schedules 2>&1 | FileCheck %s --check-prefix=LARGE
// RUN: sed 's/plan.kernel/&, kernel.schedule = #kernel.cpu_loops<tile = [1, 1, 1]>/' %s \
// RUN:   | not aten-opt --select-schedules 2>&1 | FileCheck %s --check-prefix=KIND
// RUN: sed 's/value_width = 8/value_width = 4/' %s | not aten-opt 2>&1 | FileCheck %s --check-prefix=SIZES
// RUN: sed 's/%%p : f32/%%q : index/' %s | not aten-opt 2>&1 | FileCheck %s --check-prefix=YIELD

// CHECK:       #kernel.key_blocks<instruction = "fma.f32", queries = 80, keys = 128>
// GPU:         #kernel.key_blocks<instruction = "mma.bf16", queries = 64, keys = 64>
// TILED:       kernel.grid [%c2, %c1, %c3]
// TILED:         kernel.attend by <instruction = "fma.f32", queries = 80, keys = 128>
// INSTRUCTION: does not fit: the target lacks mma.bf16
// LARGE:       does not fit: its blocks take more than 1048576 bytes
// KIND:        does not fit: #kernel.key_blocks is for a kernel with an attention, which takes no other
// SIZES:       expected the rows, the columns and the depth to follow from
// YIELD:       'kernel.yield' op operand #0 must be
func.func private @kernel(%x: tensor<?xbf16>) -> tensor<2x200x8xf32> attributes {plan.kernel} {
  %0 = kernel.attention sizes [2, 200, 8, 200, 300, 8] query {
  ^bb0(%b: index, %r: index, %c: index, %q: index, %k: index, %d: index):
    %1 = tensor.extract %x[%d] : tensor<?xbf16>
    kernel.yield %1 : bf16
  } key {
  ^bb0(%b: index, %r: index, %c: index, %q: index, %k: index, %d: index):
    %1 = tensor.extract %x[%d] : tensor<?xbf16>
    kernel.yield %1 : bf16
  } value {
  ^bb0(%b: index, %r: index, %c: index, %q: index, %k: index, %d: index):
    %1 = tensor.extract %x[%k] : tensor<?xbf16>
    kernel.yield %1 : bf16
  } score {
  ^bb0(%b: index, %r: index, %c: index, %q: index, %k: index, %d: index, %p: f32):
    kernel.yield %p : f32
  } -> tensor<2x200x8xf32> {key_width = 8, value_width = 8}
  return %0 : tensor<2x200x8xf32>
}
