// RUN: aten-opt %s --expand-vector-math=vector-bits=256 | FileCheck %s --implicit-check-not=llvm.call

// CHECK-DAG: llvm.mlir.global weak @aten_aot_import_Sleef_sinf8_u10
// CHECK-DAG: llvm.mlir.global weak @aten_aot_import_Sleef_expd4_u10

// CHECK-LABEL: @hot_functions_are_inlined
// CHECK-NOT:     math.{{exp|log|erf|tanh}}
llvm.func @hot_functions_are_inlined(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  %1 = math.log %0 : vector<8xf32>
  %2 = math.erf %1 : vector<8xf32>
  %3 = math.tanh %2 : vector<8xf32>
  llvm.return %3 : vector<8xf32>
}

// CHECK-LABEL: @wide_vector_takes_a_call_for_each_register
// CHECK-COUNT-2: llvm.call {{.*}} (vector<8xf32>) -> vector<8xf32>
llvm.func @wide_vector_takes_a_call_for_each_register(%x: vector<16xf32>) -> vector<16xf32> {
  %0 = math.sin %x : vector<16xf32>
  llvm.return %0 : vector<16xf32>
}

// CHECK-LABEL: @scalar_is_spread_over_a_register
// CHECK:         vector.broadcast
// CHECK:         llvm.call {{.*}} (vector<4xf64>) -> vector<4xf64>
// CHECK:         vector.extract
llvm.func @scalar_is_spread_over_a_register(%x: f64) -> f64 {
  %0 = math.exp %x : f64
  llvm.return %0 : f64
}
