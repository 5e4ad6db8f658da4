//===- Indexing.cpp - Gathers and scatters --------------------------------===//

#include "Subscripts.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace aten_aot::lowering {

static void gather(Lowering &op, const Argument &tensor,
                   const Selection &selection) {
  op.result(selection.shape, [&](Body &body, IndexRange at) {
    return read(body, tensor, selection.locate(body, at).at);
  });
}

static void lowerEmbedding(Lowering &op) {
  gather(op, op["weight"],
         Selection::slices(op, op["weight"], 0, op["indices"]));
}

static void lowerIndexSelect(Lowering &op) {
  Shape shape = op.shapeOf("self");
  if (shape.empty()) {
    op.requireEqual(product(op.shapeOf("index")), IndexExpr(1), "one index");
    Selection selection = Selection::alongDim(op);
    return op.result({}, [&](Body &body, IndexRange) {
      selection.locate(body, Indices(selection.shape.size()));
      return read(body, op["self"]);
    });
  }
  size_t dim = wrapDim(op["dim"].getInt(), shape.size());
  Selection selection = Selection::slices(op, op["self"], dim, op["index"]);
  // The dimension stays, even for a 0-d index.
  shape[dim] = product(op.shapeOf("index"));
  op.result(shape, [&](Body &body, IndexRange at) {
    Indices selected(at);
    if (op["index"].getRank() == 0)
      selected.erase(selected.begin() + dim);
    return read(body, op["self"], selection.locate(body, selected).at);
  });
}

/// The dimension at which the mask begins, if this is `self[mask] = number`.
static std::optional<size_t> matchMaskedFill(const aten::Invocation &op) {
  auto indices = op["indices"].getItems();
  auto isGiven = [](const Argument &index) { return static_cast<bool>(index); };
  if (llvm::count_if(indices, isGiven) != 1 ||
      llvm::count(op["values"].getShape(), 1) != op["values"].getRank())
    return std::nullopt;
  size_t dim = llvm::find_if(indices, isGiven) - indices.begin();
  if (!aten::isMask(indices[dim]) ||
      static_cast<int64_t>(dim) + indices[dim].getRank() > op["self"].getRank())
    return std::nullopt;
  return dim;
}

static aten::Objection checkIndexPut(const aten::Invocation &op) {
  if (op["values"].getDType() != op["self"].getDType())
    return "'values' has another dtype than 'self'";
  return matchMaskedFill(op) ? std::nullopt : checkSelection(op);
}

static void lowerIndexPut(Lowering &op) {
  auto update = [&](Element old, IndexRange at) {
    Element value = op.readBroadcast(old.getBody(), op["values"], at);
    return op["accumulate"].getBool() ? old.widen() + value.widen() : value;
  };

  if (std::optional<size_t> dim = matchMaskedFill(op)) {
    Argument mask = op["indices"].getItems()[*dim];
    Shape shape = op.shapeOf("self");
    op.requireEqual(op.shapeOf(mask),
                    IndexRange(shape).slice(*dim, mask.getRank()),
                    "a mask with the sizes of 'self'");
    return op.result(shape, [&](Body &body, IndexRange at) {
      Element old = read(body, op["self"], at);
      Element isSet = read(body, mask, at.slice(*dim, mask.getRank()));
      Element updated = update(old, Indices(op["values"].getRank()));
      return select(isSet.toBool(), updated.to(old.getDType()), old);
    });
  }

  Selection selection = Selection::subscript(op);
  op.requireBroadcastsTo(op["values"], selection.shape);
  op.result(
      op.scatter(op.copySelf(), selection.shape, selection.locate, update));
}

static std::optional<Fold> getFold(const aten::Invocation &op) {
  if (!op["reduce"])
    return op.getName() == "scatter_add" ? std::optional(Fold::Sum)
                                         : std::nullopt;
  return llvm::StringSwitch<std::optional<Fold>>(op["reduce"].getString())
      .Cases({"add", "sum", "mean"}, Fold::Sum)
      .Cases({"multiply", "prod"}, Fold::Product)
      .Cases({"amax", "max"}, Fold::Max)
      .Cases({"amin", "min"}, Fold::Min)
      .Default(std::nullopt);
}

static aten::Objection checkScatter(const aten::Invocation &op) {
  if (op["reduce"] && !getFold(op))
    return "its reduction is unknown";
  if (op["reduce"] && op["reduce"].getString() == "mean" &&
      aten::isBool(op["self"].getDType()))
    return "it takes the mean of bools";
  return checkNumbersFit(op, {"value"});
}

/// As in eager, the count has the sum's dtype, and integers round down.
static Element divideByCount(Element sum, Element exactCount) {
  Element count = exactCount.to(sum.getDType());
  count = select(count == 0, 1, count);
  if (sum.isFloat())
    return sum.widen() / count.widen();
  Type i64 = exactCount.getDType();
  return sum.to(i64).apply<arith::FloorDivSIOp>(count.to(i64));
}

static void lowerScatter(Lowering &op) {
  Selection selection = Selection::alongDim(op);
  Type dtype = op.getDType();
  Shape source = op.shapeOf("src");
  if (product(selection.shape) != 0)
    for (auto [size, limit] : llvm::zip(selection.shape, source))
      op.requireAtMost(size, limit, "'index' to be no larger than 'src'");
  auto scatter = [&](Value base, Lowering::UpdateFn update) {
    return op.scatter(base, selection.shape, selection.locate, update);
  };

  std::optional<Fold> fold = getFold(op);
  bool includesSelf = !op.has("include_self") || op["include_self"].getBool();
  bool isMean = op["reduce"] && op["reduce"].getString() == "mean";
  // Unlike index_put, these accumulate f16 and bf16 in f32, and round once.
  Type accumulator =
      fold == Fold::Sum || fold == Fold::Product ? getWidened(dtype) : dtype;
  // The count of a mean never stalls at 2^24, so its sum must not either.
  if (isMean && dtype.isF32())
    accumulator = Float64Type::get(op.getContext());
  bool widens = accumulator != dtype;
  Shape shape = op.shapeOf("self");
  auto readSelf = [&](Body &body, IndexRange at) {
    return read(body, op["self"], at);
  };
  Value result = widens ? op.map(shape, accumulator, readSelf) : op.copySelf();
  if (!includesSelf)
    result = scatter(result, [&](Element old, IndexRange) {
      return getIdentity(old.getBody(), *fold, old.getDType());
    });
  result = scatter(result, [&](Element old, IndexRange at) {
    Indices indices(at);
    indices.resize(source.size());
    Element value =
        read(old.getBody(), op[op["src"] ? "src" : "value"], indices).to(dtype);
    return fold ? combine(*fold, old.widen(), value.to(accumulator).widen())
                : value;
  });
  auto readResult = [&](Body &body, IndexRange at) {
    return read(body, result, at).to(dtype);
  };
  if (!isMean)
    return widens ? op.result(shape, readResult) : op.result(result);

  Type i64 = IntegerType::get(op.getContext(), 64);
  Value counts =
      scatter(op.map(shape, i64,
                     [&](Body &body, IndexRange) {
                       return Element::constant(body, includesSelf, i64);
                     }),
              [](Element old, IndexRange) { return old + 1; });
  op.result(shape, [&](Body &body, IndexRange at) {
    return divideByCount(readResult(body, at), read(body, counts, at));
  });
}

static aten::Objection checkSegmentSum(const aten::Invocation &op) {
  Type dtype = op["data"].getDType();
  if (op["reduce"].getString() != "sum" || op["initial"] || op["indices"] ||
      !(dtype.isF32() || dtype.isF64()))
    return "it is no plain sum of f32 or f64";
  if (op["axis"].getInt() != 0 || op["lengths"] || op["offsets"].getRank() != 1)
    return "its segments are not given by a vector of offsets along axis 0";
  return std::nullopt;
}

/// Each element goes through the rows of its segment, in eager's order.
static void lowerSegmentSum(Lowering &op) {
  Shape shape = op.shapeOf("data");
  IndexExpr rows = shape[0];
  op.requireAtMost(1, op.shapeOf("offsets")[0], "at least one offset");
  shape[0] = asSize(op.shapeOf("offsets")[0] - 1);
  Type dtype = op.getDType();
  op.result(shape, [&](Body &body, IndexRange at) {
    Element begin = read(body, op["offsets"], at[0]).to(body.getI64Type());
    Element end = read(body, op["offsets"], at[0] + 1).to(body.getI64Type());
    Element isValid = (begin >= 0) & (end <= Element(body, body.integer(rows)));
    body.checkIndex((isValid | (end <= begin)).getValue(),
                    "offset out of range in aten.segment_reduce");
    Element zero = Element::constant(body, 0, dtype);
    if (rows == 0)
      return zero;
    auto addRow = [&](Value iteration, Value sum) {
      IndexExpr row =
          body.asIndex((begin + Element(body, iteration)).getValue());
      Element term = read(body, op["data"],
                          withIndex(at, 0, minOf(maxOf(row, 0), rows - 1)));
      return (Element(body, sum) + term).getValue();
    };
    Element count = select(isValid & (begin < end), end - begin, 0);
    return Element(body,
                   repeat(body, count.getValue(), zero.getValue(), addRow));
  });
}

void addIndexingRules(RuleTable &rules) {
  rules["segment_reduce"] = {lowerSegmentSum, checkSegmentSum};
  rules["embedding"] = {lowerEmbedding};
  rules["index_select"] = {lowerIndexSelect};
  rules["gather"] = {
      [](Lowering &op) { gather(op, op["self"], Selection::alongDim(op)); }};
  rules["index"] = rules["_unsafe_index"] = {
      [](Lowering &op) { gather(op, op["self"], Selection::subscript(op)); },
      checkSelection};
  rules["index_put"] = rules["_unsafe_index_put"] = {
      .lower = lowerIndexPut, .check = checkIndexPut, .updatesSelf = true};
  for (StringRef name : {"scatter", "scatter_add", "scatter_reduce"})
    rules[name] = {
        .lower = lowerScatter, .check = checkScatter, .updatesSelf = true};
}

} // namespace aten_aot::lowering
