//===- Backward.td - The gradients of layers, and the losses --------------===//
//
// Those of activations are in Elementwise.td.
//
//===----------------------------------------------------------------------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

class Gradient<string name, string rule, string arguments>
    : ATen_Operator<name, rule,
                    ["(Tensor grad_output, " # arguments # ") -> Tensor"]>;

// The gradients of an input, a weight and a bias. One that is not wanted has
// the type `none`.
class LayerGradients<string name, string rule, string arguments>
    : ATen_Operator<name # "_backward", rule, [
  "(" # arguments # ", bool[3] output_mask) -> (Tensor, Tensor, Tensor)"]>;

class SoftmaxGradient<string name>
    : Gradient<name # "_backward_data", "checkSoftmaxBackward",
               "Tensor output, int dim, ScalarType input_dtype">;
def SoftmaxBackwardOp : SoftmaxGradient<"_softmax">;
def LogSoftmaxBackwardOp : SoftmaxGradient<"_log_softmax">;

def LayerNormBackwardOp
    : LayerGradients<"native_layer_norm", "checkLayerNormBackward",
  "Tensor grad_out, Tensor input, SymInt[] normalized_shape, Tensor mean, "
  # "Tensor rstd, Tensor? weight, Tensor? bias">;
def GroupNormBackwardOp
    : LayerGradients<"native_group_norm", "checkGroupNormBackward",
  "Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? weight, "
  # "SymInt N, SymInt C, SymInt HxW, int group">;
def BatchNormBackwardOp
    : LayerGradients<"native_batch_norm", "checkBatchNormBackward",
  "Tensor grad_out, Tensor input, Tensor? weight, Tensor? running_mean, "
  # "Tensor? running_var, Tensor? save_mean, Tensor? save_invstd, bool train, "
  # "float eps">;
def ConvolutionBackwardOp
    : LayerGradients<"convolution", "checkConvolutionBackward",
  "Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
  # "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, "
  # "SymInt[] output_padding, SymInt groups">;

foreach rank = [2, 3] in {
  defvar suffix = rank # "d_backward";
  defvar ints = "int[" # rank # "]";
  defvar window = "Tensor self, " # ints # " kernel_size, " # ints # " stride, "
                # ints # " padding, ";
  def MaxPool # rank # dBackwardOp
      : Gradient<"max_pool" # rank # "d_with_indices_backward",
                 "checkPoolBackward",
                 window # ints # " dilation, bool ceil_mode, Tensor indices">;
  def AvgPool # rank # dBackwardOp
      : Gradient<"avg_pool" # suffix, "checkPoolBackward", window
          # "bool ceil_mode, bool count_include_pad, int? divisor_override">;
  def AdaptiveMaxPool # rank # dBackwardOp
      : Gradient<"adaptive_max_pool" # suffix,
                 "checkAdaptivePoolBackward<" # rank # ">",
                 "Tensor self, Tensor indices">;
  def AdaptiveAvgPool # rank # dBackwardOp
      : Gradient<"_adaptive_avg_pool" # suffix,
                 "checkAdaptivePoolBackward<" # rank # ">", "Tensor self">;
}

class EdgePadGradient<string name, int rank>
    : Gradient<name # "_pad" # rank # "d_backward", "checkEdgePadBackward",
               "Tensor self, SymInt[" # !mul(rank, 2) # "] padding">;

class ResizeGradient<string name, int rank, string corners = "">
    : Gradient<name # rank # "d_backward", "checkResizeBackward",
  "SymInt[" # rank # "] output_size, SymInt[" # !add(rank, 2) # "] input_size, "
  # corners
  # !cond(!eq(rank, 1): "float? scales=None",
          !eq(rank, 2): "float? scales_h=None, float? scales_w=None",
          true: "float? scales_d=None, float? scales_h=None, float? scales_w=None")>;

foreach rank = [1, 2, 3] in {
  def ReflectionPad # rank # dBackwardOp : EdgePadGradient<"reflection", rank>;
  def ReplicationPad # rank # dBackwardOp
      : EdgePadGradient<"replication", rank>;
  def UpsampleNearest # rank # dBackwardOp
      : ResizeGradient<"upsample_nearest", rank>;
  def UpsampleNearestExact # rank # dBackwardOp
      : ResizeGradient<"_upsample_nearest_exact", rank>;
}

class InterpolationGradient<string name, int rank>
    : ResizeGradient<"upsample_" # name, rank, "bool align_corners, ">;
def UpsampleLinear1dBackwardOp : InterpolationGradient<"linear", 1>;
def UpsampleBilinear2dBackwardOp : InterpolationGradient<"bilinear", 2>;
def UpsampleTrilinear3dBackwardOp : InterpolationGradient<"trilinear", 3>;
def UpsampleBicubic2dBackwardOp : InterpolationGradient<"bicubic", 2>;

foreach form = ["", "2d"] in {
  defvar arguments = "Tensor self, Tensor target, Tensor? weight, "
                   # "int reduction, SymInt ignore_index";
  def NllLoss # form # Op
      : ATen_Operator<"nll_loss" # form # "_forward", "checkNllLoss", [
    "(" # arguments # ") -> (Tensor output, Tensor total_weight)"]>;
  def NllLoss # form # BackwardOp
      : Gradient<"nll_loss" # form # "_backward", "checkNllLossBackward",
                 arguments # ", Tensor total_weight">;
}
