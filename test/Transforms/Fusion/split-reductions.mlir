// DEFINE: %{prepare} = aten-opt %s --convert-aten-to-linalg --inline-producers --assign-layouts
// RUN: %{prepare} --split-reductions | FileCheck %s --check-prefixes=CHECK,CPU --implicit-check-not=linalg.fill
// RUN: %{prepare} --set-target=device=cuda --split-reductions | FileCheck %s --check-prefixes=CHECK,GPU --implicit-check-not=linalg.fill

// CHECK-LABEL: @small_sum_stays_whole
// CHECK:         linalg.fill {{.*}} -> tensor<f32>
func.func @small_sum_stays_whole(%x: tensor<1000xf32>) -> tensor<f32> {
  %0 = aten.sum %x : (tensor<1000xf32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @long_sum_has_two_stages
// CPU:           linalg.fill {{.*}} -> tensor<64xf32>
// GPU:           linalg.fill {{.*}} -> tensor<512xf32>
// CHECK-NOT:     scf.if
// CHECK:         linalg.fill {{.*}} -> tensor<f32>
func.func @long_sum_has_two_stages(%x: tensor<4194304xf32>) -> tensor<f32> {
  %0 = aten.sum %x : (tensor<4194304xf32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @short_last_chunk_gives_the_identity
// CHECK:         linalg.fill
// CHECK:         scf.if
// CHECK:         } else {
// CHECK-NEXT:      arith.constant 0xFF800000 : f32
// CHECK:         linalg.fill
func.func @short_last_chunk_gives_the_identity(%x: tensor<?xf32>) -> tensor<f32> {
  %0 = aten.amax %x, dim = [0] : (tensor<?xf32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @rows_that_fill_a_cpu_but_not_a_gpu
// CPU:           linalg.fill {{.*}} -> tensor<32xf32>
// GPU:           linalg.fill {{.*}} -> tensor<16x32xf32>
// GPU:           linalg.fill {{.*}} -> tensor<32xf32>
func.func @rows_that_fill_a_cpu_but_not_a_gpu(%x: tensor<32x65536xf32>) -> tensor<32xf32> {
  %0 = aten.sum %x, dim = [1] : (tensor<32x65536xf32>) -> tensor<32xf32>
  return %0 : tensor<32xf32>
}
