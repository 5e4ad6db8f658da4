func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %0 = aten.gelu %x : tensor<64xf32>
  return %0 : tensor<64xf32>
}
