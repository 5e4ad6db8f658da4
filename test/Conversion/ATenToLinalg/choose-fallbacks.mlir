// RUN: aten-opt %s --choose-aten-fallbacks="force-fallback=aten.gelu" | FileCheck %s
// RUN: aten-opt %s --choose-aten-fallbacks="force-fallback=aten.gelu allow-fallback=false" --verify-diagnostics
// RUN: not aten-opt %s --choose-aten-fallbacks="force-fallback=gelu" 2>&1 | FileCheck %s --check-prefix=NAME

// NAME: expected an operator such as aten.gelu or aten.gelu.default in force-fallback, got 'gelu'

// CHECK-LABEL: func.func @forced
// CHECK-NEXT:    aten.relu
// CHECK-NEXT:    aten.call "aten.gelu.default"(self = %0) {reason = "it is listed in force-fallback"}
func.func @forced(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.relu %x : tensor<4xf32>
  // expected-error @below {{aten.gelu.default would fall back: it is listed in force-fallback}}
  %1 = aten.gelu %0 : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: func.func @odd_dtype
// CHECK-NEXT:    aten.call "aten.neg.default"(self = %arg0) {reason = "kernels do not compute in complex<f32>"}
func.func @odd_dtype(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  // expected-error @below {{aten.neg.default would fall back}}
  %0 = aten.neg %x : tensor<4xcomplex<f32>>
  return %0 : tensor<4xcomplex<f32>>
}

// CHECK-LABEL: func.func @eager_would_raise
// CHECK-NEXT:    aten.call "aten.fill.Scalar"({{.*}}) {reason = "'value' does not fit in i8"}
func.func @eager_would_raise(%x: tensor<4xi8>) -> tensor<4xi8> {
  // expected-error @below {{aten.fill.Scalar would fall back}}
  %0 = aten.fill %x, 300 : tensor<4xi8>
  return %0 : tensor<4xi8>
}

// CHECK-LABEL: func.func @only_effects_keep_unused_calls
// CHECK-NEXT:    aten.call "aten.rand_like.default"({{.*}}) {effectful, reason = "it draws random numbers or has another effect"}
// CHECK-NEXT:    return
func.func @only_effects_keep_unused_calls(%x: tensor<4xf32>) {
  // expected-error @below {{aten.rand_like.default would fall back}}
  %0 = aten.call "aten.rand_like.default"(self = %x) {effectful} : tensor<4xf32>
  %1 = aten.call "my.op.default"(x = %x) : tensor<4xf32>
  return
}
