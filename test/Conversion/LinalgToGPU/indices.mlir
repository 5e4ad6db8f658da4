// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --convert-linalg-to-gpu --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @two_billion_elements_fit_32_bits
// CHECK:         llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i32)
// CHECK-NOT:     (!llvm.ptr<1>, i64)
func.func @two_billion_elements_fit_32_bits(%x: tensor<2000000000xf32>) -> tensor<2000000000xf32> {
  %y = aten.neg %x : tensor<2000000000xf32>
  return %y : tensor<2000000000xf32>
}

// -----

// CHECK-LABEL: func.func @small_view_of_a_large_tensor_needs_64_bits
// CHECK:         llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i64)
// CHECK-NOT:     (!llvm.ptr<1>, i32)
func.func @small_view_of_a_large_tensor_needs_64_bits(%x: tensor<3000000000xf32>) -> tensor<3000xf32> {
  %some = aten.slice %x, dim = 0, step = 1000000 : (tensor<3000000000xf32>) -> tensor<3000xf32>
  %y = aten.neg %some : tensor<3000xf32>
  return %y : tensor<3000xf32>
}

// -----

// The column is `position - 5 * row`. Times 1000, each of those terms wraps, so they must be added before they widen.

// CHECK-LABEL: func.func @gathered_offset_is_not_split
// CHECK:       gpu.func @kernel_0(%{{.+}}: !llvm.ptr<1> {llvm.noalias}, %[[TABLE:.+]]: !llvm.ptr<1> {llvm.noalias}, %
// CHECK:         llvm.getelementptr %[[TABLE]][%{{.+}}] : (!llvm.ptr<1>, vector<4xi32>)
// CHECK-NEXT:    llvm.intr.masked.gather
func.func @gathered_offset_is_not_split(%x: tensor<4000000x5xf32>, %table: tensor<5000xf32>) -> tensor<4000000x5xf32> {
  %some = aten.slice %table, dim = 0, step = 1000 : (tensor<5000xf32>) -> tensor<5xf32>
  %y = aten.mul %x, %some : (tensor<4000000x5xf32>, tensor<5xf32>) -> tensor<4000000x5xf32>
  return %y : tensor<4000000x5xf32>
}

// -----

// CHECK-LABEL: func.func @blocks_repeat_beyond_the_largest_grid
// CHECK:         plan.launch {{.*}} tasks %c2147483647 grain
// CHECK:         gpu.grid_dim
// CHECK:         scf.for
func.func @blocks_repeat_beyond_the_largest_grid(%x: tensor<8796093022208xf32>) -> tensor<8796093022208xf32> {
  %y = aten.neg %x : tensor<8796093022208xf32>
  return %y : tensor<8796093022208xf32>
}
