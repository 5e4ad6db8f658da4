// DEFINE: %{fuse} = aten-opt --set-target=device=cuda --convert-aten-to-linalg --fuse-elementwise=gpu --select-schedules
// RUN: %{fuse} %s -o %t && FileCheck %s --check-prefix=SCHEDULE < %t
// RUN: aten-opt %t --tile-kernels --convert-kernel-to-gpu | FileCheck %s
// RUN: sed 's/<8x/<1x/' %s | %{fuse} --tile-kernels --convert-kernel-to-gpu | FileCheck %s --check-prefix=ONE

// RUN: sed 's/sm = [0-9]*/sm = 75/' %t | not aten-opt --tile-kernels 2>&1 | FileCheck %s --check-prefix=OLD
// OLD: does not fit: {{.*}}needs mma.bf16, which the target lacks
// RUN: sed 's/mma.bf16/mma.f16/' %t | not aten-opt --tile-kernels 2>&1 | FileCheck %s --check-prefix=TYPES
// TYPES: does not fit: {{.*}}an instruction that does not take these factors
// RUN: sed 's/columns = 8/columns = 128/' %t | not aten-opt --tile-kernels 2>&1 | FileCheck %s --check-prefix=REGISTERS
// REGISTERS: does not fit: {{.*}}registers for each thread

!x = tensor<8x512xbf16>
!w = tensor<2048x512xbf16>
!y = tensor<8x2048xbf16>

// The norm, both products and the gate are one kernel.
// SCHEDULE:     plan.launch
// SCHEDULE-NOT: plan.launch
// SCHEDULE:     #kernel.few_rows<instruction = "mma.bf16", rows = 8, columns = 8, width = 8, lanes = 4

// CHECK:     plan.schedule = "few rows"
// CHECK:     gpu.barrier
// CHECK:     math.{{r?}}sqrt
// CHECK-NOT: nvvm.ldmatrix
// CHECK:     nvvm.mma.sync
// CHECK:     gpu.barrier
// CHECK:     math.exp

// ONE:       plan.schedule = "few rows"
// ONE-NOT:   nvvm.mma.sync
// ONE:       math.fma
// ONE:       math.exp
func.func @gated(%x: !x, %gate: !w, %up: !w) -> !y {
  %0 = aten.rms_norm %x, [512] : (!x) -> !x
  %1 = aten.linear %0, %gate : (!x, !w) -> !y
  %2 = aten.linear %0, %up : (!x, !w) -> !y
  %3 = aten.silu %1 : !y
  %4 = aten.mul %3, %2 : !y
  return %4 : !y
}
