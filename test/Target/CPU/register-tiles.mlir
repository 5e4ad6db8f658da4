// The innermost loop of a contraction keeps its sums and its addresses in registers.
// DEFINE: %{compile} = aten-aot-compile %s --emit=asm
// DEFINE: %{check} = %python %S/Inputs/hot_loops.py | FileCheck %s --implicit-check-not=kernel_
// RUN: %{compile} --target=cpu:x86-64-v4-bf16 | %{check} --check-prefix=BF16
// RUN: %{compile} --target=cpu:x86-64-v4 | %{check} --check-prefix=X86
// RUN: %{compile} --target=cpu:x86-64-v3 | %{check} --check-prefix=X86
// RUN: %{compile} --target=cpu:armv8-a | %{check} --check-prefix=ARM

// BF16-COUNT-2: kernel_{{.*}} of vfmadd{{[0-9]+}}ps, 0 on the stack
// BF16:         kernel_{{.*}} of vdpbf16ps, 0 on the stack
// X86-COUNT-3:  kernel_{{.*}} of vfmadd{{[0-9]+}}ps, 0 on the stack
// ARM-COUNT-3:  kernel_{{.*}} of fmla, 0 on the stack

aten.global @w = dense<0.5> : tensor<768x768xf32>
aten.global @filters = dense<0.5> : tensor<128x64x3x3xf32>
aten.global @halves = dense<0.5> : tensor<768x768xbf16>

func.func @linear(%x: tensor<?x768xf32>) -> tensor<?x768xf32> {
  %w = aten.load @w : tensor<768x768xf32>
  %0 = aten.linear %x, %w : (tensor<?x768xf32>, tensor<768x768xf32>) -> tensor<?x768xf32>
  return %0 : tensor<?x768xf32>
}

func.func @convolution(%x: tensor<1x64x56x56xf32>) -> tensor<1x128x28x28xf32> {
  %w = aten.load @filters : tensor<128x64x3x3xf32>
  %0 = aten.convolution %x, %w, none, [2, 2], [1, 1], [1, 1], false, [0, 0], 1
      : (tensor<1x64x56x56xf32>, tensor<128x64x3x3xf32>) -> tensor<1x128x28x28xf32>
  return %0 : tensor<1x128x28x28xf32>
}

func.func @linear_of_bf16(%x: tensor<128x768xbf16>) -> tensor<128x768xbf16> {
  %w = aten.load @halves : tensor<768x768xbf16>
  %0 = aten.linear %x, %w : (tensor<128x768xbf16>, tensor<768x768xbf16>) -> tensor<128x768xbf16>
  return %0 : tensor<128x768xbf16>
}
