// RUN: aten-opt %s --split-input-file --verify-diagnostics

func.func private @both_kinds() attributes {plan.kernel, plan.errors = ["a", "b"], plan.index_errors = ["b"]}

// -----

// expected-error @below {{expected messages that are in plan.errors for plan.index_errors, got ["c"]}}
func.func private @another_message() attributes {plan.kernel, plan.errors = ["a"], plan.index_errors = ["c"]}

// -----

// expected-error @below {{expected messages that are in plan.errors}}
func.func private @no_errors() attributes {plan.kernel, plan.index_errors = ["a"]}

// -----

// expected-error @below {{expected plan.index_errors only on a kernel}}
func.func private @no_kernel() attributes {plan.index_errors = []}

// -----

// expected-error @below {{expected plan.index_error only on a cf.assert}}
func.func private @no_assert() attributes {plan.kernel, plan.index_error}
