//===- Reduction.td - Operators that combine elements along dimensions ----===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

defvar accumulator = "*, ScalarType? dtype=None) -> Tensor";
defvar someDims = "(Tensor self, int[1]? dim, bool keepdim=False, " # accumulator;

def SumOp : ATen_Operator<"sum", "checkSum", [
  "(Tensor self, " # accumulator, ".dim_IntList" # someDims]>;
def MeanOp : ATen_Operator<"mean", "checkMean", [
  "(Tensor self, " # accumulator, ".dim" # someDims]>;
def ProdOp : ATen_Operator<"prod", "checkSum", [
  "(Tensor self, " # accumulator,
  ".dim_int(Tensor self, int dim, bool keepdim=False, " # accumulator]>;
def LogsumexpOp : ATen_Operator<"logsumexp", "checkLogsumexp",
  ["(Tensor self, int[1] dim, bool keepdim=False) -> Tensor"]>;
def VectorNormOp : ATen_Operator<"linalg_vector_norm", "checkMean", [
  "(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, "
  # accumulator]>;

foreach side = ["max", "min"] in {
  defvar title = !if(!eq(side, "max"), "Max", "Min");
  def title # Op : ATen_Operator<side, "checkMax", [
    "(Tensor self) -> Tensor",
    ".dim(Tensor self, int dim, bool keepdim=False) -> "
    # "(Tensor values, Tensor indices)"]>;
  def A # side # Op : ATen_Operator<"a" # side, "checkAmax",
    ["(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor"]>;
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
