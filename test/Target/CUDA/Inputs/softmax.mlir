func.func @main(%x: tensor<512x128xbf16>) -> tensor<512x128xbf16> {
  %y = aten.softmax %x, dim = 1 : tensor<512x128xbf16>
  return %y : tensor<512x128xbf16>
}
