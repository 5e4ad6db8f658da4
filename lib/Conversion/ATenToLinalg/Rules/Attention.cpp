//===- Attention.cpp - Scaled dot-product attention -----------------------===//

#include "Attention.h"

#include "Softmax.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"

using namespace mlir;

namespace aten_aot::lowering {

AttentionArguments::AttentionArguments(Lowering &op)
    : sumType(getWidened(op["query"].getDType())), op(op) {
  for (StringRef name : {"query", "key", "value"})
    broadcastInto(heads, getOwnHeads(name));
  for (StringRef name : {"query", "key", "value"}) {
    Shape own = getOwnHeads(name);
    if (!own.empty() && own.back() != 1)
      own.back() = own.back() * getSharing(name);
    for (auto [size, other] :
         llvm::zip(llvm::reverse(heads), llvm::reverse(own)))
      if (other != 1)
        op.requireEqual(size, other, "equal numbers of heads");
  }
  Shape query = op.shapeOf("query"), key = op.shapeOf("key"),
        value = op.shapeOf("value");
  batches = product(heads);
  queries = query.end()[-2];
  keys = key.end()[-2];
  keyWidth = query.back();
  valueWidth = value.back();
  op.requireEqual(keyWidth, key.back(), "equal query and key widths");
  op.requireEqual(keys, value.end()[-2], "a value for each key");
  Shape scores = heads;
  scores.append({queries, keys});
  op.requireBroadcastsTo(op["attn_mask"], scores);
}

Shape AttentionArguments::getOwnHeads(StringRef name) const {
  return Shape(IndexRange(op.shapeOf(name)).drop_back(2));
}

IndexExpr AttentionArguments::getSharing(StringRef name) const {
  Shape own = getOwnHeads(name);
  if ((op.has("enable_gqa") && !op["enable_gqa"].getBool()) || own.empty())
    return 1;
  return asSize(floorDiv(heads.back(), own.back()));
}

Factor AttentionArguments::pick(StringRef name, const IndexExpr &head,
                                const IndexExpr &row,
                                const IndexExpr &column) const {
  Indices at = broadcastIndices(getOwnHeads(name), delinearize(head, heads));
  if (!at.empty())
    at.back() = floorDiv(at.back(), getSharing(name));
  at.append({row, column});
  return {op[name].getValue(), at};
}

Element AttentionArguments::scale(Element product) const {
  Body &body = product.getBody();
  if (std::optional<double> factor = op["scale"].getNumber())
    return product * *factor;
  if (std::optional<int64_t> known = keyWidth.getConstant())
    return product * (1 / std::sqrt(std::max<double>(*known, 1)));
  return product * (1 / sqrt({body, body.real(maxOf(keyWidth, 1), sumType)}));
}

Element AttentionArguments::getScore(Element product,
                                     const AttentionPoint &at) const {
  Body &body = product.getBody();
  Element score = scale(product);
  if (op["attn_mask"]) {
    Indices full = delinearize(at.batch, heads);
    full.append({at.query, at.key});
    Element mask = op.readBroadcast(body, op["attn_mask"], full);
    score = score +
            (mask.isBool()
                 ? select(mask, Element::constant(body, 0, sumType), -INFINITY)
                 : mask.to(sumType));
  }
  if (!op["is_causal"].getBool())
    return score;
  return select({body, body.less(at.query, at.key)}, -INFINITY, score);
}

Value AttentionArguments::multiply(StringRef ofQueries,
                                   StringRef ofKeys) const {
  return op.contract({batches, queries, keys, op.shapeOf(ofKeys).back()},
                     sumType, [&](IndexRange at) {
                       return Factors{
                           pick(ofQueries, at[kBatch], at[kRow], at.back()),
                           pick(ofKeys, at[kBatch], at[kColumn], at.back())};
                     });
}

Attention AttentionArguments::describe() const {
  return {.batches = batches,
          .queries = queries,
          .keys = keys,
          .keyWidth = keyWidth.getConstant().value_or(0),
          .valueWidth = valueWidth.getConstant().value_or(0),
          .sumType = sumType,
          .zeroesMaskedRows = true,
          .isCausal = op["is_causal"].getBool(),
          .query =
              [this](Body &body, const AttentionPoint &at, Value) {
                return pick("query", at.batch, at.query, at.depth).read(body);
              },
          .key =
              [this](Body &body, const AttentionPoint &at, Value) {
                return pick("key", at.batch, at.key, at.depth).read(body);
              },
          .value =
              [this](Body &body, const AttentionPoint &at, Value) {
                return pick("value", at.batch, at.key, at.depth).read(body);
              },
          .score =
              [this](Body &body, const AttentionPoint &at, Value product) {
                return getScore({body, product}, at).getValue();
              }};
}

bool AttentionArguments::takesKeyBlocks(const Attention &attention) const {
  if (attention.fits(Target::of(op.getOp())))
    return true;
  declined(op.getOp(), "attention by key blocks")
      << "its heads are empty, too wide or of a dynamic width";
  return false;
}

/// Gives the output from its elements, and then any logsumexp from those of the
/// largest score and of the divisor.
static void
giveResults(Lowering &op, const AttentionArguments &arguments,
            Lowering::ElementFn output,
            function_ref<std::pair<Element, Element>(Body &, IndexRange)> row) {
  size_t rank = arguments.heads.size();
  auto flatten = [&](IndexRange at) {
    Indices flat = {linearize(at.take_front(rank), arguments.heads)};
    llvm::append_range(flat, at.drop_front(rank));
    return flat;
  };
  Shape shape = arguments.heads;
  shape.append({arguments.queries, arguments.valueWidth});
  op.result(shape, [&](Body &body, IndexRange at) {
    return output(body, flatten(at));
  });
  if (!op.needsMoreResults())
    return;
  op.result(IndexRange(shape).drop_back(), [&](Body &body, IndexRange at) {
    if (op.getOp()->getResult(1).use_empty())
      return Element::constant(body, 0, arguments.sumType);
    auto [peak, divisor] = row(body, flatten(at));
    return select(divisor == 0, 0, peak + log(divisor));
  });
}

static void lowerByKeyBlocks(Lowering &op, const AttentionArguments &arguments,
                             Attention attention) {
  if (op.getOp()->getNumResults() > 1 && !op.getOp()->getResult(1).use_empty())
    attention.parts = 1;
  Value sums = op.attend(attention);
  auto getRow = [&](Body &body, IndexRange at) {
    return std::pair{
        read(body, sums, {at[0], at[1], attention.valueWidth}),
        read(body, sums, {at[0], at[1], attention.valueWidth + 1})};
  };
  auto getOutput = [&](Body &body, IndexRange at) {
    Element sum = read(body, sums, at);
    if (!attention.parts)
      return sum;
    Element divisor = getRow(body, at).second;
    return sum * select(divisor == 0, 0, 1 / divisor);
  };
  giveResults(op, arguments, getOutput, getRow);
}

static void lowerWrittenOut(Lowering &op, const AttentionArguments &arguments) {
  Type type = arguments.sumType;
  Shape sizes = {arguments.batches, arguments.queries, arguments.keys};
  Value products = arguments.multiply("query", "key");
  Value scores = op.map(sizes, type, [&](Body &body, IndexRange at) {
    return arguments.getScore(read(body, products, at), {at[0], at[1], at[2]});
  });
  Rows rows(sizes, {false, false, true});
  auto readScore = [&](Body &body, IndexRange at) {
    return read(body, scores, at);
  };
  Softmax softmax(op, Softmax::Safe, rows, type, readScore);
  Value weights = op.map(sizes, type, softmax);
  Value sums =
      op.contract({arguments.batches, arguments.queries, arguments.valueWidth,
                   arguments.keys},
                  type, [&](IndexRange at) {
                    return Factors{{weights, {at[kBatch], at[kRow], at.back()}},
                                   arguments.pick("value", at[kBatch],
                                                  at.back(), at[kColumn])};
                  });
  giveResults(
      op, arguments,
      [&](Body &body, IndexRange at) { return read(body, sums, at); },
      [&](Body &body, IndexRange row) {
        return softmax.getStatistics(body, row);
      });
}

static void lowerAttention(Lowering &op) {
  AttentionArguments arguments(op);
  Attention attention = arguments.describe();
  if (arguments.takesKeyBlocks(attention))
    lowerByKeyBlocks(op, arguments, attention);
  else
    lowerWrittenOut(op, arguments);
}

static aten::Objection checkAttention(const aten::Invocation &op) {
  if (!aten::isFloat(op["query"].getDType()))
    return "its operands are not floats";
  if (op["attn_mask"] && op["is_causal"].getBool())
    return "it has a mask and is also causal";
  return std::nullopt;
}

void addAttentionRules(RuleTable &rules) {
  rules["scaled_dot_product_attention"] = {
      .lower = lowerAttention, .check = checkAttention, .isContraction = true};
  rules["_scaled_dot_product_flash_attention_for_cpu"] = {
      .lower = lowerAttention, .isContraction = true};
  rules["_scaled_dot_product_flash_attention_for_cpu_backward"] = {
      .lower = lowerAttentionBackward, .isContraction = true};
}

} // namespace aten_aot::lowering
