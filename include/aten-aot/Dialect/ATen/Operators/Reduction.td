//===- Reduction.td - Operators that combine elements along dimensions ----===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

// Reductions that can be given the dtype to accumulate in.
class Accumulation<string name, string rule, list<string> heads>
    : ATen_Operator<name, rule, !foreach(head, heads,
        head # ", *, ScalarType? dtype=None) -> Tensor")>;

def SumOp : Accumulation<"sum", "checkSum", [
  "(Tensor self", ".dim_IntList(Tensor self, int[1]? dim, bool keepdim=False"]>;
def MeanOp : Accumulation<"mean", "checkMean", [
  "(Tensor self", ".dim(Tensor self, int[1]? dim, bool keepdim=False"]>;
def ProdOp : Accumulation<"prod", "checkSum", [
  "(Tensor self", ".dim_int(Tensor self, int dim, bool keepdim=False"]>;
def VectorNormOp : Accumulation<"linalg_vector_norm", "checkMean",
  ["(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False"]>;

def CumsumOp : Accumulation<"cumsum", "checkScan", ["(Tensor self, int dim"]>;
def CumprodOp : Accumulation<"cumprod", "checkScan", ["(Tensor self, int dim"]>;
def LogcumsumexpOp : ATen_Operator<"logcumsumexp", "checkRunningLogSum",
  ["(Tensor self, int dim) -> Tensor"]>;

def LogsumexpOp : ATen_Operator<"logsumexp", "checkLogsumexp",
  ["(Tensor self, int[1] dim, bool keepdim=False) -> Tensor"]>;

foreach side = ["max", "min"] in {
  defvar title = !if(!eq(side, "max"), "Max", "Min");
  def title # Op : ATen_Operator<side, "checkMax", [
    "(Tensor self) -> Tensor",
    ".dim(Tensor self, int dim, bool keepdim=False) -> "
    # "(Tensor values, Tensor indices)"]>;
  def A # side # Op : ATen_Operator<"a" # side, "checkAmax",
    ["(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor"]>;
  def Cum # side # Op : ATen_Operator<"cum" # side, "checkRunningExtreme",
    ["(Tensor self, int dim) -> (Tensor values, Tensor indices)"]>;
  def Arg # side # Op : ATen_Operator<"arg" # side, "checkArgmax",
    ["(Tensor self, int? dim=None, bool keepdim=False) -> Tensor"]>;
}

class Quantifier<string name> : ATen_Operator<name, "checkAny", [
  "(Tensor self) -> Tensor",
  ".dim(Tensor self, int dim, bool keepdim=False) -> Tensor",
  ".dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor"]>;
def AnyOp : Quantifier<"any">;
def AllOp : Quantifier<"all">;

class Spread<string name, string results> : ATen_Operator<name, "checkVariance", [
  ".correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
  # "bool keepdim=False) -> " # results]>;
def VarOp : Spread<"var", "Tensor">;
def StdOp : Spread<"std", "Tensor">;
def VarMeanOp : Spread<"var_mean", "(Tensor, Tensor)">;
def StdMeanOp : Spread<"std_mean", "(Tensor, Tensor)">;
