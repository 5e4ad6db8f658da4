//===- Elementwise.td - Operators that work element by element ------------===//

include "aten-aot/Dialect/ATen/Operators/Base.td"

// Operands broadcast and promote. `rule` says which dtypes the operator takes,
// and which it gives. All overloads return one tensor.
class Elementwise<string name, string rule, list<string> overloads,
                  list<string> promoted>
    : ATen_Operator<name, "checkElementwise<Typing::" # rule # ">",
                    !foreach(o, overloads, o # " -> Tensor"), promoted>;

class Unary<string name, string rule, string options = "">
    : Elementwise<name, rule, ["(Tensor self" # options # ")"], ["self"]>;

class Binary<string name, string rule,
             list<string> overloads = ["(Tensor self, Tensor other)"]>
    : Elementwise<name, rule, overloads, ["self", "other"]>;

defvar withScalar = [".Tensor(Tensor self, Tensor other)",
                     ".Scalar(Tensor self, Scalar other)"];
defvar withEitherScalar =
    withScalar # [".Scalar_Tensor(Scalar self, Tensor other)"];
defvar withAlpha = [".Tensor(Tensor self, Tensor other, *, Scalar alpha=1)",
                    ".Scalar(Tensor self, Scalar other, Scalar alpha=1)"];
defvar shifts = [".Tensor(Tensor self, Tensor other)",
                 ".Tensor_Scalar(Tensor self, Scalar other)",
                 ".Scalar_Tensor(Scalar self, Tensor other)"];

// Arithmetic

def AddOp : Binary<"add", "Any", withAlpha>;
def SubOp : Binary<"sub", "Number", withAlpha>;
def RsubOp : Binary<"rsub", "Number", withAlpha>;
def MulOp : Binary<"mul", "Any", withScalar>;
def DivOp : Binary<"div", "Quotient", withScalar # [
  ".Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode)",
  ".Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode)"]>;
def FloorDivideOp : Binary<"floor_divide", "Number", [
  "(Tensor self, Tensor other)", ".Scalar(Tensor self, Scalar other)"]>;
def RemainderOp : Binary<"remainder", "Number", withEitherScalar>;
def FmodOp : Binary<"fmod", "Number", withScalar>;
def GcdOp : Binary<"gcd", "Integer">;
def LcmOp : Binary<"lcm", "Integer">;
def PowOp : Elementwise<"pow", "Any", [
  ".Tensor_Tensor(Tensor self, Tensor exponent)",
  ".Tensor_Scalar(Tensor self, Scalar exponent)",
  ".Scalar(Scalar self, Tensor exponent)"], ["self", "exponent"]>;
def LerpOp : Elementwise<"lerp", "Float", [
  ".Scalar(Tensor self, Tensor end, Scalar weight)",
  ".Tensor(Tensor self, Tensor end, Tensor weight)"], ["self", "end", "weight"]>;

class Accumulate<string name, string rule> : Elementwise<name, rule,
    ["(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1)"],
    ["self", "tensor1", "tensor2"]>;
def AddcmulOp : Accumulate<"addcmul", "Number">;
def AddcdivOp : Accumulate<"addcdiv", "Float">;

def AbsOp : Unary<"abs", "Number">;
def NegOp : Unary<"neg", "Number">;
def SignOp : Unary<"sign", "Any">;
def SgnOp : Unary<"sgn", "Any">;
def CeilOp : Unary<"ceil", "Number">;
def FloorOp : Unary<"floor", "Number">;
def TruncOp : Unary<"trunc", "Number">;
def RoundOp : Unary<"round", "Number">;
def FracOp : Unary<"frac", "Float">;
def CopysignOp : Binary<"copysign", "ToFloat", withScalar>;
def NextafterOp : Binary<"nextafter", "Float">;

// Bits

def BitwiseNotOp : Unary<"bitwise_not", "Integral">;
def BitwiseAndOp : Binary<"bitwise_and", "Integral", withEitherScalar>;
def BitwiseOrOp : Binary<"bitwise_or", "Integral", withEitherScalar>;
def BitwiseXorOp : Binary<"bitwise_xor", "Integral", withEitherScalar>;
def BitwiseLeftShiftOp : Binary<"bitwise_left_shift", "Integer", shifts>;
def BitwiseRightShiftOp : Binary<"bitwise_right_shift", "Integer", shifts>;
def LshiftOp : Binary<"__lshift__", "Integer", withScalar>;
def RshiftOp : Binary<"__rshift__", "Integer", withScalar>;

// Predicates

def EqOp : Binary<"eq", "ToBool", withScalar>;
def NeOp : Binary<"ne", "ToBool", withScalar>;
def LtOp : Binary<"lt", "ToBool", withScalar>;
def LeOp : Binary<"le", "ToBool", withScalar>;
def GtOp : Binary<"gt", "ToBool", withScalar>;
def GeOp : Binary<"ge", "ToBool", withScalar>;
def LogicalNotOp : Unary<"logical_not", "ToBool">;
def LogicalAndOp : Binary<"logical_and", "ToBool">;
def LogicalOrOp : Binary<"logical_or", "ToBool">;
def LogicalXorOp : Binary<"logical_xor", "ToBool">;
def IsnanOp : Unary<"isnan", "ToBool">;
def IsinfOp : Unary<"isinf", "ToBool">;
def IsposinfOp : Unary<"isposinf", "ToBool">;
def IsneginfOp : Unary<"isneginf", "ToBool">;
def IsfiniteOp : Unary<"isfinite", "ToBool">;
def SignbitOp : Unary<"signbit", "ToBool">;

// Choices

def MaximumOp : Binary<"maximum", "Any">;
def MinimumOp : Binary<"minimum", "Any">;
def FmaxOp : Binary<"fmax", "Any">;
def FminOp : Binary<"fmin", "Any">;
def WhereOp : Binary<"where", "Any", [
  ".self(Tensor condition, Tensor self, Tensor other)",
  ".ScalarOther(Tensor condition, Tensor self, Scalar other)",
  ".ScalarSelf(Tensor condition, Scalar self, Tensor other)",
  ".Scalar(Tensor condition, Scalar self, Scalar other)"]>;
def MaskedFillOp : Elementwise<"masked_fill", "Any", [
  ".Scalar(Tensor self, Tensor mask, Scalar value)",
  ".Tensor(Tensor self, Tensor mask, Tensor value)"], ["self"]>;
def ClampOp : Elementwise<"clamp", "Any", [
  "(Tensor self, Scalar? min=None, Scalar? max=None)",
  ".Tensor(Tensor self, Tensor? min=None, Tensor? max=None)"],
  ["self", "min", "max"]>;

class Bound<string side> : Elementwise<"clamp_" # side, "Any", [
  "(Tensor self, Scalar " # side # ")",
  ".Tensor(Tensor self, Tensor " # side # ")"], ["self", side]>;
def ClampMinOp : Bound<"min">;
def ClampMaxOp : Bound<"max">;

def NanToNumOp : Unary<"nan_to_num", "Any",
  ", float? nan=None, float? posinf=None, float? neginf=None">;

// Mathematical functions

class Function<string name> : Unary<name, "ToFloat">;
def AcosOp : Function<"acos">;
def AcoshOp : Function<"acosh">;
def AsinOp : Function<"asin">;
def AsinhOp : Function<"asinh">;
def AtanOp : Function<"atan">;
def AtanhOp : Function<"atanh">;
def CosOp : Function<"cos">;
def CoshOp : Function<"cosh">;
def ErfOp : Function<"erf">;
def ErfcOp : Function<"erfc">;
def ExpOp : Function<"exp">;
def Exp2Op : Function<"exp2">;
def Expm1Op : Function<"expm1">;
def LogOp : Function<"log">;
def LgammaOp : Function<"lgamma">;
def Log10Op : Function<"log10">;
def Log1pOp : Function<"log1p">;
def Log2Op : Function<"log2">;
def ReciprocalOp : Function<"reciprocal">;
def RsqrtOp : Function<"rsqrt">;
def SigmoidOp : Function<"sigmoid">;
def SinOp : Function<"sin">;
def SinhOp : Function<"sinh">;
def SqrtOp : Function<"sqrt">;
def TanOp : Function<"tan">;
def TanhOp : Function<"tanh">;
def LogitOp : Unary<"logit", "ToFloat", ", float? eps=None">;
def Atan2Op : Binary<"atan2", "ToFloat">;
def HypotOp : Binary<"hypot", "Float">;

// Activations

def ReluOp : Unary<"relu", "Number">;
def LeakyReluOp : Unary<"leaky_relu", "Float", ", Scalar negative_slope=0.01">;
def HardtanhOp
    : Unary<"hardtanh", "Number", ", Scalar min_val=-1, Scalar max_val=1">;
def ThresholdOp
    : Unary<"threshold", "Number", ", Scalar threshold, Scalar value">;
def HardsigmoidOp : Unary<"hardsigmoid", "Float">;
def HardswishOp : Unary<"hardswish", "Float">;
def EluOp : Unary<"elu", "Float",
  ", Scalar alpha=1, Scalar scale=1, Scalar input_scale=1">;
def CeluOp : Unary<"celu", "Float", ", Scalar alpha=1.">;
def GeluOp : Unary<"gelu", "Float", ", *, str approximate=\"none\"">;
def SiluOp : Unary<"silu", "Float">;
def MishOp : Unary<"mish", "Float">;
def SoftplusOp
    : Unary<"softplus", "Float", ", Scalar beta=1, Scalar threshold=20">;

class Backward<string name, string rule, string saved, string options = "">
    : Elementwise<name # "_backward", rule,
                  ["(Tensor grad_output, Tensor " # saved # options # ")"],
                  ["grad_output", saved]>;
def GeluBackwardOp
    : Backward<"gelu", "Float", "self", ", *, str approximate=\"none\"">;
def SigmoidBackwardOp : Backward<"sigmoid", "Float", "output">;
def TanhBackwardOp : Backward<"tanh", "Float", "output">;
def ThresholdBackwardOp
    : Backward<"threshold", "Number", "self", ", Scalar threshold">;
def SiluBackwardOp : Backward<"silu", "Float", "self">;
def MishBackwardOp : Backward<"mish", "Float", "self">;
def HardsigmoidBackwardOp : Backward<"hardsigmoid", "Float", "self">;
def HardswishBackwardOp : Backward<"hardswish", "Float", "self">;
def HardtanhBackwardOp
    : Backward<"hardtanh", "Float", "self", ", Scalar min_val, Scalar max_val">;
def LeakyReluBackwardOp : Backward<"leaky_relu", "Float", "self",
  ", Scalar negative_slope, bool self_is_result">;
def SoftplusBackwardOp
    : Backward<"softplus", "Float", "self", ", Scalar beta, Scalar threshold">;
def SoftshrinkBackwardOp
    : Backward<"softshrink", "Float", "self", ", Scalar lambd">;
def HardshrinkBackwardOp : Elementwise<"hardshrink_backward", "Float",
  ["(Tensor grad_out, Tensor self, Scalar lambd)"], ["grad_out", "self"]>;
def EluBackwardOp : Elementwise<"elu_backward", "Float", [
  "(Tensor grad_output, Scalar alpha, Scalar scale, Scalar input_scale, "
  # "bool is_result, Tensor self_or_result)"], ["grad_output", "self_or_result"]>;
def DropoutBackwardOp : Elementwise<"native_dropout_backward", "ToFloat",
  ["(Tensor grad_output, Tensor mask, float scale)"], ["grad_output"]>;
