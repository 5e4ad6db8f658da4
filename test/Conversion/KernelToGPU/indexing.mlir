// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --convert-linalg-to-gpu --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @gathered_rows_move_in_vectors
// CHECK:       plan.schedule = "loop"
// CHECK-NOT:     {{masked.gather|!llvm.ptr<1>, i64\)}}
// CHECK:         arith.cmpi {{.*}} : i64
// CHECK:         cf.assert
// CHECK-NOT:     {{masked.gather|!llvm.ptr<1>, i64\)}}
// CHECK:         llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
func.func @gathered_rows_move_in_vectors(%table: tensor<1000x256xf32>, %ids: tensor<64xi64>) -> tensor<64x256xf32> {
  %y = aten.embedding %table, %ids : (tensor<1000x256xf32>, tensor<64xi64>) -> tensor<64x256xf32>
  return %y : tensor<64x256xf32>
}

// -----

// CHECK-LABEL: func.func @gather_from_a_huge_table_needs_64_bits
// CHECK:       gpu.func
// CHECK-NOT:     (!llvm.ptr<1>, i32)
// CHECK:         gpu.return
func.func @gather_from_a_huge_table_needs_64_bits(%table: tensor<10000000x256xf32>, %ids: tensor<64xi64>)
    -> tensor<64x256xf32> {
  %y = aten.embedding %table, %ids : (tensor<10000000x256xf32>, tensor<64xi64>) -> tensor<64x256xf32>
  return %y : tensor<64x256xf32>
}

// -----

// CHECK-LABEL: func.func @scatter_goes_through_its_updates_in_order
// CHECK:       plan.schedule = "scatter"
// CHECK:         scf.for {{.*}} to %c64_i32
// CHECK-NOT:       atomic
// CHECK:           llvm.load {{[^ ]*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK:           arith.addf
// CHECK:           llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>
func.func @scatter_goes_through_its_updates_in_order(%x: tensor<1000x256xf32>, %rows: tensor<64xi64>,
    %new: tensor<64x256xf32>) -> tensor<1000x256xf32> {
  %y = aten.index_put %x, [%rows], %new, accumulate = true
      : (tensor<1000x256xf32>, tensor<64xi64>, tensor<64x256xf32>) -> tensor<1000x256xf32>
  return %y : tensor<1000x256xf32>
}
