// RUN: aten-opt %s --split-input-file --verify-diagnostics

func.func @too_few_strides() {
  // expected-error @below {{expected 2 stride values, got 1}}
  %0 = plan.alloc sizes [4, 8] strides [1] : tensor<4x8xf32>
  return
}

// -----

func.func @launch_of_a_plain_function(%x: tensor<4xf32>) {
  // expected-error @below {{expected @launch_of_a_plain_function to be a kernel}}
  %0 = plan.launch @launch_of_a_plain_function outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func private @kernel(tensor<4xf32>) -> tensor<4xf32> attributes {plan.kernel}
func.func @missing_input(%x: tensor<4xf32>) {
  // expected-error @below {{expected 1 arguments and 1 outputs, got 0 and 1}}
  %0 = plan.launch @kernel outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func private @kernel(index) -> tensor<4xf32> attributes {plan.kernel}
func.func @tensor_for_a_scalar(%x: tensor<4xf32>) {
  // expected-error @below {{expected the kernel's types, but it has 'index' where the launch has 'tensor<4xf32>'}}
  %0 = plan.launch @kernel ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func private @kernel() -> tensor<4xf64> attributes {plan.kernel}
func.func @output_of_another_dtype(%x: tensor<4xf32>) {
  // expected-error @below {{it has 'tensor<4xf64>' where the launch has 'tensor<4xf32>'}}
  %0 = plan.launch @kernel outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return
}
