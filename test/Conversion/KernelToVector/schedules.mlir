// RUN: aten-opt %s --split-input-file --fuse-elementwise --convert-linalg-to-vector \
// RUN:   | FileCheck %s --implicit-check-not=gather --implicit-check-not=scatter --implicit-check-not=linalg.

// CHECK-LABEL: @odd_length_has_a_masked_tail
// CHECK:         plan.launch {{.*}} tasks %{{.+}} grain %
// CHECK:       plan.schedule = "loop"
// CHECK:       llvm.func @kernel_0(%{{.+}}: !llvm.ptr, %{{.+}}: i64, %{{.+}}: i64) -> i32
// CHECK:         scf.for
// CHECK:           arith.negf %{{.+}} : vector<{{[0-9]+}}xf32>
// CHECK:         llvm.intr.masked.load
// CHECK:         llvm.intr.masked.store
func.func @odd_length_has_a_masked_tail(%x: tensor<1003xf32>) -> tensor<1003xf32> {
  %0 = aten.neg %x : tensor<1003xf32>
  return %0 : tensor<1003xf32>
}

// -----

// CHECK-LABEL: @tail_lanes_leave_the_maximum_alone
// CHECK:       plan.schedule = "row reduction"
// CHECK:         llvm.intr.masked.load
// CHECK:         %[[NEXT:.+]] = arith.maximumf %[[SO_FAR:.+]], %{{.+}} : vector
// CHECK-NEXT:    arith.select %{{.+}}, %[[NEXT]], %[[SO_FAR]]
func.func @tail_lanes_leave_the_maximum_alone(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %0 = aten.amax %x, dim = [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// CHECK-LABEL: @columns_are_summed_side_by_side
// CHECK:       plan.schedule = "column reduction"
// CHECK-NOT:     vector.shuffle
func.func @columns_are_summed_side_by_side(%x: tensor<32x256xf32>) -> tensor<256xf32> {
  %0 = aten.sum %x, dim = [0] : (tensor<32x256xf32>) -> tensor<256xf32>
  return %0 : tensor<256xf32>
}

// -----

// CHECK-LABEL: @transposed_read_goes_through_registers
// CHECK:       plan.schedule = "transpose"
// CHECK:         vector.shuffle
func.func @transposed_read_goes_through_registers(%x: tensor<128x128xf32>) -> tensor<128x128xf32> {
  %0 = aten.permute %x, [1, 0] : tensor<128x128xf32>
  %1 = aten.add %x, %0 : tensor<128x128xf32>
  return %1 : tensor<128x128xf32>
}

// -----

// CHECK-LABEL: @short_stride_is_a_shuffle
// CHECK:         vector.shuffle {{.*}} [0, 2, 4, 6,
func.func @short_stride_is_a_shuffle(%x: tensor<256xf32>) -> tensor<128xf32> {
  %0 = aten.slice %x, 0, 0, 256, 2 : (tensor<256xf32>) -> tensor<128xf32>
  %1 = aten.neg %0 : tensor<128xf32>
  return %1 : tensor<128xf32>
}

// -----

// CHECK-LABEL: @cat_reads_whole_vectors
// CHECK:         arith.negf %{{.+}} : vector<
func.func @cat_reads_whole_vectors(%x: tensor<4x100xf32>, %y: tensor<4x60xf32>) -> tensor<4x160xf32> {
  %0 = aten.cat [%x, %y], 1 : (tensor<4x100xf32>, tensor<4x60xf32>) -> tensor<4x160xf32>
  %1 = aten.neg %0 : tensor<4x160xf32>
  return %1 : tensor<4x160xf32>
}

// -----

// CHECK-LABEL: @softmax_keeps_its_exponentials
// CHECK:         math.exp
// CHECK:         arith.divf
// CHECK-NOT:     math.exp
func.func @softmax_keeps_its_exponentials(%x: tensor<8x512xf32>) -> tensor<8x512xf32> {
  %0 = aten.softmax %x, 1 : tensor<8x512xf32>
  return %0 : tensor<8x512xf32>
}

// -----

// CHECK-LABEL: @checks_become_errors_of_the_kernel
// CHECK:       plan.errors = ["{{.*}}ZeroDivisionError{{.*}}"]
// CHECK-NOT:     cf.assert
func.func @checks_become_errors_of_the_kernel(%x: tensor<64xi32>, %y: tensor<64xi32>) -> tensor<64xi32> {
  %0 = aten.remainder %x, %y : tensor<64xi32>
  return %0 : tensor<64xi32>
}
