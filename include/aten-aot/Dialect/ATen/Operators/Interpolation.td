//===- Interpolation.td - Resizing of signals, images and volumes ---------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

class Resize<string name, int rank, string corners, string suffix = "">
    : ATen_Operator<name # rank # "d" # suffix, "checkResize", [
  "(Tensor self, SymInt[" # rank # "] output_size, " # corners
  # !cond(!eq(rank, 1): "float? scales=None",
          !eq(rank, 2): "float? scales_h=None, float? scales_w=None",
          true: "float? scales_d=None, float? scales_h=None, float? scales_w=None")
  # ") -> Tensor",
  ".vec(Tensor input, SymInt[]? output_size, " # corners
  # "float[]? scale_factors) -> Tensor"]>;

foreach rank = [1, 2, 3] in {
  def UpsampleNearest # rank # dOp : Resize<"upsample_nearest", rank, "">;
  def UpsampleNearestExact # rank # dOp
      : Resize<"_upsample_nearest_exact", rank, "">;
}

class Interpolation<string name, int rank, string suffix = "">
    : Resize<name, rank, "bool align_corners, ", suffix>;
def UpsampleLinear1dOp : Interpolation<"upsample_linear", 1>;
def UpsampleBilinear2dOp : Interpolation<"upsample_bilinear", 2>;
def UpsampleTrilinear3dOp : Interpolation<"upsample_trilinear", 3>;
def UpsampleBicubic2dOp : Interpolation<"upsample_bicubic", 2>;
def AntialiasedBilinear2dOp : Interpolation<"_upsample_bilinear", 2, "_aa">;
def AntialiasedBicubic2dOp : Interpolation<"_upsample_bicubic", 2, "_aa">;

foreach rank = [2, 3] in
  def GridSampler # rank # dOp
      : ATen_Operator<"grid_sampler_" # rank # "d", "checkGridSampler", [
    "(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
    # "bool align_corners) -> Tensor"]>;
