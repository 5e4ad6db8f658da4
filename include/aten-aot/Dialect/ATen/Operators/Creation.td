//===- Creation.td - New tensors, copies and casts ------------------------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

defvar tensorOptions = "ScalarType? dtype=None, Layout? layout=None, "
                     # "Device? device=None, bool? pin_memory=None";
defvar memoryFormat = "MemoryFormat? memory_format=None";

// The shape comes from `size`, or else from `self`. The dtype comes from
// `dtype`, or else from `self` or the value.
class Creation<string name, list<string> overloads>
    : ATen_Operator<name, "checkCreation",
                    !foreach(o, overloads, o # " -> Tensor")>;

class Factory<string name, string arguments>
    : Creation<name, [!strconcat("(", arguments, ", *, ", tensorOptions, ")")]>;

class Like<string name, string arguments = ""> : Creation<name, [
  !strconcat("(Tensor self", arguments, ", *, ", tensorOptions, ", ",
             memoryFormat, ")")]>;

def FullOp : Factory<"full", "SymInt[] size, Scalar fill_value">;
def ZerosOp : Factory<"zeros", "SymInt[] size">;
def OnesOp : Factory<"ones", "SymInt[] size">;
def EmptyOp : Creation<"empty", [
  !strconcat(".memory_format(SymInt[] size, *, ", tensorOptions, ", ",
             memoryFormat, ")")]>;
def EmptyPermutedOp
    : Factory<"empty_permuted", "SymInt[] size, int[] physical_layout">;
def ScalarTensorOp : Factory<"scalar_tensor", "Scalar s">;

def NewFullOp
    : Factory<"new_full", "Tensor self, SymInt[] size, Scalar fill_value">;
def NewZerosOp : Factory<"new_zeros", "Tensor self, SymInt[] size">;
def NewOnesOp : Factory<"new_ones", "Tensor self, SymInt[] size">;
def NewEmptyOp : Factory<"new_empty", "Tensor self, SymInt[] size">;

def FullLikeOp : Like<"full_like", ", Scalar fill_value">;
def ZerosLikeOp : Like<"zeros_like">;
def OnesLikeOp : Like<"ones_like">;
def EmptyLikeOp : Like<"empty_like">;

def FillOp : Creation<"fill", [".Scalar(Tensor self, Scalar value)",
                               ".Tensor(Tensor self, Tensor value)"]>;
def ZeroOp : Creation<"zero", ["(Tensor self)"]>;

def ArangeOp : ATen_Operator<"arange", "checkArange", !foreach(head, [
    "(Scalar end", ".start(Scalar start, Scalar end",
    ".start_step(Scalar start, Scalar end, Scalar step=1"],
  !strconcat(head, ", *, ", tensorOptions, ") -> Tensor")),
  ["start", "end", "step"]>;

def CloneOp
    : Creation<"clone", [!strconcat("(Tensor self, *, ", memoryFormat, ")")]>;
def LiftFreshCopyOp : Creation<"lift_fresh_copy", ["(Tensor self)"]>;
def CopyOp
    : Creation<"copy", ["(Tensor self, Tensor src, bool non_blocking=False)"]>;
def ToCopyOp : Creation<"_to_copy", [
  !strconcat("(Tensor self, *, ", tensorOptions, ", bool non_blocking=False, ",
             memoryFormat, ")")]>;
def ToOp : ATen_Operator<"to", "checkCreation", [
  !strconcat(".dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, ",
             "bool copy=False, ", memoryFormat, ") -> Tensor(a)")]>;

// A copy of `dep_token`, whose use fails the call unless `self` is true.
def FunctionalAssertOp : ATen_Operator<"_functional_assert_async", "checkAssert",
  [".msg(Tensor self, str assert_msg, Tensor dep_token) -> Tensor"]>;
