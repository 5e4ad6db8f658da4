// RUN: aten-opt %s --split-input-file --fuse-elementwise=gpu --convert-linalg-to-gpu --cse --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @vectors_run_along_the_kept_loop
// CHECK:       plan.schedule = "column reduction", plan.threads = 256
// CHECK:         llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK:         arith.addf {{.*}} : vector<4xf32>
// CHECK:           llvm.store {{.*}} : i32, !llvm.ptr<3>
// CHECK:         gpu.barrier
// CHECK:         scf.if
// CHECK:           !llvm.ptr<3> -> i32
// CHECK:           llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>, !llvm.ptr<1>
func.func @vectors_run_along_the_kept_loop(%x: tensor<128x65536xf32>) -> tensor<65536xf32> {
  %y = aten.sum %x, dim = [0] : (tensor<128x65536xf32>) -> tensor<65536xf32>
  return %y : tensor<65536xf32>
}

// -----

// CHECK-LABEL: func.func @few_columns_take_two_stages
// CHECK-COUNT-2: plan.launch
// CHECK-COUNT-2: plan.schedule = "column reduction"
func.func @few_columns_take_two_stages(%x: tensor<16384x256xf32>) -> tensor<256xf32> {
  %y = aten.sum %x, dim = [0] : (tensor<16384x256xf32>) -> tensor<256xf32>
  return %y : tensor<256xf32>
}

// -----

// CHECK-LABEL: func.func @window_belongs_to_one_thread
// CHECK:       plan.schedule = "window reduction", plan.threads = 128
// CHECK-NOT:     {{gpu.shuffle|gpu.barrier}}
// CHECK:         gpu.return
func.func @window_belongs_to_one_thread(%x: tensor<1x16x64x64xf32>) -> tensor<1x16x32x32xf32> {
  %y = aten.max_pool2d %x, kernel_size = [7, 7], stride = [2, 2], padding = [3, 3]
      : (tensor<1x16x64x64xf32>) -> tensor<1x16x32x32xf32>
  return %y : tensor<1x16x32x32xf32>
}
