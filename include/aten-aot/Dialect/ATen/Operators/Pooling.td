//===- Pooling.td - Maxima and averages over windows ----------------------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

// PyTorch writes the defaults of the 1-d forms as lists.
class Window<int rank> {
  string ints = "int[" # rank # "]";
  string head = "(Tensor self, " # ints # " kernel_size, " # ints # " stride=[], "
              # ints # " padding=" # !if(!eq(rank, 1), "[0]", "0");
  string max = head # ", " # ints # " dilation=" # !if(!eq(rank, 1), "[1]", "1")
             # ", bool ceil_mode=False)";
  string average = head # ", bool ceil_mode=False, bool count_include_pad=True"
                 # !if(!eq(rank, 1), ")", ", int? divisor_override=None)");
}

foreach rank = [1, 2, 3] in {
  def MaxPool # rank # dOp : ATen_Operator<"max_pool" # rank # "d", "checkPool",
    [Window<rank>.max # " -> Tensor"]>;
  def MaxPool # rank # dWithIndicesOp
      : ATen_Operator<"max_pool" # rank # "d_with_indices", "checkPool",
          [Window<rank>.max # " -> (Tensor, Tensor)"]>;
  def AvgPool # rank # dOp : ATen_Operator<"avg_pool" # rank # "d", "checkPool",
    [Window<rank>.average # " -> Tensor"]>;
}

class AdaptivePool<string name, string size>
    : ATen_Operator<name, "checkAdaptivePool",
        ["(Tensor self, " # size # " output_size) -> Tensor"]>;
foreach rank = [2, 3] in
  def AdaptiveMaxPool # rank # dOp
      : ATen_Operator<"adaptive_max_pool" # rank # "d", "checkAdaptivePool",
          ["(Tensor self, int[" # rank # "] output_size) -> (Tensor, Tensor)"]>;
def AdaptiveAvgPool1dOp : AdaptivePool<"adaptive_avg_pool1d", "int[1]">;
def AdaptiveAvgPool2dOp : AdaptivePool<"adaptive_avg_pool2d", "SymInt[2]">;
def AdaptiveAvgPool3dOp : AdaptivePool<"adaptive_avg_pool3d", "SymInt[3]">;
def NativeAdaptiveAvgPool2dOp : AdaptivePool<"_adaptive_avg_pool2d", "SymInt[2]">;
def NativeAdaptiveAvgPool3dOp : AdaptivePool<"_adaptive_avg_pool3d", "SymInt[3]">;
