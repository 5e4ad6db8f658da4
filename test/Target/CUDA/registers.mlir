// RUN: aten-aot-compile %s --target=cuda:sm_90 --emit=ptx | FileCheck %s

// Only a block of 512 threads could ask for more registers than a multiprocessor has.

// CHECK:     .entry kernel_0
// CHECK-NOT: .maxntid
// CHECK:     .entry kernel_1
// CHECK:     .maxntid 512, 1, 1
module attributes {aten.version = 1} {
  func.func @main(%x: tensor<4096xf32> {aten.name = "x"}, %y: tensor<512x65536xf32> {aten.name = "y"})
      -> (tensor<4096xf32> {aten.name = "0"}, tensor<512xf32> {aten.name = "1"}) {
    %negated = aten.neg %x : tensor<4096xf32>
    %sums = aten.sum %y, dim = [1] : (tensor<512x65536xf32>) -> tensor<512xf32>
    return %negated, %sums : tensor<4096xf32>, tensor<512xf32>
  }
}
