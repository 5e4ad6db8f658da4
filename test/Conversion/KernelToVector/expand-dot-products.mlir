// RUN: aten-opt %s --expand-dot-products=features=avx2 | FileCheck %s

// CHECK-LABEL: @what_the_cpu_lacks_is_spelled_out
// CHECK-NOT:     llvm.call_intrinsic
// CHECK-COUNT-4: arith.muli {{.*}} : vector<16xi32>
llvm.func @what_the_cpu_lacks_is_spelled_out(%sums: vector<16xi32>, %x: vector<64xi8>) -> vector<16xi32> {
  %0 = llvm.call_intrinsic "llvm.x86.avx512.vpdpbusd.512"(%sums, %x, %x)
      : (vector<16xi32>, vector<64xi8>, vector<64xi8>) -> vector<16xi32>
  llvm.return %0 : vector<16xi32>
}

// CHECK-LABEL: @short_sums_saturate
// CHECK:         llvm.intr.sadd.sat
llvm.func @short_sums_saturate(%x: vector<64xi8>) -> vector<32xi16> {
  %0 = llvm.call_intrinsic "llvm.x86.avx512.pmaddubs.w.512"(%x, %x) : (vector<64xi8>, vector<64xi8>) -> vector<32xi16>
  llvm.return %0 : vector<32xi16>
}

// CHECK-LABEL: @what_it_has_stays
// CHECK-NEXT:    llvm.call_intrinsic
llvm.func @what_it_has_stays(%x: vector<16xi16>) -> vector<8xi32> {
  %0 = llvm.call_intrinsic "llvm.x86.avx2.pmadd.wd"(%x, %x) : (vector<16xi16>, vector<16xi16>) -> vector<8xi32>
  llvm.return %0 : vector<8xi32>
}
