// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --convert-linalg-to-gpu --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @read_passes_through_a_padded_tile
// CHECK:         plan.launch {{.*}} tasks %c8 grain
// CHECK:       plan.schedule = "transpose", plan.threads = 128
// CHECK:       llvm.mlir.global internal @shared() {{.*}} !llvm.array<1056 x i32>
// CHECK-COUNT-4: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK-COUNT-8: llvm.store {{.*}} : i32, !llvm.ptr<3>
// CHECK-NEXT:    gpu.barrier
// CHECK-COUNT-4: !llvm.ptr<3> -> i32
// CHECK:         llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>, !llvm.ptr<1>
// CHECK-NOT:     gpu.barrier
func.func @read_passes_through_a_padded_tile(%x: tensor<64x128xf32>, %y: tensor<128x64xf32>) -> tensor<128x64xf32> {
  %turned = aten.permute %x, dims = [1, 0] : (tensor<64x128xf32>) -> tensor<128x64xf32>
  %z = aten.add %y, %turned : tensor<128x64xf32>
  return %z : tensor<128x64xf32>
}

// -----

// CHECK-LABEL: func.func @edges_are_guarded_and_the_barrier_is_not
// CHECK:       {{^      }}%{{.+}} = scf.if
// CHECK:           !llvm.ptr<1> -> f32
// CHECK:       {{^      }}gpu.barrier
// CHECK:       {{^      }}scf.if
// CHECK:           llvm.store {{.*}} : f32, !llvm.ptr<1>
func.func @edges_are_guarded_and_the_barrier_is_not(%x: tensor<37x45xf32>, %y: tensor<45x37xf32>) -> tensor<45x37xf32> {
  %turned = aten.permute %x, dims = [1, 0] : (tensor<37x45xf32>) -> tensor<45x37xf32>
  %z = aten.add %y, %turned : tensor<45x37xf32>
  return %z : tensor<45x37xf32>
}

// -----

// CHECK-LABEL: func.func @narrow_tensor_takes_no_tile
// CHECK:       plan.schedule = "loop"
func.func @narrow_tensor_takes_no_tile(%x: tensor<3x512xf32>, %y: tensor<512x3xf32>) -> tensor<512x3xf32> {
  %turned = aten.permute %x, dims = [1, 0] : (tensor<3x512xf32>) -> tensor<512x3xf32>
  %z = aten.add %y, %turned : tensor<512x3xf32>
  return %z : tensor<512x3xf32>
}

// -----

// CHECK-LABEL: func.func @write_passes_through_the_tile
// CHECK:       plan.schedule = "transpose"
// CHECK-NOT:     gpu.barrier
// CHECK:         math.exp
// CHECK-COUNT-8: llvm.store {{.*}} : i32, !llvm.ptr<3>
// CHECK-NEXT:    gpu.barrier
// CHECK-COUNT-4: !llvm.ptr<3> -> i32
// CHECK:         llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>, !llvm.ptr<1>
func.func @write_passes_through_the_tile(%x: tensor<64x128xf32>) -> (tensor<64x128xf32>, tensor<64x128xf32>) {
  %y = aten.exp %x : tensor<64x128xf32>
  %z = aten.neg %y {dim_orders = [[1, 0]]} : tensor<64x128xf32>
  return %y, %z : tensor<64x128xf32>, tensor<64x128xf32>
}
