//===- Elementwise.cpp - The pattern behind every elementwise rule --------===//

#include "Elementwise.h"

using namespace mlir;

namespace aten_aot::lowering {

static void lowerElementwise(Lowering &op,
                             function_ref<Element(Operands &)> formula) {
  SmallVector<Argument> tensors;
  for (const aten::Parameter &parameter : op.getSchema().parameters)
    if (op[parameter.name].isTensor())
      tensors.push_back(op[parameter.name]);

  Shape shape(op.getResultType().getRank(), 1);
  for (const Argument &tensor : tensors) {
    Shape given = op.shapeOf(tensor);
    for (auto [size, other] :
         llvm::zip(llvm::reverse(shape), llvm::reverse(given)))
      if (other != 1 && (size == 1 || other.getConstant()))
        size = other;
  }
  for (const Argument &tensor : tensors)
    op.requireBroadcastsTo(tensor, shape);

  // The result's type also tells which dtype was the default at export.
  Type dtype = op.getDType();
  if (aten::isBool(dtype))
    dtype = aten::promoteArguments(op);
  op.result(shape, [&](Body &body, IndexRange at) {
    Operands operands(op, body, at, dtype);
    return formula(operands);
  });
}

Rule elementwise(Element (*formula)(Element)) {
  return {[formula](Lowering &op) {
    lowerElementwise(op, [&](Operands &in) { return formula(in["self"]); });
  }};
}

Rule elementwise(Element (*formula)(Element, Element)) {
  return {[formula](Lowering &op) {
    lowerElementwise(op, [&](Operands &in) {
      Element self = in["self"];
      return formula(self, in["other"]);
    });
  }};
}

Rule elementwise(Element (*formula)(Operands &),
                 aten::Objection (*check)(const aten::Invocation &)) {
  return {[formula](Lowering &op) { lowerElementwise(op, formula); }, check};
}

} // namespace aten_aot::lowering
