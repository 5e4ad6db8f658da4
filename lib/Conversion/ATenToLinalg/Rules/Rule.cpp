//===- Rule.cpp - The table of rules, and the checks that all share -------===//

#include "Rule.h"

#include "Element.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace aten_aot::lowering {

static RuleTable buildRules() {
  RuleTable rules;
  for (auto addRules : {addArithmeticRules,   addChoiceRules,
                        addFunctionRules,     addCreationRules,
                        addViewRules,         addSliceRules,
                        addMovementRules,     addIndexingRules,
                        addReductionRules,    addSoftmaxRules,
                        addNormRules,         addMatmulRules,
                        addConvolutionRules,  addAttentionRules,
                        addPoolingRules,      addInterpolationRules,
                        addAntialiasingRules, addGridSamplingRules,
                        addScanRules,         addActivationGradientRules,
                        addNormGradientRules, addPoolingGradientRules,
                        addPadGradientRules,  addResizeGradientRules,
                        addLossRules,         addSpecialRules,
                        addStrideRules})
    addRules(rules);
  return rules;
}

const Rule &getRule(const aten::Invocation &op) {
  static const RuleTable rules = buildRules();
  static const Rule none;
  auto found = rules.find(op.getName());
  return found == rules.end() ? none : found->second;
}

/// Kernels make strided tensors in the artifact's own memory.
static aten::Objection checkPlacement(const aten::Invocation &op) {
  if (op["device"] && op["device"].getString() != "default")
    return "it names a device";
  if (op["layout"] && op["layout"].getString() != "strided")
    return "its result is not a strided tensor";
  if (op["pin_memory"].getBool())
    return "it pins memory";
  return std::nullopt;
}

aten::Objection findObjection(const aten::Invocation &op) {
  const Rule &rule = getRule(op);
  if (aten::Objection oddity = op.findOddity())
    return oddity;
  if (!rule.lower)
    return "the compiler has no lowering for it";
  if (aten::Objection objection = checkPlacement(op))
    return objection;
  return rule.check ? rule.check(op) : std::nullopt;
}

static bool fits(double number, Type dtype) {
  if (aten::isFloat(dtype))
    return !std::isfinite(number) || std::abs(number) <= getLargest(dtype);
  // An unsigned dtype takes negative numbers, which wrap.
  double largest = getLargest(dtype);
  double lowest = dtype.isUnsignedInteger() ? -largest : -largest - 1;
  return aten::isBool(dtype) || (lowest <= number && number <= largest);
}

aten::Objection checkNumbersFit(const aten::Invocation &op,
                                ArrayRef<StringRef> names) {
  Type dtype = op.getResultType().getElementType();
  for (StringRef name : names)
    if (!fits(op[name].getNumber().value_or(0), dtype))
      return llvm::formatv("'{0}' does not fit in {1}", name, dtype);
  return std::nullopt;
}

} // namespace aten_aot::lowering
