//===- View.td - Operators that only change how elements are indexed ------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

class View<string name, string rule, string arguments = "", string overload = "">
    : ATen_Operator<name, rule,
        [overload # "(Tensor(a) self" # arguments # ") -> Tensor(a)"]>;

def AliasOp : View<"alias", "checkAlias">;
def DetachOp : View<"detach", "checkAlias">;

def ViewOp : View<"view", "checkReshape", ", SymInt[] size">;
def ReshapeOp : View<"reshape", "checkReshape", ", SymInt[] shape">;
def UnsafeViewOp : ATen_Operator<"_unsafe_view", "checkReshape",
  ["(Tensor self, SymInt[] size) -> Tensor"]>;
def UnsqueezeOp : View<"unsqueeze", "checkUnsqueeze", ", int dim">;
def SqueezeOp : ATen_Operator<"squeeze", "checkSqueeze", [
  "(Tensor(a) self) -> Tensor(a)",
  ".dim(Tensor(a) self, int dim) -> Tensor(a)",
  ".dims(Tensor(a) self, int[] dim) -> Tensor(a)"]>;
def ExpandOp
    : View<"expand", "checkExpand", ", SymInt[] size, *, bool implicit=False">;

def PermuteOp : View<"permute", "checkPermute", ", int[] dims">;
def TransposeOp
    : View<"transpose", "checkTranspose", ", int dim0, int dim1", ".int">;
def TOp : View<"t", "checkT">;

def SliceOp : View<"slice", "checkSlice",
  ", int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1", ".Tensor">;
def SelectOp : View<"select", "checkSelect", ", int dim, SymInt index", ".int">;
def DiagonalOp : View<"diagonal", "checkDiagonal",
  ", int offset=0, int dim1=0, int dim2=1">;
def UnfoldOp
    : View<"unfold", "checkUnfold", ", int dimension, int size, int step">;
def AsStridedOp : View<"as_strided", "checkStrided",
  ", SymInt[] size, SymInt[] stride, SymInt? storage_offset=None">;

class Pieces<string name, string rule, string arguments, string overload = "">
    : ATen_Operator<name, rule, [overload # "(Tensor(a -> *) self" # arguments
                                 # ", int dim=0) -> Tensor(a)[]"]>;

def SplitOp : Pieces<"split", "checkSplit", ", SymInt split_size", ".Tensor">;
def SplitWithSizesOp : Pieces<"split_with_sizes", "checkSplitWithSizes",
  ", SymInt[] split_sizes">;
def UnbindOp : Pieces<"unbind", "checkUnbind", "", ".int">;
def UnsafeSplitOp : ATen_Operator<"unsafe_split", "checkSplit",
  [".Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]"]>;
def UnsafeSplitWithSizesOp
    : ATen_Operator<"unsafe_split_with_sizes", "checkSplitWithSizes",
        ["(Tensor self, SymInt[] split_sizes, int dim=0) -> Tensor[]"]>;
