// DEFINE: %{pack} = aten-opt %s --split-input-file --convert-aten-to-linalg --place-boundaries
// RUN: %{pack} --pack-contractions | FileCheck %s --implicit-check-not=panel_terms
// RUN: %{pack} --set-target | sed 's/bits = 512, vector_registers = 32/bits = 256, vector_registers = 16/' \
// RUN:   | aten-opt --split-input-file --pack-contractions | FileCheck %s --check-prefix=NARROW
// RUN: %{pack} --set-target | sed 's/threads = 16/&, features = ["avx512bf16"]/' \
// RUN:   | aten-opt --split-input-file --pack-contractions | FileCheck %s --check-prefix=PAIRS
// RUN: %{pack} --set-target=device=cuda --pack-contractions | FileCheck %s --check-prefix=GPU --implicit-check-not='panel ='
// RUN: %{pack} --pack-contractions --remarks-filter-missed=aten-aot -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARKS
// RUN: aten-opt %s --split-input-file --fuse-elementwise | FileCheck %s --check-prefix=FUSED

// CHECK-LABEL:  @weights_are_packed_at_load
// CHECK:          -> tensor<1x{{[0-9]+}}x50x[[PANEL:32|48|64]]x1xf32>
// CHECK:          sum tensor<1x96x384xf32> {{.*}}panel = [[PANEL]]
// NARROW-LABEL: @weights_are_packed_at_load
// NARROW:         panel = {{16|24}} :
// FUSED-LABEL:  @weights_are_packed_at_load
// FUSED:          %[[PACKED:.+]] = plan.load
// FUSED:          plan.launch {{.*}}%[[PACKED]]
// FUSED-NOT:      plan.launch
// FUSED:          return
// GPU-LABEL:    @weights_are_packed_at_load
// GPU:            %[[ALIGNED:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<1x384x52xf32>)
// GPU:            kernel.contract
// GPU:              tensor.extract %[[ALIGNED]]
aten.global @w names ["w"] : tensor<384x50xf32>
func.func @weights_are_packed_at_load(%x: tensor<96x50xf32>) -> tensor<96x384xf32> {
  %w = aten.load @w : tensor<384x50xf32>
  %0 = aten.linear %x, %w : (tensor<96x50xf32>, tensor<384x50xf32>) -> tensor<96x384xf32>
  %1 = aten.relu %0 : tensor<96x384xf32>
  return %1 : tensor<96x384xf32>
}

// -----

// FUSED-LABEL: @a_stack_of_weights_is_packed_whole
// FUSED:         %[[PACKED:.+]] = plan.load {{.*}} : tensor<3x{{[0-9]+}}x64x{{[0-9]+}}x1xf32>
// FUSED:         plan.launch {{.*}}%[[PACKED]]
// FUSED-NOT:     plan.launch
// FUSED:         return
aten.global @w names ["w"] : tensor<3x384x64xf32>
func.func @a_stack_of_weights_is_packed_whole(%x: tensor<96x64xf32>, %i: index) -> tensor<96x384xf32> {
  %w = aten.load @w : tensor<3x384x64xf32>
  %0 = aten.select %w, dim = 0, index = %i : (tensor<3x384x64xf32>, index) -> tensor<384x64xf32>
  %1 = aten.linear %x, %0 : (tensor<96x64xf32>, tensor<384x64xf32>) -> tensor<96x384xf32>
  return %1 : tensor<96x384xf32>
}

// -----

// The result is built transposed, with the constant's rows as its columns.
// CHECK-LABEL: @a_constant_on_the_left_trades_places
// CHECK:         sum tensor<1x4x512xf32> {{.*}}panel =
aten.global @w names ["w"] : tensor<512x512xf32>
func.func @a_constant_on_the_left_trades_places(%x: tensor<512x4xf32>) -> tensor<512x4xf32> {
  %w = aten.load @w : tensor<512x512xf32>
  %0 = aten.mm %w, %x : (tensor<512x512xf32>, tensor<512x4xf32>) -> tensor<512x4xf32>
  return %0 : tensor<512x4xf32>
}

// -----

// CHECK-LABEL: @one_row_is_not_worth_a_copy
// CHECK-NOT:     kernel.contract
// CHECK:         return
// GPU-LABEL:   @one_row_is_not_worth_a_copy
// GPU-NOT:       linalg.generic {{.*}}x512x512xf32>)
// GPU:           kernel.contract
// REMARKS:     register tiles{{.*}}too few rows or columns
func.func @one_row_is_not_worth_a_copy(%x: tensor<1x512xf32>, %w: tensor<512x512xf32>) -> tensor<1x512xf32> {
  %0 = aten.linear %x, %w : (tensor<1x512xf32>, tensor<512x512xf32>) -> tensor<1x512xf32>
  return %0 : tensor<1x512xf32>
}

// -----

// CHECK-LABEL: @one_column_has_no_tiles
// CHECK-NOT:     kernel.contract
// CHECK:         return
// GPU-LABEL:   @one_column_has_no_tiles
// GPU-NOT:       kernel.contract
// GPU:           return
// REMARKS:     register tiles{{.*}}only one column
func.func @one_column_has_no_tiles(%x: tensor<1x8x9x9xf32>, %w: tensor<1x8x2x2xf32>) -> tensor<1x1x8x8xf32> {
  %0 = aten.convolution %x, %w, none, [1, 1], [0, 0], [1, 1], false, [0, 0], 1
      : (tensor<1x8x9x9xf32>, tensor<1x8x2x2xf32>) -> tensor<1x1x8x8xf32>
  return %0 : tensor<1x1x8x8xf32>
}

// -----

// PAIRS-LABEL: @bf16_goes_in_pairs
// PAIRS:         -> tensor<1x{{[0-9]+}}x32x{{[0-9]+}}x2xbf16>
// PAIRS:         panel_terms
func.func @bf16_goes_in_pairs(%x: tensor<64x64xbf16>) -> tensor<64x64xbf16> {
  %0 = aten.mm %x, %x : tensor<64x64xbf16>
  return %0 : tensor<64x64xbf16>
}

// -----

// PAIRS-LABEL: @an_odd_number_of_terms_is_padded
// PAIRS:         kernel.contract sizes [1, 63, 63, 64]
// PAIRS:         panel_terms = 2
func.func @an_odd_number_of_terms_is_padded(%x: tensor<63x63xbf16>) -> tensor<63x63xbf16> {
  %0 = aten.mm %x, %x : tensor<63x63xbf16>
  return %0 : tensor<63x63xbf16>
}

// -----

// Each tensor that the factor reads keeps its type, and a scale is stored once for its group of 32 terms.
// CHECK-LABEL: @each_read_of_a_factor_gets_its_own_panels
// CHECK:         %[[W:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<1x{{[0-9]+}}x128x[[PANEL:[0-9]+]]x1xi8>)
// CHECK:         %[[S:.+]] = linalg.generic {{.*}} outs(%{{.+}} : tensor<1x{{[0-9]+}}x4x[[PANEL]]x1xf32>)
// CHECK:         } rhs {
// CHECK:           tensor.extract %[[W]]
// CHECK:           arith.sitofp
// CHECK:           tensor.extract %[[S]]
// CHECK:         panel = [[PANEL]]
module attributes {aten.checked} {
  aten.global @w names ["w"] : tensor<200x128xi8>
  aten.global @s names ["s"] : tensor<200x4xf32>
  func.func @each_read_of_a_factor_gets_its_own_panels(%arg: tensor<96x128xf32>) -> tensor<1x96x200xf32> {
    %x = aten.input %arg sizes [96, 128] strides [128, 1] : tensor<96x128xf32>
    %w = aten.load @w : tensor<200x128xi8>
    %s = aten.load @s : tensor<200x4xf32>
    %c32 = arith.constant 32 : index
    %y = kernel.contract sizes [1, 96, 200, 128] lhs {
    ^bb0(%b: index, %i: index, %j: index, %k: index):
      %0 = tensor.extract %x[%i, %k] : tensor<96x128xf32>
      kernel.yield %0 : f32
    } rhs {
    ^bb0(%b: index, %i: index, %j: index, %k: index):
      %0 = tensor.extract %w[%j, %k] : tensor<200x128xi8>
      %1 = arith.sitofp %0 : i8 to f32
      %group = arith.divui %k, %c32 : index
      %2 = tensor.extract %s[%j, %group] : tensor<200x4xf32>
      %3 = arith.mulf %1, %2 : f32
      kernel.yield %3 : f32
    } sum tensor<1x96x200xf32>
    return %y : tensor<1x96x200xf32>
  }
}
