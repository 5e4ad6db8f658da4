// DEFINE: %{choose} = aten-opt %s --set-target=device=cuda --choose-aten-library-calls
// RUN: %{choose} --remarks-filter-missed=aten-aot --verify-diagnostics | FileCheck %s --check-prefix=AUTO
// RUN: %{choose}=libraries=none | FileCheck %s --check-prefix=NONE
// RUN: %{choose}=libraries=all | FileCheck %s --check-prefix=ALL
// RUN: not %{choose}=force-fallback=aten.bmm 2>&1 | FileCheck %s --check-prefix=REFUSED

// NONE-NOT: aten.call

// AUTO-LABEL: @matmuls
// AUTO-NEXT:    aten.linear
// AUTO-NEXT:    aten.call "aten.linear.default"{{.*}}aten.library
// AUTO-NEXT:    aten.call "aten.linear.default"{{.*}}aten.library
// AUTO-NEXT:    aten.linear
// ALL-LABEL:  @matmuls
// ALL-COUNT-4:  aten.library
func.func @matmuls(%few: tensor<2x8x64xf16>, %many: tensor<17x64xf16>, %any: tensor<?x64xf16>, %w: tensor<64x64xf16>,
    %column: tensor<1x64xf16>) -> (tensor<2x8x64xf16>, tensor<17x64xf16>, tensor<?x64xf16>, tensor<17x1xf16>) {
  // expected-remark @below {{it has at most 16 rows}}
  %0 = aten.linear %few, %w : (tensor<2x8x64xf16>, tensor<64x64xf16>) -> tensor<2x8x64xf16>
  // expected-remark @below {{it has more than 16 rows}}
  %1 = aten.linear %many, %w : (tensor<17x64xf16>, tensor<64x64xf16>) -> tensor<17x64xf16>
  // expected-remark @below {{its rows have no bound}}
  %2 = aten.linear %any, %w : (tensor<?x64xf16>, tensor<64x64xf16>) -> tensor<?x64xf16>
  // expected-remark @below {{it has one column}}
  %3 = aten.linear %many, %column : (tensor<17x64xf16>, tensor<1x64xf16>) -> tensor<17x1xf16>
  return %0, %1, %2, %3 : tensor<2x8x64xf16>, tensor<17x64xf16>, tensor<?x64xf16>, tensor<17x1xf16>
}

// AUTO-LABEL: @convolutions
// AUTO-NEXT:    aten.convolution
// AUTO-NEXT:    aten.call "aten.convolution.default"{{.*}}aten.library
func.func @convolutions(%x: tensor<1x8x9x9xf32>, %thin: tensor<8x1x3x3xf32>, %dense: tensor<8x8x3x3xf32>) -> tensor<1x8x9x9xf32> {
  // expected-remark @below {{it is depthwise}}
  %0 = aten.convolution %x, %thin, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 8
      : (tensor<1x8x9x9xf32>, tensor<8x1x3x3xf32>) -> tensor<1x8x9x9xf32>
  // expected-remark @below {{it is a dense convolution}}
  %1 = aten.convolution %0, %dense, none, [1, 1], [1, 1], [1, 1], false, [0, 0], 1
      : (tensor<1x8x9x9xf32>, tensor<8x8x3x3xf32>) -> tensor<1x8x9x9xf32>
  return %1 : tensor<1x8x9x9xf32>
}

// AUTO-LABEL: @large_filters
// AUTO-NEXT:    aten.call "aten.convolution.default"{{.*}}aten.library
func.func @large_filters(%x: tensor<1x8x9x9xf32>, %w: tensor<8x1x9x9xf32>) -> tensor<1x8x9x9xf32> {
  // expected-remark @below {{it is depthwise with large filters}}
  %0 = aten.convolution %x, %w, none, [1, 1], [4, 4], [1, 1], false, [0, 0], 8
      : (tensor<1x8x9x9xf32>, tensor<8x1x9x9xf32>) -> tensor<1x8x9x9xf32>
  return %0 : tensor<1x8x9x9xf32>
}

// ALL-LABEL: @integers
// ALL-NEXT:    aten.bmm
// REFUSED:   error: aten.bmm.default of 'i64' cannot run on CUDA: {{.*}}force-fallback
func.func @integers(%x: tensor<2x64x64xi64>) -> tensor<2x64x64xi64> {
  // expected-remark @below {{no library multiplies integers}}
  %0 = aten.bmm %x, %x : tensor<2x64x64xi64>
  return %0 : tensor<2x64x64xi64>
}

!token = tensor<1x2x1x8xf16>
!prompt = tensor<1x2x32x8xf16>
!cache = tensor<1x2x64x8xf16>

// AUTO-LABEL: @attention
// AUTO-NEXT:    aten.scaled_dot_product_attention
// AUTO-NEXT:    aten.call "aten.scaled_dot_product_attention.default"{{.*}}aten.library
// AUTO-NEXT:    aten.slice_scatter
// AUTO-NEXT:    aten.scaled_dot_product_attention
func.func @attention(%token: !token, %prompt: !prompt, %cache: !cache) -> (!token, !prompt, !prompt) {
  // expected-remark @below {{it has at most 16 queries}}
  %0 = aten.scaled_dot_product_attention %token, %cache, %cache : (!token, !cache, !cache) -> !token
  // expected-remark @below {{keeps the scores out of memory}}
  %1 = aten.scaled_dot_product_attention %prompt, %cache, %cache : (!prompt, !cache, !cache) -> !prompt
  %2 = aten.slice_scatter %cache, %prompt, dim = 2, start = 0, end = 32 : (!cache, !prompt) -> !cache
  // expected-remark @below {{its keys are a cache}}
  %3 = aten.scaled_dot_product_attention %prompt, %2, %2 : (!prompt, !cache, !cache) -> !prompt
  return %0, %1, %3 : !token, !prompt, !prompt
}
