// RUN: aten-opt %s --inline-aten-decompositions | FileCheck %s
// RUN: aten-opt %s --set-target=device=cuda --inline-aten-decompositions | FileCheck %s --check-prefix=GPU

func.func private @test(%x: tensor<4xf32>) -> tensor<i1> {
  %0 = aten.any %x : (tensor<4xf32>) -> tensor<i1>
  return %0 : tensor<i1>
}

func.func private @step(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.mul %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @eager_step(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.kernel.default"(x = %x) : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @loop(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.while @test do @step(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @eager_loop(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.while @test do @eager_step(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @each_loop_has_its_own_bodies
// CHECK:         aten.while @test_0 do @step_1(
// CHECK:         aten.while @test_2 do @step_3(
// GPU-LABEL:   func.func @each_loop_has_its_own_bodies
// GPU-COUNT-2:   reason = "its decomposition is a loop
func.func @each_loop_has_its_own_bodies(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @loop} : tensor<4xf32>
  %1 = aten.call "my.op.default"(x = %0) {decomposition = @loop} : tensor<4xf32>
  return %1 : tensor<4xf32>
}

// CHECK-LABEL: func.func @fallback_in_a_step
// CHECK-NEXT:    reason = "its decomposition needs my.kernel.default
func.func @fallback_in_a_step(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @eager_loop} : tensor<4xf32>
  return %0 : tensor<4xf32>
}
