// Every call is indirect, to SLEEF. A direct one would be to libm.
// RUN: aten-aot-compile %s --emit=asm --target=cpu:x86-64-v4 | FileCheck %s --check-prefix=V4 \
// RUN:   --implicit-check-not='{{call[q]?[[:space:]]+[_a-zA-Z]}}' --implicit-check-not=gather
// RUN: aten-aot-compile %s --emit=asm --target=cpu:x86-64-v3 | FileCheck %s --check-prefix=V3 \
// RUN:   --implicit-check-not='{{call[q]?[[:space:]]+[_a-zA-Z]}}' --implicit-check-not=gather --implicit-check-not=zmm
// RUN: aten-aot-compile %s --emit=asm --target=cpu:armv8-a | FileCheck %s --check-prefix=ARM \
// RUN:   --implicit-check-not='{{[[:space:]]bl[[:space:]]}}'

// The linker allows no undefined symbol, so this also shows that nothing else is called.
// RUN: aten-aot-compile %s -o %t.aot --target=cpu:x86-64-v3
// RUN: aten-aot-compile %s -o %t.aot --target=cpu:armv8-a

// V4:  kernel_0:
// V4:    vfmadd{{.+}}ps {{.*}}%zmm
// V3:  kernel_0:
// V3:    vfmadd{{.+}}ps {{.*}}%ymm
// ARM: kernel_0:
// ARM:   fmla v{{[0-9]+}}.4s
func.func @inlined_functions(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = aten.gelu %x : tensor<?xf32>
  %1 = aten.tanh %0 : tensor<?xf32>
  %2 = aten.log %1 : tensor<?xf32>
  return %2 : tensor<?xf32>
}

// V4:  kernel_1:
// V4:    vaddps {{.*}}%zmm
// V3:  kernel_1:
// V3:    vaddps {{.*}}%ymm
// ARM: kernel_1:
// ARM:   fadd v{{[0-9]+}}.4s
func.func @softmax_of_halves(%x: tensor<8x100xbf16>) -> tensor<8x100xbf16> {
  %0 = aten.softmax %x, 1 : tensor<8x100xbf16>
  return %0 : tensor<8x100xbf16>
}

// V4:  kernel_2:
// V4:    Sleef_sinf16_u10
// V3:  kernel_2:
// V3:    Sleef_sinf8_u10
// ARM: kernel_2:
// ARM:   Sleef_sinf4_u10
func.func @other_functions(%x: tensor<100xf16>) -> tensor<100xf16> {
  %0 = aten.sin %x : tensor<100xf16>
  %1 = aten.floor %0 : tensor<100xf16>
  %2 = aten.remainder %1, %x : tensor<100xf16>
  return %2 : tensor<100xf16>
}

// Eager rounds the product.
// V4:      kernel_3:
// V4:        vmulps {{.*}}%zmm
// V4-NOT:    vfmadd
// V3:      kernel_3:
// V3:        vmulps {{.*}}%ymm
// V3-NOT:    vfmadd
// ARM:     kernel_3:
// ARM:       fmul v{{[0-9]+}}.4s
// ARM-NOT:   fmla
func.func @no_fma_across_operators(%x: tensor<1024xf32>, %y: tensor<1024xf32>) -> tensor<1024xf32> {
  %0 = aten.mul %x, %y : tensor<1024xf32>
  %1 = aten.add %0, %x : tensor<1024xf32>
  return %1 : tensor<1024xf32>
}
