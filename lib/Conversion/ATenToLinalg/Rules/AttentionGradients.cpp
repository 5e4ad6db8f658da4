//===- AttentionGradients.cpp - The gradients of attention ----------------===//
//
// With the weights P, the output O and its gradient G:
//
//   dV = P^T G      dS = P * (G V^T - sum(G * O)) * scale
//   dQ = dS K       dK = dS^T Q
//
//===----------------------------------------------------------------------===//

#include "Attention.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {
class Backward {
public:
  explicit Backward(Lowering &op);

  void lower();

private:
  /// Gives an element of the gradient, for a head of the query.
  using GradientFn = function_ref<Element(Body &, IndexRange)>;

  Element getLogWeight(Element product, const AttentionPoint &at) const;
  Element getSlope(Element product, const AttentionPoint &at) const;
  void lowerByKeyBlocks(const Attention &attention);
  void lowerWrittenOut();
  void giveResult(StringRef name, GradientFn element);

  Lowering &op;
  AttentionArguments arguments;
  /// For each head and query, the output times its gradient.
  Value expectations;
};
} // namespace

Backward::Backward(Lowering &op) : op(op), arguments(op) {
  Shape shape = arguments.heads;
  shape.push_back(arguments.queries);
  op.requireShape("logsumexp", shape);
  shape.push_back(arguments.valueWidth);
  op.requireShape("grad_out", shape);
  op.requireShape("out", shape);
  expectations = op.reduce(
      {arguments.batches, arguments.queries}, arguments.valueWidth, Fold::Sum,
      arguments.sumType, [&](Body &body, IndexRange row, IndexRange depth) {
        auto get = [&](StringRef name) {
          return read(body, op[name],
                      arguments.pick(name, row[0], row[1], depth[0]).indices)
              .to(arguments.sumType);
        };
        Element gradient = get("grad_out");
        return gradient * get("out");
      });
}

Element Backward::getLogWeight(Element product,
                               const AttentionPoint &at) const {
  Indices row = delinearize(at.batch, arguments.heads);
  row.push_back(at.query);
  Element score = arguments.getScore(product, at);
  return score -
         read(product.getBody(), op["logsumexp"], row).to(arguments.sumType);
}

Element Backward::getSlope(Element product, const AttentionPoint &at) const {
  return arguments.scale(
      product - read(product.getBody(), expectations, {at.batch, at.query}));
}

/// An operand that several heads share gets the sum of their gradients.
void Backward::giveResult(StringRef name, GradientFn element) {
  Shape shape = op.shapeOf(name);
  IndexExpr sharing = arguments.getSharing(name);
  Value sums = op.reduce(shape, sharing, Fold::Sum, arguments.sumType,
                         [&](Body &body, IndexRange at, IndexRange member) {
                           IndexExpr head =
                               linearize({at[0], at[1] * sharing + member[0]},
                                         arguments.heads);
                           return element(body, {head, at[2], at[3]});
                         });
  op.result(shape,
            [&](Body &body, IndexRange at) { return read(body, sums, at); });
}

void Backward::lowerByKeyBlocks(const Attention &attention) {
  Value rows = op.attend(attention);
  auto readFrom = [&](Body &body, const IndexExpr &first, IndexRange at) {
    return read(body, rows, {at[0], first + at[1], at[2]});
  };
  giveResult("query", [&](Body &body, IndexRange at) {
    Element sum = readFrom(body, attention.getPartRow(0), at);
    for (int64_t part : llvm::seq<int64_t>(1, *attention.parts))
      sum = sum + readFrom(body, attention.getPartRow(part), at);
    return sum;
  });
  giveResult("key",
             [&](Body &body, IndexRange at) { return readFrom(body, 0, at); });
  giveResult("value", [&](Body &body, IndexRange at) {
    return readFrom(body, attention.getValueRow(), at);
  });
}

void Backward::lowerWrittenOut() {
  Type type = arguments.sumType;
  Shape sizes = {arguments.batches, arguments.queries, arguments.keys};
  Value products = arguments.multiply("query", "key");
  Value weights = op.map(sizes, type, [&](Body &body, IndexRange at) {
    return exp(getLogWeight(read(body, products, at), {at[0], at[1], at[2]}));
  });
  Value ofWeights = arguments.multiply("grad_out", "value");
  Value ofProducts = op.map(sizes, type, [&](Body &body, IndexRange at) {
    Element slope = getSlope(read(body, ofWeights, at), {at[0], at[1], at[2]});
    return read(body, weights, at) * slope;
  });
  auto give = [&](StringRef name, Value left, StringRef right) {
    bool isQuery = name == "query";
    Shape own = op.shapeOf(name);
    Value sums = op.contract(
        {arguments.batches, own[2], own[3], sizes[isQuery ? kColumn : kRow]},
        type, [&](IndexRange at) {
          Indices place = {at[kBatch], at[kRow], at.back()};
          if (!isQuery)
            std::swap(place[1], place[2]);
          return Factors{
              {left, place},
              arguments.pick(right, at[kBatch], at.back(), at[kColumn])};
        });
    giveResult(name,
               [&](Body &body, IndexRange at) { return read(body, sums, at); });
  };
  give("query", ofProducts, "key");
  give("key", ofProducts, "query");
  give("value", weights, "grad_out");
}

void Backward::lower() {
  Attention attention = arguments.describe();
  attention.zeroesMaskedRows = false;
  attention.score = [&](Body &body, const AttentionPoint &at, Value product) {
    return getLogWeight({body, product}, at).getValue();
  };
  attention.gradient = [&](Body &body, const AttentionPoint &at, Value) {
    return arguments.pick("grad_out", at.batch, at.query, at.depth).read(body);
  };
  attention.slope = [&](Body &body, const AttentionPoint &at, Value product) {
    return getSlope({body, product}, at).getValue();
  };
  attention.parts = attention.chooseParts(Target::of(op.getOp()));
  if (arguments.takesKeyBlocks(attention))
    lowerByKeyBlocks(attention);
  else
    lowerWrittenOut();
}

void lowerAttentionBackward(Lowering &op) { Backward(op).lower(); }

} // namespace aten_aot::lowering
