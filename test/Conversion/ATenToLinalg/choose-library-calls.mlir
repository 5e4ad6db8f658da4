// RUN: aten-opt %s --pass-pipeline="builtin.module(set-target{device=cuda},func.func(choose-aten-library-calls{libraries=all}),choose-aten-fallbacks{allow-fallback=false})" | FileCheck %s
// RUN: aten-opt %s --set-target=device=cuda --choose-aten-library-calls="force-fallback=aten.addmm" | FileCheck %s --check-prefix=FORCED

// CHECK-LABEL: func.func @bias_moves_into_a_kernel
// CHECK-NEXT:    %[[P:.+]] = aten.call "aten.mm.default"({{.*}}) {aten.library}
// CHECK-NEXT:    aten.add %[[P]], %arg0
// FORCED-LABEL: func.func @bias_moves_into_a_kernel
// FORCED-NEXT:    aten.addmm
func.func @bias_moves_into_a_kernel(%b: tensor<4xf32>, %x: tensor<4x4xf32>) -> tensor<16xf32> {
  %0 = aten.addmm %b, %x, %x : (tensor<4xf32>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = aten.view %0, size = [16] : (tensor<4x4xf32>) -> tensor<16xf32>
  %2 = aten.relu %1 : tensor<16xf32>
  return %2 : tensor<16xf32>
}

// CHECK-LABEL: func.func @bias_stays_before_a_library_call_or_a_result
// CHECK-NEXT:    aten.call "aten.addmm.default"({{.*}}) {aten.library}
// CHECK-NEXT:    aten.call "aten.addmm.default"({{.*}}) {aten.library}
// CHECK-NEXT:    return
func.func @bias_stays_before_a_library_call_or_a_result(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = aten.addmm %x, %x, %x : tensor<4x4xf32>
  %1 = aten.addmm %x, %0, %x : tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

// CHECK-LABEL: func.func @bias_stays_if_narrow_or_scaled
// CHECK-NEXT:    aten.call "aten.addmm.default"
// CHECK-NEXT:    aten.call "aten.addmm.default"
// CHECK-NEXT:    aten.relu
func.func @bias_stays_if_narrow_or_scaled(%h: tensor<4x4xbf16>, %x: tensor<4x4xf32>)
    -> (tensor<4x4xbf16>, tensor<4x4xf32>) {
  %0 = aten.addmm %h, %h, %h : tensor<4x4xbf16>
  %1 = aten.addmm %x, %x, %x, beta = 0 : tensor<4x4xf32>
  %2 = aten.relu %0 : tensor<4x4xbf16>
  %3 = aten.relu %1 : tensor<4x4xf32>
  return %2, %3 : tensor<4x4xbf16>, tensor<4x4xf32>
}

// CHECK-LABEL: func.func @cpu_attention_becomes_neutral
// CHECK-NEXT:    aten.call "aten.scaled_dot_product_attention.default"({{.*}}enable_gqa = true{{.*}}) {aten.library}
func.func @cpu_attention_becomes_neutral(%q: tensor<1x4x3x8xf32>, %k: tensor<1x2x3x8xf32>) -> tensor<1x4x3x8xf32> {
  %0:2 = aten.call "aten._scaled_dot_product_flash_attention_for_cpu.default"(query = %q, key = %k, value = %k)
      : (tensor<1x4x3x8xf32>, tensor<1x2x3x8xf32>, tensor<1x2x3x8xf32>) -> (tensor<1x4x3x8xf32>, tensor<1x4x3xf32>)
  return %0#0 : tensor<1x4x3x8xf32>
}
