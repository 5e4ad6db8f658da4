// DEFINE: %{inline} = aten-opt %s --convert-aten-to-linalg --place-boundaries
// RUN: %{inline} --inline-factors | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: %{inline} --set-target=device=cuda --inline-factors | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: %{inline} --inline-factors --remarks-filter-missed=aten-aot -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARKS

aten.global @w names ["w"] : tensor<256x256xi8>
aten.global @scales names ["scales"] : tensor<256x1xf32>

// CHECK-LABEL: @a_narrow_weight_is_widened_in_the_factor
// CHECK:         %[[W:.+]] = aten.load @w
// CHECK-NOT:     tensor<256x256xf32>
// CHECK:         } rhs {
// CHECK:           tensor.extract %[[W]]
// CHECK:           arith.sitofp
// CHECK:           arith.mulf
// CHECK:           kernel.yield
func.func @a_narrow_weight_is_widened_in_the_factor(%x: tensor<8x256xf32>) -> tensor<8x256xf32> {
  %w = aten.load @w : tensor<256x256xi8>
  %scales = aten.load @scales : tensor<256x1xf32>
  %0 = aten.mul %w, %scales : (tensor<256x256xi8>, tensor<256x1xf32>) -> tensor<256x256xf32>
  %1 = aten.linear %x, %0 : (tensor<8x256xf32>, tensor<256x256xf32>) -> tensor<8x256xf32>
  return %1 : tensor<8x256xf32>
}

// CHECK-LABEL: @dear_work_stays_outside
// CHECK:         math.tanh
// CHECK:         kernel.contract
// REMARKS:     widening a weight in registers{{.*}}more than a few elementwise operations
func.func @dear_work_stays_outside(%x: tensor<8x256xf32>) -> tensor<8x256xf32> {
  %w = aten.load @w : tensor<256x256xi8>
  %0 = aten.exp %w : (tensor<256x256xi8>) -> tensor<256x256xf32>
  %1 = aten.tanh %0 : tensor<256x256xf32>
  %2 = aten.linear %x, %1 : (tensor<8x256xf32>, tensor<256x256xf32>) -> tensor<8x256xf32>
  return %2 : tensor<8x256xf32>
}

// CHECK-LABEL: @only_a_gpu_reads_through_a_view_here
// CHECK:         %[[X:.+]] = aten.input
// CPU:           kernel.view
// GPU-NOT:       kernel.view
// CHECK:         kernel.contract
// GPU-COUNT-2:     tensor.extract %[[X]]
func.func @only_a_gpu_reads_through_a_view_here(%x: tensor<8x256xf32>) -> tensor<8x8xf32> {
  %0 = aten.permute %x, [1, 0] : (tensor<8x256xf32>) -> tensor<256x8xf32>
  %1 = aten.mm %x, %0 : (tensor<8x256xf32>, tensor<256x8xf32>) -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}
