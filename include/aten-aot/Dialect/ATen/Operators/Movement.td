//===- Movement.td - Operators that copy elements to new places -----------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

class Movement<string name, string rule, string arguments>
    : ATen_Operator<name, rule, ["(" # arguments # ") -> Tensor"]>;

def CatOp : Movement<"cat", "checkCat", "Tensor[] tensors, int dim=0">;
def StackOp : Movement<"stack", "checkStack", "Tensor[] tensors, int dim=0">;
def FlipOp : Movement<"flip", "checkFlip", "Tensor self, int[] dims">;
def RollOp : Movement<"roll", "checkRoll",
  "Tensor self, SymInt[1] shifts, int[1] dims=[]">;
def RepeatOp
    : Movement<"repeat", "checkRepeat", "Tensor self, SymInt[] repeats">;

class Triangle<string name>
    : Movement<name, "checkTriangle", "Tensor self, SymInt diagonal=0">;
def TrilOp : Triangle<"tril">;
def TriuOp : Triangle<"triu">;

def ConstantPadOp : Movement<"constant_pad_nd", "checkConstantPad",
  "Tensor self, SymInt[] pad, Scalar value=0">;

foreach rank = [1, 2, 3] in {
  defvar arguments = "Tensor self, SymInt[" # !mul(rank, 2) # "] padding";
  def ReflectionPad # rank # dOp
      : Movement<"reflection_pad" # rank # "d", "checkEdgePad", arguments>;
  def ReplicationPad # rank # dOp
      : Movement<"replication_pad" # rank # "d", "checkEdgePad", arguments>;
}

// `self`, with `src` in the place of one of its views.
class Scatter<string view, string rule, string arguments>
    : Movement<view # "_scatter", rule, "Tensor self, Tensor src, " # arguments>;
def SliceScatterOp : Scatter<"slice", "checkSlice",
  "int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1">;
def SelectScatterOp : Scatter<"select", "checkSelect", "int dim, SymInt index">;
def DiagonalScatterOp : Scatter<"diagonal", "checkDiagonal",
  "int offset=0, int dim1=0, int dim2=1">;
def AsStridedScatterOp : Scatter<"as_strided", "checkStrided",
  "SymInt[] size, SymInt[] stride, SymInt? storage_offset=None">;
