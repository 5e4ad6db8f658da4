//===- Attention.cpp - Scaled dot-product attention -----------------------===//
//
// It is written out here as two products and a softmax. --block-attention finds
// that form, whoever wrote it, and keeps the scores out of memory.
//
//===----------------------------------------------------------------------===//

#include "Softmax.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {
/// The dimensions before the last two, over which the operands broadcast.
class Heads {
public:
  explicit Heads(Lowering &op) : op(op) {
    for (StringRef name : {"query", "key", "value"})
      broadcastInto(shape, getOwn(name));
    for (StringRef name : {"query", "key", "value"}) {
      Shape own = getOwn(name);
      if (!own.empty() && own.back() != 1)
        own.back() = own.back() * getSharing(name);
      for (auto [size, other] :
           llvm::zip(llvm::reverse(shape), llvm::reverse(own)))
        if (other != 1)
          op.requireEqual(size, other, "equal numbers of heads");
    }
  }

  /// An element of an operand, for the head with this flat number.
  Factor pick(StringRef name, const IndexExpr &head, const IndexExpr &row,
              const IndexExpr &column) const {
    Indices at = broadcastIndices(getOwn(name), delinearize(head, shape));
    if (!at.empty())
      at.back() = floorDiv(at.back(), getSharing(name));
    at.append({row, column});
    return {op[name].getValue(), at};
  }

  Shape shape;

private:
  Shape getOwn(StringRef name) const {
    return Shape(IndexRange(op.shapeOf(name)).drop_back(2));
  }
  /// How many heads of the query share one of this operand.
  IndexExpr getSharing(StringRef name) const {
    Shape own = getOwn(name);
    if (!op["enable_gqa"].getBool() || own.empty())
      return 1;
    return asSize(floorDiv(shape.back(), own.back()));
  }

  Lowering &op;
};
} // namespace

/// Scales a score and masks it. `at` indexes the heads, a query and a key.
static Element adjustScore(Lowering &op, Element score, IndexRange at) {
  Body &body = score.getBody();
  Type dtype = score.getDType();
  IndexExpr width = op.shapeOf("query").back();
  if (std::optional<double> scale = op["scale"].getNumber())
    score = score * *scale;
  else if (std::optional<int64_t> known = width.getConstant())
    score = score * (1 / std::sqrt(std::max<double>(*known, 1)));
  else
    score = score * (1 / sqrt({body, body.real(maxOf(width, 1), dtype)}));

  if (op["attn_mask"]) {
    Element mask = op.readBroadcast(body, op["attn_mask"], at);
    score = score +
            (mask.isBool()
                 ? select(mask, Element::constant(body, 0, dtype), -INFINITY)
                 : mask.to(dtype));
  }
  if (!op["is_causal"].getBool())
    return score;
  return select({body, body.less(at.end()[-2], at.back())}, -INFINITY, score);
}

static void lowerAttention(Lowering &op) {
  Heads heads(op);
  Shape query = op.shapeOf("query"), key = op.shapeOf("key"),
        value = op.shapeOf("value");
  op.requireEqual(query.back(), key.back(), "equal query and key widths");
  op.requireEqual(key.end()[-2], value.end()[-2], "a value for each key");
  Shape sizes = {product(heads.shape), query.end()[-2], key.end()[-2]};
  Shape shape = heads.shape;
  shape.append({sizes[kRow], sizes[kColumn]});
  op.requireBroadcastsTo(op["attn_mask"], shape);
  Type wide = getWidened(op.getDType());

  Value products = op.contract(
      {sizes[kBatch], sizes[kRow], sizes[kColumn], query.back()}, wide,
      [&](IndexRange at) {
        return Factors{heads.pick("query", at[kBatch], at[kRow], at.back()),
                       heads.pick("key", at[kBatch], at[kColumn], at.back())};
      });
  Value scores = op.map(sizes, wide, [&](Body &body, IndexRange at) {
    Indices full = delinearize(at[kBatch], heads.shape);
    full.append({at[kRow], at[kColumn]});
    return adjustScore(op, read(body, products, at), full);
  });
  Rows rows(sizes, {false, false, true});
  auto readScore = [&](Body &body, IndexRange at) {
    return read(body, scores, at);
  };
  Value shares =
      op.map(sizes, wide, Softmax(op, Softmax::Safe, rows, wide, readScore));
  Value sums = op.contract(
      {sizes[kBatch], sizes[kRow], value.back(), sizes[kColumn]}, wide,
      [&](IndexRange at) {
        return Factors{{shares, {at[kBatch], at[kRow], at.back()}},
                       heads.pick("value", at[kBatch], at.back(), at[kColumn])};
      });

  shape.back() = value.back();
  op.result(shape, [&](Body &body, IndexRange at) {
    return read(
        body, sums,
        {linearize(at.drop_back(2), heads.shape), at.end()[-2], at.back()});
  });
}

static aten::Objection checkAttention(const aten::Invocation &op) {
  if (op["attn_mask"] && op["is_causal"].getBool())
    return "it has a mask and is also causal";
  return std::nullopt;
}

void addAttentionRules(RuleTable &rules) {
  rules["scaled_dot_product_attention"] = {
      .lower = lowerAttention, .check = checkAttention, .isContraction = true};
}

} // namespace aten_aot::lowering
