// RUN: aten-opt %s --check-aten-module --split-input-file --verify-diagnostics | FileCheck %s

// CHECK: func.func @one{{.*}} attributes {aten.variant_of = "main"}
func.func @main(%x: tensor<?xf32>, %n: index) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
func.func @one(%x: tensor<1xf32>, %n: !aten.opaque {aten.equals = 1}) -> index attributes {aten.variant_of = "main"} {
  %0 = aten.constant 1 : index
  return %0 : index
}

// -----

// expected-error @below {{expected aten.variant_of to name an entry point that is no variant, got "absent"}}
func.func @of_nothing() attributes {aten.variant_of = "absent"} {
  return
}

// -----

// expected-error @below {{to name an entry point that is no variant, got "of_itself"}}
func.func @of_itself() attributes {aten.variant_of = "of_itself"} {
  return
}

// -----

// expected-error @below {{expected a string for aten.variant_of}}
func.func @symbol() attributes {aten.variant_of = @main} {
  return
}

// -----

// expected-error @below {{expected a variant to be a public function}}
func.func private @hidden() attributes {aten.variant_of = "main"} {
  return
}

// -----

func.func @main(%x: tensor<?xf32>) {
  return
}
// expected-error @below {{expected as many inputs and results as "main" has}}
func.func @fewer_inputs() attributes {aten.variant_of = "main"} {
  return
}

// -----

func.func @main(%x: tensor<?xf32>) {
  return
}
// expected-error @below {{expected input 0 to have the name, dtype and baked-in value that it has in "main"}}
func.func @other_dtype(%x: tensor<1xf64>) attributes {aten.variant_of = "main"} {
  return
}

// -----

func.func @main(%x: tensor<?xf32> {aten.name = "x"}) {
  return
}
// expected-error @below {{expected input 0 to have the name}}
func.func @other_name(%x: tensor<1xf32> {aten.name = "y"}) attributes {aten.variant_of = "main"} {
  return
}

// -----

func.func @main(%k: !aten.opaque {aten.equals = 3}) {
  return
}
// expected-error @below {{expected input 0 to have the name}}
func.func @other_value(%k: !aten.opaque {aten.equals = 1}) attributes {aten.variant_of = "main"} {
  return
}

// -----

func.func @main(%n: index) -> index {
  return %n : index
}
// expected-error @below {{expected result 0 to have the name that it has in "main"}}
func.func @other_result(%n: index) -> (index {aten.name = "n"}) attributes {aten.variant_of = "main"} {
  return %n : index
}
