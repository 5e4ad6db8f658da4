// DEFINE: %{stream} = --place-boundaries --inline-producers --assign-layouts --stream-products
// RUN: aten-opt %s --convert-aten-to-linalg --set-target=device=cuda %{stream} | FileCheck %s
// RUN: aten-opt %s --convert-aten-to-linalg %{stream} | FileCheck %s --check-prefix=CPU
// CPU-NOT: kernel.streamed

!x = tensor<4x512xbf16>
!w = tensor<256x512xbf16>
!y = tensor<4x256xbf16>

// CHECK-LABEL: @a_norm_is_repeated_for_each_column
// CHECK-NOT:     -> tensor<4x512xbf16>
// CHECK:         linalg.generic {{.*}}"reduction"]} {{.*}} outs(%{{.+}} : tensor<1x4x256xf32>) {{.*}}kernel.streamed
// CHECK:         linalg.generic {{.*}}"reduction"]}{{.*}}kernel.streamed
// CHECK:           math.{{r?}}sqrt
// CHECK-NOT:     kernel.contract
// CHECK:         return
func.func @a_norm_is_repeated_for_each_column(%x: !x, %w: !w) -> !y {
  %0 = aten.rms_norm %x, [512] : (!x) -> !x
  %1 = aten.linear %0, %w : (!x, !w) -> !y
  return %1 : !y
}

// CHECK-LABEL: @a_norm_with_another_reader_stays
// CHECK:         math.{{r?}}sqrt
// CHECK:         kernel.streamed
// CHECK-NOT:     math.{{r?}}sqrt
// CHECK-NOT:     kernel.streamed
// CHECK:         return
func.func @a_norm_with_another_reader_stays(%x: !x, %w: !w) -> (!x, !y) {
  %0 = aten.rms_norm %x, [512] : (!x) -> !x
  %1 = aten.linear %0, %w : (!x, !w) -> !y
  return %0, %1 : !x, !y
}

// CHECK-LABEL: @seventeen_rows_get_tiles
// CHECK:         kernel.contract
func.func @seventeen_rows_get_tiles(%x: tensor<17x512xbf16>, %w: !w) -> tensor<17x256xbf16> {
  %0 = aten.linear %x, %w : (tensor<17x512xbf16>, !w) -> tensor<17x256xbf16>
  return %0 : tensor<17x256xbf16>
}

// CHECK-LABEL: @so_do_terms_that_lie_apart
// CHECK:         kernel.contract
func.func @so_do_terms_that_lie_apart(%x: !y, %w: !w) -> !x {
  %0 = aten.mm %x, %w : (!y, !w) -> !x
  return %0 : !x
}
