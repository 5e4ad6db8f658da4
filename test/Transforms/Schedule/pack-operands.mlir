// DEFINE: %{pack} = aten-opt %s --split-input-file --convert-aten-to-linalg --place-boundaries
// RUN: %{pack} --pack-operands | FileCheck %s --implicit-check-not=kernel.pairs
// RUN: %{pack} --set-target | sed 's/bits = 512, vector_registers = 32/bits = 256, vector_registers = 16/' \
// RUN:   | aten-opt --split-input-file --pack-operands | FileCheck %s --check-prefix=NARROW
// RUN: %{pack} --set-target | sed 's/threads = 16/&, features = ["avx512bf16"]/' \
// RUN:   | aten-opt --split-input-file --pack-operands | FileCheck %s --check-prefix=PAIRS
// RUN: aten-opt %s --split-input-file --fuse-elementwise | FileCheck %s --check-prefix=FUSED

// CHECK-LABEL:  @weights_are_packed_at_load
// CHECK:          -> tensor<1x{{[0-9]+}}x50x[[PANEL:32|48|64]]x1xf32>
// CHECK:          linalg.generic {{.*}}kernel.contraction{{.*}}kernel.panel = [[PANEL]]
// NARROW-LABEL: @weights_are_packed_at_load
// NARROW:         kernel.panel = {{16|24}} :
// FUSED-LABEL:  @weights_are_packed_at_load
// FUSED:          %[[PACKED:.+]] = plan.load
// FUSED:          plan.launch {{.*}}%[[PACKED]]
// FUSED-NOT:      plan.launch
// FUSED:          return
aten.global @w names ["w"] : tensor<384x50xf32>
func.func @weights_are_packed_at_load(%x: tensor<96x50xf32>) -> tensor<96x384xf32> {
  %w = aten.load @w : tensor<384x50xf32>
  %0 = aten.linear %x, %w : (tensor<96x50xf32>, tensor<384x50xf32>) -> tensor<96x384xf32>
  %1 = aten.relu %0 : tensor<96x384xf32>
  return %1 : tensor<96x384xf32>
}

// -----

// The result is built transposed, with the constant's rows as its columns.
// CHECK-LABEL: @a_constant_on_the_left_trades_places
// CHECK:         kernel.panel
// CHECK:         -> tensor<1x4x512xf32>
aten.global @w names ["w"] : tensor<512x512xf32>
func.func @a_constant_on_the_left_trades_places(%x: tensor<512x4xf32>) -> tensor<512x4xf32> {
  %w = aten.load @w : tensor<512x512xf32>
  %0 = aten.mm %w, %x : (tensor<512x512xf32>, tensor<512x4xf32>) -> tensor<512x4xf32>
  return %0 : tensor<512x4xf32>
}

// -----

// CHECK-LABEL: @one_row_is_not_worth_a_copy
// CHECK-NOT:     kernel.contraction
// CHECK:         return
func.func @one_row_is_not_worth_a_copy(%x: tensor<1x512xf32>, %w: tensor<512x512xf32>) -> tensor<1x512xf32> {
  %0 = aten.linear %x, %w : (tensor<1x512xf32>, tensor<512x512xf32>) -> tensor<1x512xf32>
  return %0 : tensor<1x512xf32>
}

// -----

// CHECK-LABEL: @one_column_has_no_tiles
// CHECK-NOT:     kernel.contraction
// CHECK:         return
func.func @one_column_has_no_tiles(%x: tensor<1x8x9x9xf32>, %w: tensor<1x8x2x2xf32>) -> tensor<1x1x8x8xf32> {
  %0 = aten.convolution %x, %w, none, [1, 1], [0, 0], [1, 1], false, [0, 0], 1
      : (tensor<1x8x9x9xf32>, tensor<1x8x2x2xf32>) -> tensor<1x1x8x8xf32>
  return %0 : tensor<1x1x8x8xf32>
}

// -----

// PAIRS-LABEL: @bf16_goes_in_pairs
// PAIRS:         -> tensor<1x{{[0-9]+}}x32x{{[0-9]+}}x2xbf16>
// PAIRS:         kernel.pairs
func.func @bf16_goes_in_pairs(%x: tensor<64x64xbf16>) -> tensor<64x64xbf16> {
  %0 = aten.mm %x, %x : tensor<64x64xbf16>
  return %0 : tensor<64x64xbf16>
}

// -----

// PAIRS-LABEL: @an_odd_number_of_terms_does_not
// PAIRS-NOT:     kernel.pairs
func.func @an_odd_number_of_terms_does_not(%x: tensor<63x63xbf16>) -> tensor<63x63xbf16> {
  %0 = aten.mm %x, %x : tensor<63x63xbf16>
  return %0 : tensor<63x63xbf16>
}
