//===- Normalization.td - Softmax and the norm layers ---------------------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

class Softmax<string name, string overload, string option>
    : ATen_Operator<name, "checkSoftmax",
        [overload # "(Tensor self, int dim, " # option # ") -> Tensor"]>;
def SoftmaxOp : Softmax<"softmax", ".int", "ScalarType? dtype=None">;
def LogSoftmaxOp : Softmax<"log_softmax", ".int", "ScalarType? dtype=None">;
def SafeSoftmaxOp : Softmax<"_safe_softmax", "", "ScalarType? dtype=None">;
def NativeSoftmaxOp : Softmax<"_softmax", "", "bool half_to_float">;
def NativeLogSoftmaxOp : Softmax<"_log_softmax", "", "bool half_to_float">;

def LayerNormOp : ATen_Operator<"layer_norm", "checkLayerNorm", [
  "(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
  # "Tensor? bias=None, float eps=1.0000000000000001e-05, "
  # "bool cudnn_enable=True) -> Tensor"]>;
def NativeLayerNormOp : ATen_Operator<"native_layer_norm", "checkLayerNorm", [
  "(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, "
  # "float eps) -> (Tensor, Tensor, Tensor)"]>;
def RmsNormOp : ATen_Operator<"rms_norm", "checkLayerNorm", [
  "(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
  # "float? eps=None) -> Tensor"]>;

def GroupNormOp : ATen_Operator<"group_norm", "checkGroupNorm", [
  "(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
  # "float eps=1.0000000000000001e-05, bool cudnn_enabled=True) -> Tensor"]>;
def NativeGroupNormOp : ATen_Operator<"native_group_norm", "checkGroupNorm", [
  "(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, "
  # "SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)"]>;

// The forms of batch norm that write no argument.
class BatchNorm<string name, string overload, string arguments,
                string updates = "">
    : ATen_Operator<"_native_batch_norm_legit" # name, "checkBatchNorm", [
  overload # "(Tensor input, Tensor? weight, Tensor? bias, " # arguments
  # ", float momentum, float eps) -> (Tensor, Tensor, Tensor" # updates # ")"]>;
def BatchNormInferenceOp : BatchNorm<"_no_training", "",
  "Tensor running_mean, Tensor running_var">;
def BatchNormNoStatsOp
    : BatchNorm<"", ".no_stats", "bool training">;
def BatchNormFunctionalOp : BatchNorm<"_functional", "",
  "Tensor running_mean, Tensor running_var, bool training",
  ", Tensor running_mean_out, Tensor running_var_out">;
