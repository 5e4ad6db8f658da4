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

// CHECK-LABEL: func.func @three_billion_bytes_need_64_bits
// CHECK:         llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i64)
// CHECK-NOT:     (!llvm.ptr<1>, i32)
func.func @three_billion_bytes_need_64_bits(%x: tensor<3000000001xui8>) -> tensor<3000000001xui8> {
  %y = aten.add %x, 1 : (tensor<3000000001xui8>) -> tensor<3000000001xui8>
  return %y : tensor<3000000001xui8>
}

// -----

// CHECK-LABEL: func.func @so_does_their_sum
// CHECK:       gpu.func
// CHECK:         llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i64)
// CHECK-NOT:     (!llvm.ptr<1>, i32)
// CHECK:         gpu.return
func.func @so_does_their_sum(%x: tensor<3000000001xui8>) -> tensor<i64> {
  %y = aten.sum %x : (tensor<3000000001xui8>) -> tensor<i64>
  return %y : tensor<i64>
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

// -----

// CHECK-LABEL: func.func @dynamic_size_is_tested_at_run_time
// CHECK:         %[[FITS:.+]] = arith.cmpi slt, {{.*}} : i64
// CHECK:         scf.if %[[FITS]]
// CHECK-NOT:       {{scf.for|!llvm.ptr<1>, i64\)}}
// CHECK:           llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i32)
// CHECK:           gpu.grid_dim
// CHECK:           llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i64)
func.func @dynamic_size_is_tested_at_run_time(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = aten.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @range_of_a_size_spares_the_test
// CHECK:       gpu.func
// CHECK-NOT:     {{arith.cmpi .* : i64|!llvm.ptr<1>, i64\)}}
// CHECK:         gpu.return
func.func @range_of_a_size_spares_the_test(%x: tensor<?x1024xf32>) -> tensor<?x1024xf32> {
  %rows = aten.sym_size %x[0] {max = 2000000} : tensor<?x1024xf32>
  %input = aten.input %x sizes [%rows, 1024] strides [1024, 1] : tensor<?x1024xf32>
  %y = aten.neg %input : tensor<?x1024xf32>
  return %y : tensor<?x1024xf32>
}

// -----

// CHECK-LABEL: func.func @range_that_reaches_too_far_does_not
// CHECK:         llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i32)
// CHECK:         llvm.getelementptr {{.*}} : (!llvm.ptr<1>, i64)
func.func @range_that_reaches_too_far_does_not(%x: tensor<?x1024xf32>) -> tensor<?x1024xf32> {
  %rows = aten.sym_size %x[0] {max = 2097152} : tensor<?x1024xf32>
  %input = aten.input %x sizes [%rows, 1024] strides [1024, 1] : tensor<?x1024xf32>
  %y = aten.neg %input : tensor<?x1024xf32>
  return %y : tensor<?x1024xf32>
}
