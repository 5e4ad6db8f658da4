// RUN: aten-opt %s --inline-aten-decompositions="force-fallback=my.forced" | FileCheck %s --implicit-check-not=private

func.func private @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.mul %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

func.func private @negated_square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.square.default"(x = %x) {decomposition = @square} : tensor<4xf32>
  %1 = aten.neg %0 : tensor<4xf32>
  return %1 : tensor<4xf32>
}

func.func private @identity(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

func.func private @with_fallback(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.kernel.default"(x = %x) : tensor<4xf32>
  %1 = aten.neg %0 : tensor<4xf32>
  return %1 : tensor<4xf32>
}

func.func private @recursive(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @recursive} : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @nested
// CHECK-NEXT:    %[[SQUARE:.+]] = aten.mul %arg0, %arg0
// CHECK-NEXT:    %[[NEGATED:.+]] = aten.neg %[[SQUARE]]
// CHECK-NEXT:    return %[[NEGATED]]
func.func @nested(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @negated_square} : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @result_stays_a_new_tensor
// CHECK-NEXT:    %[[COPY:.+]] = aten.clone %arg0
// CHECK-NEXT:    return %[[COPY]]
func.func @result_stays_a_new_tensor(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @identity} : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: func.func @calls_that_stay_whole
// CHECK-NEXT:    {reason = "its decomposition needs my.kernel.default: the compiler has no lowering for it"}
// CHECK-NEXT:    {reason = "{{.*}}its decomposition nests too deeply"}
// CHECK-NEXT:    aten.call "my.forced.default"(x = %arg0) :
// CHECK-NEXT:    aten.call "my.op.default"(x = %arg0) {effectful} :
func.func @calls_that_stay_whole(%x: tensor<4xf32>) {
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @with_fallback} : tensor<4xf32>
  %1 = aten.call "my.op.default"(x = %x) {decomposition = @recursive} : tensor<4xf32>
  %2 = aten.call "my.forced.default"(x = %x) {decomposition = @square} : tensor<4xf32>
  %3 = aten.call "my.op.default"(x = %x) {decomposition = @square, effectful} : tensor<4xf32>
  return
}

// Eager may refuse a call that breaks a type rule, which its decomposition would not.
// CHECK-LABEL: func.func @call_with_a_reason_stays
// CHECK-NEXT:    aten.call "my.op.default"(x = %arg0) {reason = "expected more"}
func.func @call_with_a_reason_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = aten.call "my.op.default"(x = %x) {decomposition = @square, reason = "expected more"} : tensor<4xf32>
  return %0 : tensor<4xf32>
}
