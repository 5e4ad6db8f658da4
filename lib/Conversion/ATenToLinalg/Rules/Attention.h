//===- Attention.h - What attention shares with its gradients ---*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_ATENTOLINALG_RULES_ATTENTION_H
#define ATEN_AOT_LIB_CONVERSION_ATENTOLINALG_RULES_ATTENTION_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// The arguments of any attention operator. The dimensions before the last
/// two, over which they broadcast, are flattened into one of *heads*.
class AttentionArguments {
public:
  explicit AttentionArguments(Lowering &op);

  /// An element of an operand, for the head with this flat number.
  Factor pick(llvm::StringRef name, const IndexExpr &head, const IndexExpr &row,
              const IndexExpr &column) const;
  /// How many heads of the query share one of this operand.
  IndexExpr getSharing(llvm::StringRef name) const;

  /// Scales a product and masks it.
  Element getScore(Element product, const AttentionPoint &at) const;
  Element scale(Element product) const;

  /// The products of two operands' rows, for each head, query and key.
  mlir::Value multiply(llvm::StringRef ofQueries, llvm::StringRef ofKeys) const;

  /// It refers to this object. A width that is dynamic is 0 there.
  Attention describe() const;
  /// Whether it can be a `kernel.attention`. If not, a remark says why.
  bool takesKeyBlocks(const Attention &attention) const;

  Shape heads;
  IndexExpr batches, queries, keys, keyWidth, valueWidth;
  mlir::Type sumType;

private:
  Shape getOwnHeads(llvm::StringRef name) const;

  Lowering &op;
};

void lowerAttentionBackward(Lowering &op);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_LIB_CONVERSION_ATENTOLINALG_RULES_ATTENTION_H
