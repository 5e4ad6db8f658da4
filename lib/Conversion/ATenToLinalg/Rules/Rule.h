//===- Rule.h - How each declared operator is lowered ---------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_RULE_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_RULE_H

#include "aten-aot/Dialect/ATen/Operator.h"
#include "llvm/ADT/StringMap.h"

namespace aten_aot::lowering {

class Lowering;

struct Rule {
  /// Builds every result. It cannot fail, since `check` has passed.
  std::function<void(Lowering &)> lower = nullptr;
  /// Objects to what this rule in particular cannot lower.
  aten::Objection (*check)(const aten::Invocation &) = nullptr;
  /// Whether the results are views of `self`.
  bool isView = false;
  /// Whether the operator is a matmul, a convolution or an attention.
  bool isContraction = false;
  /// Whether a view may show one element in several places.
  bool repeatsElements = false;
  /// Whether the result is `self` with some elements replaced, and is built on
  /// Lowering::copySelf.
  bool updatesSelf = false;
};

/// Rules by the operator's name, such as "add".
using RuleTable = llvm::StringMap<Rule>;

void addArithmeticRules(RuleTable &rules);
void addChoiceRules(RuleTable &rules);
void addFunctionRules(RuleTable &rules);
void addCreationRules(RuleTable &rules);
void addViewRules(RuleTable &rules);
void addSliceRules(RuleTable &rules);
void addMovementRules(RuleTable &rules);
void addIndexingRules(RuleTable &rules);
void addReductionRules(RuleTable &rules);
void addSoftmaxRules(RuleTable &rules);
void addNormRules(RuleTable &rules);
void addMatmulRules(RuleTable &rules);
void addConvolutionRules(RuleTable &rules);
void addAttentionRules(RuleTable &rules);
void addPoolingRules(RuleTable &rules);
void addInterpolationRules(RuleTable &rules);
void addAntialiasingRules(RuleTable &rules);
void addGridSamplingRules(RuleTable &rules);
void addScanRules(RuleTable &rules);
void addActivationGradientRules(RuleTable &rules);
void addNormGradientRules(RuleTable &rules);
void addPoolingGradientRules(RuleTable &rules);
void addPadGradientRules(RuleTable &rules);
void addResizeGradientRules(RuleTable &rules);
void addLossRules(RuleTable &rules);
void addSpecialRules(RuleTable &rules);
void addStrideRules(RuleTable &rules);

/// An operator without a lowering has a rule with no `lower`.
const Rule &getRule(const aten::Invocation &op);

/// Why `op` cannot be lowered.
aten::Objection findObjection(const aten::Invocation &op);

/// Objects if a number among these arguments does not fit the result's dtype,
/// for which eager raises an error.
aten::Objection checkNumbersFit(const aten::Invocation &op,
                                llvm::ArrayRef<llvm::StringRef> names);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_RULE_H
