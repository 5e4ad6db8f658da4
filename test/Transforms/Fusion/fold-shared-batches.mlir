// DEFINE: %{fold} = --fold-shared-batches | FileCheck %s
// RUN: aten-opt %s --convert-aten-to-linalg="gpu libraries=none" %{fold} --check-prefixes=CHECK,NONE
// RUN: aten-opt %s --convert-aten-to-linalg="gpu libraries=all" %{fold} --check-prefixes=CHECK,ALL
// RUN: aten-opt %s --convert-aten-to-linalg %{fold} --check-prefixes=CHECK,CPU

// CHECK-LABEL: @a_group_becomes_rows
// NONE:          kernel.contract sizes [2, 15, 32, 8]
// ALL:           aten.call "aten.bmm.default"
// ALL-SAME:        (tensor<2x15x8xf32>, tensor<2x8x32xf32>) -> tensor<2x15x32xf32>
// CPU:           kernel.contract sizes [6, 5, 32, 8]
func.func @a_group_becomes_rows(%q: tensor<6x5x8xf32>, %k: tensor<2x1x8x32xf32>) -> tensor<6x5x32xf32> {
  %0 = aten.expand %k, [2, 3, 8, 32] : (tensor<2x1x8x32xf32>) -> tensor<2x3x8x32xf32>
  %1 = aten.reshape %0, [6, 8, 32] : (tensor<2x3x8x32xf32>) -> tensor<6x8x32xf32>
  %2 = aten.bmm %q, %1 : (tensor<6x5x8xf32>, tensor<6x8x32xf32>) -> tensor<6x5x32xf32>
  return %2 : tensor<6x5x32xf32>
}

// CHECK-LABEL: @the_library_takes_a_broadcast_as_it_is
// NONE:          kernel.contract sizes [1, 30, 32, 8]
// ALL:           (tensor<6x5x8xf32>, tensor<6x8x32xf32>) -> tensor<6x5x32xf32>
func.func @the_library_takes_a_broadcast_as_it_is(%q: tensor<6x5x8xf32>, %k: tensor<8x32xf32>) -> tensor<6x5x32xf32> {
  %0 = aten.expand %k, [6, 8, 32] : (tensor<8x32xf32>) -> tensor<6x8x32xf32>
  %1 = aten.bmm %q, %0 : (tensor<6x5x8xf32>, tensor<6x8x32xf32>) -> tensor<6x5x32xf32>
  return %1 : tensor<6x5x32xf32>
}

// CHECK-LABEL: @batches_that_take_turns_stay
// NONE:          kernel.contract sizes [6, 5, 32, 8]
// ALL:           (tensor<6x5x8xf32>, tensor<6x8x32xf32>) -> tensor<6x5x32xf32>
func.func @batches_that_take_turns_stay(%q: tensor<6x5x8xf32>, %k: tensor<2x8x32xf32>) -> tensor<6x5x32xf32> {
  %0 = aten.repeat %k, [3, 1, 1] : (tensor<2x8x32xf32>) -> tensor<6x8x32xf32>
  %1 = aten.bmm %q, %0 : (tensor<6x5x8xf32>, tensor<6x8x32xf32>) -> tensor<6x5x32xf32>
  return %1 : tensor<6x5x32xf32>
}
