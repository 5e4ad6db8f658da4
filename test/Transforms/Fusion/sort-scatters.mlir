// DEFINE: %{lower} = aten-opt %s --convert-aten-to-linalg=gpu --place-boundaries
// RUN: %{lower} --sort-scatters | FileCheck %s --check-prefixes=CHECK,LIBRARY
// RUN: %{lower} --sort-scatters=library=false | FileCheck %s --check-prefixes=CHECK,MERGE
// RUN: %{lower} --sort-scatters --remarks-filter-missed=aten-aot -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARKS
// RUN: aten-opt %s --convert-aten-to-linalg --place-boundaries --sort-scatters | FileCheck %s --check-prefix=CPU

// CPU-NOT: scf.for

!table = tensor<5000x64xf32>
!ids = tensor<1024xi64>
!rows = tensor<1024x64xf32>

// CHECK-LABEL: @a_computed_base_gathers_its_segments
// CHECK:         cf.assert {{.*}}index out of range
// CHECK-COUNT-2: plan.scatter {{.*}} -> tensor<1024xi64>
// CHECK:         -> tensor<5000x2xi32>
// CHECK-NOT:     {{plan.replace|cf.assert}}
// CHECK:         scf.for
// CHECK:           arith.addf
// CHECK-NOT:     plan.scatter
func.func @a_computed_base_gathers_its_segments(%x: !table, %ids: !ids, %rows: !rows) -> !table {
  %0 = aten.neg %x : !table
  %1 = aten.index_put %0, [%ids], %rows, accumulate = true : (!table, !ids, !rows) -> !table
  return %1 : !table
}

// CHECK-LABEL: @equal_indices_share_a_sort
// CHECK-COUNT-2: plan.scatter {{.*}} -> tensor<1024xi64>
// CHECK-NOT:     -> tensor<1024xi64>
// CHECK:         plan.scatter {{.*}} -> tensor<5000x64xf32>
// CHECK-NOT:     -> tensor<1024xi64>
// CHECK:         plan.scatter {{.*}} -> tensor<5000x64xf32>
func.func @equal_indices_share_a_sort(%x: !table, %y: !table, %ids: !ids, %rows: !rows) -> (!table, !table) {
  %0 = aten.index_put %x, [%ids], %rows : (!table, !ids, !rows) -> !table
  %1 = aten.index_put %y, [%ids], %rows, accumulate = true : (!table, !ids, !rows) -> !table
  return %0, %1 : !table, !table
}

// CHECK-LABEL: @few_indices_are_not_sorted
// CHECK-NOT:     scf.for
func.func @few_indices_are_not_sorted(%x: !table, %ids: tensor<64xi64>, %rows: tensor<64x64xf32>) -> !table {
  %0 = aten.index_put %x, [%ids], %rows : (!table, tensor<64xi64>, tensor<64x64xf32>) -> !table
  return %0 : !table
}

// CHECK-LABEL: @a_great_many_indices
// LIBRARY:       aten.call "aten.sort.default"{{.*}}aten.library
// MERGE-COUNT-4: plan.scatter {{.*}} -> tensor<100000xi64>
// REMARKS:     generated sort{{.*}}more than 16,384 indices
func.func @a_great_many_indices(%x: tensor<99xf32>, %ids: tensor<100000xi64>, %new: tensor<100000xf32>) -> tensor<99xf32> {
  %0 = aten.scatter_add %x, 0, %ids, %new : (tensor<99xf32>, tensor<100000xi64>, tensor<100000xf32>) -> tensor<99xf32>
  return %0 : tensor<99xf32>
}

// CHECK-LABEL: @too_many_places_for_a_key
// CHECK-NOT:     scf.for
// REMARKS:     sorted scatter{{.*}}would not fit in 64 bits
func.func @too_many_places_for_a_key(%x: tensor<5000000000xi8>, %ids: !ids, %new: tensor<1024xi8>) -> tensor<5000000000xi8> {
  %0 = aten.scatter_add %x, 0, %ids, %new : (tensor<5000000000xi8>, !ids, tensor<1024xi8>) -> tensor<5000000000xi8>
  return %0 : tensor<5000000000xi8>
}

// CHECK-LABEL: @dynamic_places_are_checked
// CHECK:         aten.check {{.*}}"a sorted scatter takes fewer than
func.func @dynamic_places_are_checked(%x: tensor<?xi8>, %ids: !ids, %new: tensor<1024xi8>) -> tensor<?xi8> {
  %0 = aten.scatter_add %x, 0, %ids, %new : (tensor<?xi8>, !ids, tensor<1024xi8>) -> tensor<?xi8>
  return %0 : tensor<?xi8>
}
