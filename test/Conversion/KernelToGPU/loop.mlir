// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --convert-linalg-to-gpu --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @moves_16_bytes_at_once
// CHECK:         plan.launch {{.*}} tasks %c8 grain
// CHECK:       plan.schedule = "loop", plan.threads = 128
// CHECK:       gpu.func @kernel_0(%[[X:.+]]: !llvm.ptr<1> {llvm.noalias}, %[[Y:.+]]: !llvm.ptr<1> {llvm.noalias}) kernel
// CHECK-NOT:     scf.if
// CHECK:         llvm.getelementptr %[[X]][%[[AT:.+]]] : (!llvm.ptr<1>, i32)
// CHECK-NEXT:    llvm.load {{.*}} invariant {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK-NEXT:    arith.negf
// CHECK-NEXT:    llvm.getelementptr %[[Y]][%[[AT]]]
// CHECK-NEXT:    llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>
// CHECK-NEXT:    gpu.return
func.func @moves_16_bytes_at_once(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %y = aten.neg %x : tensor<4096xf32>
  return %y : tensor<4096xf32>
}

// -----

// CHECK-LABEL: func.func @halves_take_eight_lanes_and_round_once
// CHECK:         llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<8xi16>
// CHECK:         math.exp {{.*}} : vector<8xf32>
// CHECK-NEXT:    arith.truncf {{.*}} to vector<8xbf16>
func.func @halves_take_eight_lanes_and_round_once(%x: tensor<4096xbf16>) -> tensor<4096xbf16> {
  %y = aten.exp %x : tensor<4096xbf16>
  return %y : tensor<4096xbf16>
}

// -----

// CHECK-LABEL: func.func @vectors_cross_odd_rows_and_leave_a_tail
// CHECK:         scf.if
// CHECK:           llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK:           llvm.intr.masked.gather
// CHECK:           llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>
// CHECK:         scf.if
// CHECK:           llvm.store {{.*}} {alignment = 4 : i64} : f32
func.func @vectors_cross_odd_rows_and_leave_a_tail(%x: tensor<1001x5xf32>, %scale: tensor<1001x1xf32>)
    -> tensor<1001x5xf32> {
  %y = aten.mul %x, %scale : (tensor<1001x5xf32>, tensor<1001x1xf32>) -> tensor<1001x5xf32>
  return %y : tensor<1001x5xf32>
}

// -----

// CHECK-LABEL: func.func @unaligned_slice_is_read_by_element
// CHECK:         llvm.load {{.*}} {alignment = 4 : i64} : !llvm.ptr<1> -> f32
// CHECK-NOT:     vector<
func.func @unaligned_slice_is_read_by_element(%x: tensor<4097xf32>) -> tensor<4096xf32> {
  %rest = aten.slice %x, dim = 0, start = 1 : (tensor<4097xf32>) -> tensor<4096xf32>
  %y = aten.neg %rest : tensor<4096xf32>
  return %y : tensor<4096xf32>
}

// -----

// CHECK-LABEL: func.func @one_block_has_a_thread_for_each_element
// CHECK:         llvm.load {{.*}} -> f32
// CHECK-NOT:     vector<
func.func @one_block_has_a_thread_for_each_element(%x: tensor<128xf32>) -> tensor<128xf32> {
  %y = aten.neg %x : tensor<128xf32>
  return %y : tensor<128xf32>
}

// -----

// CHECK-LABEL: func.func @dynamic_size_loops_over_the_grid
// CHECK:       gpu.func @kernel_0({{.*}}: i64) kernel
// CHECK:         gpu.grid_dim
// CHECK:         scf.for
// CHECK:           llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
func.func @dynamic_size_loops_over_the_grid(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = aten.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: func.func @failed_check_asserts
// CHECK:       plan.errors = ["[[MESSAGE:[^"]+]]"]
// CHECK:         scf.if
// CHECK-NEXT:      cf.assert %false, "[[MESSAGE]]"
func.func @failed_check_asserts(%x: tensor<128xi32>, %y: tensor<128xi32>) -> tensor<128xi32> {
  %z = aten.remainder %x, %y : tensor<128xi32>
  return %z : tensor<128xi32>
}
