//===- Operator.td - What all declared operators share --------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_OPERATOR_TD
#define ATEN_AOT_DIALECT_ATEN_OPERATOR_TD

include "aten-aot/Dialect/ATen/ATenDialect.td"

def OperatorInterface : OpInterface<"Operator"> {
  let cppNamespace = "::aten_aot::aten";
  let description = [{
    An op that stands for some overloads of a PyTorch operator. It is stored as
    `aten.call` is: SSA operands, `arguments` and `dim_orders`.
  }];
  let methods = [
    StaticInterfaceMethod<"The overloads and the rule for their types",
      "const ::aten_aot::aten::OperatorDefinition &", "getDefinition">];
  let verify = "return ::aten_aot::aten::verifyOperator($_op);";
}

#endif // ATEN_AOT_DIALECT_ATEN_OPERATOR_TD
