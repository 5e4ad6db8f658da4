// RUN: aten-aot-compile %s --target=cpu:x86-64-v4-amx --emit=tiles | FileCheck %s --check-prefix=TILES
// RUN: aten-aot-compile %s --target=cpu:x86-64-v4-amx --emit=asm | FileCheck %s

// The last tile's epilogue runs inside the product, and once more at the end.
// TILES:      kernel.product "tdpbf16ps" {{.*}} prefetch({{.*}} meanwhile {
// TILES:        kernel.epilogue
// TILES:      kernel.store
// TILES:      kernel.epilogue

// One configuration, and each load just before its first product.
// CHECK:      ldtilecfg
// CHECK-NOT:  {{ldtilecfg|tilerelease}}
// CHECK:      tileloadd {{.*}}, %tmm4
// CHECK:      tileloadd {{.*}}, %tmm6
// CHECK:      tdpbf16ps %tmm6, %tmm4, %tmm0
// CHECK:      tileloadd {{.*}}, %tmm7
// CHECK:      tdpbf16ps %tmm7, %tmm4, %tmm1
// CHECK:      tileloadd {{.*}}, %tmm5
// CHECK:      tdpbf16ps %tmm6, %tmm5, %tmm2
// CHECK:      tdpbf16ps %tmm7, %tmm5, %tmm3
// CHECK-NOT:  ldtilecfg

aten.global @w = dense<0.5> : tensor<768x768xbf16>

func.func @main(%x: tensor<128x768xbf16>) -> tensor<128x768xbf16> {
  %w = aten.load @w : tensor<768x768xbf16>
  %0 = aten.linear %x, %w : (tensor<128x768xbf16>, tensor<768x768xbf16>) -> tensor<128x768xbf16>
  %1 = aten.gelu %0 : tensor<128x768xbf16>
  return %1 : tensor<128x768xbf16>
}
