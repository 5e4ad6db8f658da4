// RUN: aten-opt %s --lower-aten-operators | FileCheck %s --implicit-check-not=cf.assert

// CHECK-LABEL: func.func @same_size_needs_no_gather
// CHECK-NOT:       tensor.extract
// CHECK:           linalg.yield
func.func @same_size_needs_no_gather(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32> {
  %0 = aten.upsample_bilinear2d %x, [4, 4], false : tensor<1x2x4x4xf32>
  return %0 : tensor<1x2x4x4xf32>
}

// CHECK-LABEL: func.func @doubling_needs_no_floats
// CHECK-NOT:       math.floor
// CHECK:           tensor.extract
func.func @doubling_needs_no_floats(%x: tensor<1x2x4xf32>) -> tensor<1x2x8xf32> {
  %0 = aten.upsample_nearest1d %x, none, [2.0] : (tensor<1x2x4xf32>) -> tensor<1x2x8xf32>
  return %0 : tensor<1x2x8xf32>
}

// CHECK-LABEL: func.func @bilinear_has_four_taps
// CHECK-COUNT-4:   tensor.extract
// CHECK-NOT:       tensor.extract
func.func @bilinear_has_four_taps(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x7x9xf32> {
  %0 = aten.upsample_bilinear2d %x, [7, 9], false : (tensor<1x2x4x4xf32>) -> tensor<1x2x7x9xf32>
  return %0 : tensor<1x2x7x9xf32>
}

// CHECK-LABEL: func.func @short_scan_is_one_block
// CHECK-NOT:     "reduction"
// CHECK:           arith.addf {{.*}} : f64
func.func @short_scan_is_one_block(%x: tensor<16xf32>) -> tensor<16xf32> {
  %0 = aten.cumsum %x, 0 : tensor<16xf32>
  return %0 : tensor<16xf32>
}

// CHECK-LABEL: func.func @long_scan_is_one_reduction
// CHECK:         "reduction"{{.*}} outs(%{{.+}} : tensor<4096xf64>)
// CHECK-NOT:     "reduction"
func.func @long_scan_is_one_reduction(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = aten.cumsum %x, 0 : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}

// CHECK-LABEL: func.func @long_log_sum_has_levels
// CHECK:         "reduction"{{.*}} outs(%{{.+}} : tensor<511xf32>)
// CHECK:         "reduction"{{.*}} outs(%{{.+}} : tensor<15xf32>)
func.func @long_log_sum_has_levels(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = aten.logcumsumexp %x, 0 : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}
