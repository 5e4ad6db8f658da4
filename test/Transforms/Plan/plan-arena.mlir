// RUN: aten-opt %s --plan-arena | FileCheck %s

func.func private @step(tensor<?xf32>) -> tensor<?xf32> attributes {plan.kernel}

// CHECK-LABEL: @space_is_reused_after_the_last_read
// CHECK:         %[[ARENA:.+]] = plan.alloc sizes [896] strides [1] : tensor<896xi8>
// CHECK:         arith.constant 0 : index
// CHECK-NEXT:    plan.view %[[ARENA]]
// CHECK:         arith.constant 112 : index
// CHECK-NEXT:    plan.view %[[ARENA]]
// CHECK:         arith.constant 0 : index
// CHECK-NEXT:    plan.view %[[ARENA]]
// CHECK:         plan.alloc sizes [100]
func.func @space_is_reused_after_the_last_read(%x: tensor<100xf32>) -> tensor<100xf32> {
  %a = plan.alloc sizes [100] strides [1] : tensor<100xf32>
  %0 = plan.launch @step ins(%x : tensor<100xf32>) outs(%a : tensor<100xf32>) -> tensor<100xf32>
  %b = plan.alloc sizes [100] strides [1] : tensor<100xf32>
  %1 = plan.launch @step ins(%0 : tensor<100xf32>) outs(%b : tensor<100xf32>) -> tensor<100xf32>
  %c = plan.alloc sizes [100] strides [1] : tensor<100xf32>
  %2 = plan.launch @step ins(%1 : tensor<100xf32>) outs(%c : tensor<100xf32>) -> tensor<100xf32>
  %d = plan.alloc sizes [100] strides [1] : tensor<100xf32>
  %3 = plan.launch @step ins(%2 : tensor<100xf32>) outs(%d : tensor<100xf32>) -> tensor<100xf32>
  return %3 : tensor<100xf32>
}

// CHECK-LABEL: @what_eager_may_keep_stays_outside
// CHECK-NOT:     plan.view
func.func @what_eager_may_keep_stays_outside(%x: tensor<100xf32>) -> tensor<100xf32> {
  %a = plan.alloc sizes [100] strides [1] : tensor<100xf32>
  %0 = plan.launch @step ins(%x : tensor<100xf32>) outs(%a : tensor<100xf32>) -> tensor<100xf32>
  %1 = aten.call "lib.op.default"(x = %0) : (tensor<100xf32>) -> tensor<100xf32>
  return %1 : tensor<100xf32>
}

// CHECK-LABEL: @only_sizes_known_at_the_start_join
// CHECK:         %[[ARENA:.+]] = plan.alloc {{.*}} : tensor<?xi8>
// CHECK:         plan.view %[[ARENA]]
// CHECK:         %[[LATE:.+]] = aten.sym_size
// CHECK-NEXT:    plan.alloc sizes [%[[LATE]]]
// CHECK-NOT:     plan.view
func.func @only_sizes_known_at_the_start_join(%x: tensor<?xf32>) -> tensor<?xf32> {
  %n = aten.sym_size %x[0] : tensor<?xf32>
  %a = plan.alloc sizes [%n] strides [1] : tensor<?xf32>
  %0 = plan.launch @step ins(%x : tensor<?xf32>) outs(%a : tensor<?xf32>) -> tensor<?xf32>
  %b = plan.alloc sizes [%n] strides [1] : tensor<?xf32>
  %1 = plan.launch @step ins(%0 : tensor<?xf32>) outs(%b : tensor<?xf32>) -> tensor<?xf32>
  %found = aten.call "lib.op.default"(x = %1) : (tensor<?xf32>) -> tensor<?xf32>
  %m = aten.sym_size %found[0] : tensor<?xf32>
  %c = plan.alloc sizes [%m] strides [1] : tensor<?xf32>
  %2 = plan.launch @step ins(%found : tensor<?xf32>) outs(%c : tensor<?xf32>) -> tensor<?xf32>
  %d = plan.alloc sizes [%m] strides [1] : tensor<?xf32>
  %3 = plan.launch @step ins(%2 : tensor<?xf32>) outs(%d : tensor<?xf32>) -> tensor<?xf32>
  return %3 : tensor<?xf32>
}
