// RUN: aten-opt %s --split-input-file --convert-aten-to-linalg --place-boundaries --hoist-constants | FileCheck %s

// CHECK:       plan.slot @derived_0 : tensor<8xf32>
// CHECK-LABEL: @work_on_weights_moves_to_init
// CHECK-NOT:     math.exp
// CHECK:         plan.load @derived_0
// CHECK:         arith.mulf
// CHECK:       func.func private @init() attributes {plan.init}
// CHECK:         math.exp
// CHECK:         plan.store {{.*}} into @derived_0
aten.global @w names ["w"] : tensor<8xf32>
func.func @work_on_weights_moves_to_init(%x: tensor<8xf32>) -> tensor<8xf32> {
  %w = aten.load @w : tensor<8xf32>
  %0 = aten.exp %w : tensor<8xf32>
  %1 = aten.mul %x, %0 : tensor<8xf32>
  return %1 : tensor<8xf32>
}

// -----

// CHECK-LABEL: @only_a_small_weight_is_widened
// CHECK:         arith.extf
// CHECK:         -> tensor<512x512xf32>
// CHECK:         plan.load {{.*}} : tensor<512xf32>
aten.global @table names ["table"] : tensor<512x512xbf16>
aten.global @bias names ["bias"] : tensor<512xbf16>
func.func @only_a_small_weight_is_widened(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %table = aten.load @table : tensor<512x512xbf16>
  %bias = aten.load @bias : tensor<512xbf16>
  %0 = aten._to_copy %table, dtype = f32 : (tensor<512x512xbf16>) -> tensor<512x512xf32>
  %1 = aten._to_copy %bias, dtype = f32 : (tensor<512xbf16>) -> tensor<512xf32>
  %2 = aten.mul %x, %0 : tensor<512x512xf32>
  %3 = aten.add %2, %1 : (tensor<512x512xf32>, tensor<512xf32>) -> tensor<512x512xf32>
  return %3 : tensor<512x512xf32>
}

// -----

aten.global @w names ["w"] : tensor<1024xf32>
aten.global mutable @state names ["state"] : tensor<8xf32>

// CHECK-LABEL: @mutable_globals_stay
// CHECK-NOT:     plan.load
func.func @mutable_globals_stay(%x: tensor<8xf32>) -> tensor<8xf32> {
  %state = aten.load @state : tensor<8xf32>
  %0 = aten.exp %state : tensor<8xf32>
  %1 = aten.mul %x, %0 : tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: @results_stay
// CHECK-NOT:     plan.load
func.func @results_stay() -> tensor<1024xf32> {
  %w = aten.load @w : tensor<1024xf32>
  %0 = aten.exp %w : tensor<1024xf32>
  return %0 : tensor<1024xf32>
}

// CHECK-LABEL: @large_expansions_stay
// CHECK-NOT:     plan.load
func.func @large_expansions_stay(%x: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
  %w = aten.load @w : tensor<1024xf32>
  %column = aten.unsqueeze %w, 1 : (tensor<1024xf32>) -> tensor<1024x1xf32>
  %0 = aten.mul %column, %w : (tensor<1024x1xf32>, tensor<1024xf32>) -> tensor<1024x1024xf32>
  %1 = aten.add %x, %0 : tensor<1024x1024xf32>
  return %1 : tensor<1024x1024xf32>
}

// CHECK-LABEL: @random_and_custom_operators_stay
// CHECK-NOT:     plan.load
// CHECK-NOT:   plan.init
func.func @random_and_custom_operators_stay() -> tensor<1024xf32> {
  %w = aten.load @w : tensor<1024xf32>
  %0 = aten.call "aten.bernoulli.default"(self = %w) {effectful} : (tensor<1024xf32>) -> tensor<1024xf32>
  %1 = aten.call "lib.op.default"(x = %w) : (tensor<1024xf32>) -> tensor<1024xf32>
  %2 = aten.add %0, %1 : tensor<1024xf32>
  return %2 : tensor<1024xf32>
}

// -----

// RUN: echo | aten-opt --hoist-constants | FileCheck %s --check-prefix=NOTHING
// NOTHING:      module {
// NOTHING-NEXT: }
// RUN: not aten-opt %s --split-input-file --convert-aten-to-linalg --hoist-constants --hoist-constants 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TWICE
// TWICE: error: expected a module that has no init function yet
