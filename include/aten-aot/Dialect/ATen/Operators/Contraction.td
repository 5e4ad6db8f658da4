//===- Contraction.td - Matmul, convolution and attention -----------------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

class Contraction<string name, string rule, string arguments>
    : ATen_Operator<name, rule, ["(" # arguments # ") -> Tensor"]>;

def LinearOp : Contraction<"linear", "checkLinear",
  "Tensor input, Tensor weight, Tensor? bias=None">;
def MmOp : Contraction<"mm", "checkMatmul<2>", "Tensor self, Tensor mat2">;
def BmmOp : Contraction<"bmm", "checkMatmul<3>", "Tensor self, Tensor mat2">;
def IntMmOp : Contraction<"_int_mm", "checkIntegerMatmul", "Tensor self, Tensor mat2">;
def AddmmOp : Contraction<"addmm", "checkMatmul<2>",
  "Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1">;
def BaddbmmOp : Contraction<"baddbmm", "checkMatmul<3>",
  "Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1">;
def ConvolutionOp : Contraction<"convolution", "checkConvolution",
  "Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
  # "SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups">;
def AttentionOp : Contraction<"scaled_dot_product_attention", "checkAttention",
  "Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
  # "float dropout_p=0., bool is_causal=False, *, float? scale=None, "
  # "bool enable_gqa=False">;

// What a program names that was traced for training, or decomposed, on a CPU.
def FlashAttentionOp
    : ATen_Operator<"_scaled_dot_product_flash_attention_for_cpu", "checkFlashAttention", [
  "(Tensor query, Tensor key, Tensor value, float dropout_p=0., bool is_causal=False, *, "
  # "Tensor? attn_mask=None, float? scale=None) -> (Tensor output, Tensor logsumexp)"]>;
def FlashAttentionBackwardOp
    : ATen_Operator<"_scaled_dot_product_flash_attention_for_cpu_backward",
                    "checkFlashAttentionBackward", [
  "(Tensor grad_out, Tensor query, Tensor key, Tensor value, Tensor out, Tensor logsumexp, "
  # "float dropout_p, bool is_causal, *, Tensor? attn_mask=None, float? scale=None) "
  # "-> (Tensor grad_query, Tensor grad_key, Tensor grad_value)"]>;
