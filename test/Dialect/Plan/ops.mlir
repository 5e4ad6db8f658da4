// RUN: aten-opt %s | aten-opt | FileCheck %s

// CHECK: plan.slot @derived : tensor<4x8xf32>
plan.slot @derived : tensor<4x8xf32>
func.func private @kernel(tensor<32xf32>, index) -> tensor<?xf32> attributes {plan.kernel}

// CHECK-LABEL: @round_trip
func.func @round_trip(%x: tensor<?x8xf32>, %n: index) {
  // CHECK-NEXT: plan.load @derived dim_order [1, 0] : tensor<4x8xf32>
  %slot = plan.load @derived dim_order [1, 0] : tensor<4x8xf32>
  // CHECK-NEXT: plan.conform %arg0 sizes [%arg1, 8] strides [1, %arg1] : tensor<?x8xf32>
  %0 = plan.conform %x sizes [%n, 8] strides [1, %n] : tensor<?x8xf32>
  // CHECK-NEXT: plan.alloc sizes [%arg1, 8] strides [8, 1] : tensor<?x8xf32>
  %1 = plan.alloc sizes [%n, 8] strides [8, 1] : tensor<?x8xf32>
  // CHECK-NEXT: plan.copy %{{.+}} into %{{.+}} : tensor<?x8xf32> -> tensor<?x8xf32>
  %2 = plan.copy %0 into %1 : tensor<?x8xf32> -> tensor<?x8xf32>
  // CHECK-NEXT: plan.view %{{.+}} offset %arg1 sizes [4, 8] strides [8, 1] : tensor<?x8xf32> -> tensor<4x8xf32>
  %3 = plan.view %2 offset %n sizes [4, 8] strides [8, 1] : tensor<?x8xf32> -> tensor<4x8xf32>
  // CHECK-NEXT: plan.launch @kernel ins({{.+}}) scalars(%arg1 : index) outs({{.+}}) tasks %arg1 grain %arg1 -> tensor<4x8xf32>
  %4 = plan.launch @kernel ins(%slot : tensor<4x8xf32>) scalars(%n : index) outs(%3 : tensor<4x8xf32>)
      tasks %n grain %n -> tensor<4x8xf32>
  // CHECK-NEXT: plan.store %{{.+}} into @derived : tensor<4x8xf32>
  plan.store %4 into @derived : tensor<4x8xf32>
  return
}
