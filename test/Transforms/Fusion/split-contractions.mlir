// DEFINE: %{split} = --place-boundaries --inline-producers --assign-layouts --split-contractions
// RUN: aten-opt %s --convert-aten-to-linalg --set-target=device=cuda %{split} | FileCheck %s
// RUN: aten-opt %s --convert-aten-to-linalg %{split} | FileCheck %s --check-prefix=CPU

// CHECK-LABEL: @a_few_parts_are_added_by_their_reader
// CHECK:         %[[PARTS:.+]] = kernel.contract sizes [4, 128, 768, 768]
// CHECK:         linalg.generic {{.*}}iterator_types = ["parallel", "parallel", "parallel"]
// CHECK-COUNT-3:   arith.addf
// CPU-LABEL:   @a_few_parts_are_added_by_their_reader
// CPU:           kernel.contract sizes [1, 128, 768, 3072]
func.func @a_few_parts_are_added_by_their_reader(%x: tensor<128x3072xbf16>, %w: tensor<768x3072xbf16>) -> tensor<128x768xbf16> {
  %0 = aten.linear %x, %w : (tensor<128x3072xbf16>, tensor<768x3072xbf16>) -> tensor<128x768xbf16>
  return %0 : tensor<128x768xbf16>
}

// The last part ends in zeros.
// CHECK-LABEL: @many_parts_are_a_reduction
// CHECK:         kernel.contract sizes [19, 32, 32, 576]
// CHECK:           scf.if
// CHECK:         linalg.generic {{.*}}"reduction"]
func.func @many_parts_are_a_reduction(%x: tensor<32x10001xf32>, %w: tensor<10001x32xf32>) -> tensor<32x32xf32> {
  %0 = aten.mm %x, %w : (tensor<32x10001xf32>, tensor<10001x32xf32>) -> tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
}

// CHECK-LABEL: @enough_blocks_stay_whole
// CHECK:         kernel.contract sizes [1, 2048, 2048, 2048]
func.func @enough_blocks_stay_whole(%x: tensor<2048x2048xf32>) -> tensor<2048x2048xf32> {
  %0 = aten.mm %x, %x : tensor<2048x2048xf32>
  return %0 : tensor<2048x2048xf32>
}
