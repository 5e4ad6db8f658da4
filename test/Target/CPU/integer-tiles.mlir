// Each level multiplies bytes with its own instruction, and keeps the sums in registers.
// DEFINE: %{compile} = aten-aot-compile %s --emit=asm
// DEFINE: %{check} = %python %S/Inputs/hot_loops.py | FileCheck %s --implicit-check-not=kernel_
// RUN: %{compile} --target=cpu:x86-64-v4-vnni | %{check} -DOP=vpdpbusd
// RUN: %{compile} --target=cpu:x86-64-v3-vnni | %{check} -DOP=vpdpbusd
// RUN: %{compile} --target=cpu:x86-64-v4 | %{check} -DOP=vpmaddubsw
// RUN: %{compile} --target=cpu:x86-64-v3 | %{check} -DOP=vpmaddubsw
// RUN: %{compile} --target=cpu:armv8-a-dotprod | %{check} -DOP=sdot
// RUN: aten-aot-compile %s --target=cuda:sm_90 --emit=ptx | FileCheck %s --check-prefix=GPU

// CHECK: kernel_{{.*}} of [[OP]], 0 on the stack
// GPU:   mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32

aten.global @w = dense<3> : tensor<768x768xi8>

func.func @main(%x: tensor<128x768xui8>) -> tensor<128x768xi32> {
  %w = aten.load @w : tensor<768x768xi8>
  %0 = aten._int_mm %x, %w : (tensor<128x768xui8>, tensor<768x768xi8>) -> tensor<128x768xi32>
  return %0 : tensor<128x768xi32>
}
