// RUN: aten-opt %s | aten-opt | FileCheck %s
// RUN: aten-opt %s --mlir-print-op-generic | aten-opt | FileCheck %s

// CHECK: module attributes {aten.version = 1 : i64, aten.weights = "model.safetensors"}
module attributes {aten.version = 1, aten.weights = "model.safetensors"} {
  // CHECK-NEXT: aten.global @tied names ["embed.weight", "head.weight"] : tensor<10x8xf32>
  aten.global @tied names ["embed.weight", "head.weight"] : tensor<10x8xf32>
  // CHECK-NEXT: aten.global mutable @steps = dense<0> : tensor<i64>
  aten.global mutable @steps = dense<0> : tensor<i64>

  // CHECK-LABEL: func.func @main
  // CHECK-NEXT:    %[[N:.+]] = aten.sym_size %arg0[0] {max = 64 : i64, min = 1 : i64} : tensor<?x8xf32>
  // CHECK-NEXT:    %[[X:.+]] = aten.input %arg0 sizes [%[[N]], 8] strides [8, 1] {exact} : tensor<?x8xf32>
  // CHECK-NEXT:    %[[TWO:.+]] = aten.constant 2 : index
  // CHECK-NEXT:    %[[ENOUGH:.+]] = aten.sym ge %[[N]], %[[TWO]] : (index, index) -> i1
  // CHECK-NEXT:    aten.check %[[ENOUGH]], "x.size(0) >= 2"
  // CHECK-NEXT:    aten.load @tied : tensor<10x8xf32>
  // CHECK:         %[[Y:.+]] = aten.bind_sizes %{{.+}} [%[[N]]] : tensor<?x8xf32>
  // CHECK-NEXT:    aten.write %[[X]], %[[Y]] : tensor<?x8xf32>
  // CHECK-NEXT:    %[[NEW:.+]] = aten.allocate %[[Y]] dim_order [1, 0] : tensor<?x8xf32>
  // CHECK-NEXT:    aten.share %[[NEW]] offset [0] sizes [8, %[[N]]] strides [%[[N]], 1]
  func.func @main(%arg0: tensor<?x8xf32> {aten.name = "x"}) -> tensor<8x?xf32> {
    %n = aten.sym_size %arg0[0] {min = 1, max = 64} : tensor<?x8xf32>
    %x = aten.input %arg0 sizes [%n, 8] strides [8, 1] {exact} : tensor<?x8xf32>
    %two = aten.constant 2 : index
    %enough = aten.sym ge %n, %two : (index, index) -> i1
    aten.check %enough, "x.size(0) >= 2"
    %w = aten.load @tied : tensor<10x8xf32>
    %0 = aten.neg %x : tensor<?x8xf32>
    %y = aten.bind_sizes %0 [%n] : tensor<?x8xf32>
    aten.write %x, %y : tensor<?x8xf32>
    %new = aten.allocate %y dim_order [1, 0] : tensor<?x8xf32>
    %out = aten.share %new offset [0] sizes [8, %n] strides [%n, 1] : tensor<?x8xf32> -> tensor<8x?xf32>
    return %out : tensor<8x?xf32>
  }
}
