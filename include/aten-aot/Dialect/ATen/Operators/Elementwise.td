include "aten-aot/Dialect/ATen/Operators/Base.td"
def ReluOp : ATen_Operator<"relu", "nullptr", ["(Tensor self) -> Tensor"]>;
