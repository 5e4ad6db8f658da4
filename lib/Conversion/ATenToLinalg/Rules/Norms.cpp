//===- Norms.cpp - Layer, RMS, group and batch norm -----------------------===//

#include "Norms.h"

#include <cfloat>

using namespace mlir;
using namespace aten_aot::lowering::norms;

namespace aten_aot::lowering {

Type norms::getComputeType(Lowering &op) {
  return getWidened(op["input"].getDType());
}

Element norms::readWide(Lowering &op, Body &body, StringRef name,
                        IndexRange at) {
  return read(body, op[name], at).to(getComputeType(op));
}

Element norms::getInverseDeviation(Lowering &op, Element variance) {
  // Only rms_norm may leave `eps` out.
  double epsilon = variance.getDType().isF64() ? DBL_EPSILON : FLT_EPSILON;
  return 1 / sqrt(variance + op["eps"].getNumber().value_or(epsilon));
}

/// Applies `weight` and `bias`, where the op has them.
static Element applyAffine(Lowering &op, Element x, IndexRange at) {
  if (op["weight"])
    x = x * readWide(op, x.getBody(), "weight", at);
  return op["bias"] ? x + readWide(op, x.getBody(), "bias", at) : x;
}

static void requireParameterShape(Lowering &op, IndexRange shape) {
  for (StringRef name : {"weight", "bias", "running_mean", "running_var"})
    op.requireShape(name, shape);
}

namespace {

/// The mean and the inverse standard deviation of each row.
struct Statistics {
  Statistics(Lowering &op, const Rows &rows, Lowering::ElementFn element) {
    Type dtype = getComputeType(op);
    TensorBuilder::Moments moments = rows.moments(op, dtype, element);
    deviations = moments.squaredDeviations;
    mean = moments.mean;
    rstd = op.map(rows.kept, dtype, [&](Body &body, IndexRange row) {
      Element sum = read(body, deviations, row);
      return getInverseDeviation(op, sum / rows.getLength(body, dtype));
    });
  }

  Element normalize(Element x, IndexRange row) const {
    Element centred = x - read(x.getBody(), mean, row);
    return centred * read(x.getBody(), rstd, row);
  }

  /// Gives them as results, if the op has those. Any sizes in `shape` beyond
  /// the first `rank` are 1.
  void giveResults(Lowering &op, IndexRange shape, size_t rank) const {
    for (Value tensor : {mean, rstd})
      if (op.needsMoreResults())
        op.result(shape, [&](Body &body, IndexRange at) {
          return read(body, tensor, at.take_front(rank));
        });
  }

  Value mean, rstd, deviations;
};

} // namespace

Rows norms::getLayerRows(Lowering &op) {
  Shape shape = op.shapeOf("input");
  Shape normalized = op.getIndices("normalized_shape");
  SmallVector<bool> isReduced(shape.size() - normalized.size(), false);
  isReduced.resize(shape.size(), true);
  Rows rows(shape, isReduced);
  op.requireEqual(rows.reduced, normalized,
                  "the input to end in 'normalized_shape'");
  requireParameterShape(op, rows.reduced);
  return rows;
}

static void lowerLayerNorm(Lowering &op) {
  Rows rows = getLayerRows(op);
  auto readInput = [&](Body &body, IndexRange at) {
    return readWide(op, body, "input", at);
  };
  Statistics statistics(op, rows, readInput);
  op.result(rows.shape, [&](Body &body, IndexRange at) {
    return applyAffine(
        op, statistics.normalize(readInput(body, at), rows.getRow(at)),
        rows.getColumn(at));
  });
  statistics.giveResults(op, rows.getKeptWithOnes(), rows.kept.size());
}

static void lowerRmsNorm(Lowering &op) {
  Rows rows = getLayerRows(op);
  Type dtype = getComputeType(op);
  Value squares =
      rows.reduce(op, Fold::Sum, dtype, [&](Body &body, IndexRange at) {
        Element x = readWide(op, body, "input", at);
        return x * x;
      });
  Value scales = op.map(rows.kept, dtype, [&](Body &body, IndexRange row) {
    Element sum = read(body, squares, row);
    return getInverseDeviation(op, sum / rows.getLength(body, dtype));
  });
  op.result(rows.shape, [&](Body &body, IndexRange at) {
    Element x = readWide(op, body, "input", at);
    return applyAffine(op, x * read(body, scales, rows.getRow(at)),
                       rows.getColumn(at));
  });
}

Rows norms::getGroupRows(Lowering &op) {
  Shape shape = op.shapeOf("input");
  int64_t groups = op[op.has("group") ? "group" : "num_groups"].getInt();
  IndexExpr width = asSize(floorDiv(shape[1], groups));
  op.requireEqual(width * groups, shape[1], "groups that divide the channels");
  requireParameterShape(op, shape[1]);

  Shape grouped{shape[0], groups, width};
  grouped.append(shape.begin() + 2, shape.end());
  SmallVector<bool> isReduced{false, false};
  isReduced.resize(grouped.size(), true);
  return {grouped, isReduced};
}

static void lowerGroupNorm(Lowering &op) {
  Shape shape = op.shapeOf("input");
  Rows rows = getGroupRows(op);
  const IndexExpr &width = rows.reduced.front();
  Statistics statistics(op, rows, [&](Body &body, IndexRange at) {
    Indices source{at[0], at[1] * width + at[2]};
    source.append(at.begin() + 3, at.end());
    return readWide(op, body, "input", source);
  });
  op.result(shape, [&](Body &body, IndexRange at) {
    Element x = readWide(op, body, "input", at);
    return applyAffine(
        op, statistics.normalize(x, {at[0], floorDiv(at[1], width)}), at[1]);
  });
  statistics.giveResults(op, rows.kept, 2);
}

Rows norms::getChannelRows(Lowering &op) {
  Shape shape = op.shapeOf("input");
  requireParameterShape(op, shape[1]);
  SmallVector<bool> isReduced(shape.size(), true);
  isReduced[1] = false;
  return {shape, isReduced};
}

static void lowerBatchNormTraining(Lowering &op, const Rows &rows) {
  op.requireAtMost(1, product(rows.reduced), "elements in each channel");
  auto readInput = [&](Body &body, IndexRange at) {
    return readWide(op, body, "input", at);
  };
  Statistics statistics(op, rows, readInput);
  op.result(rows.shape, [&](Body &body, IndexRange at) {
    return applyAffine(op, statistics.normalize(readInput(body, at), at[1]),
                       at[1]);
  });
  statistics.giveResults(op, rows.kept, 1);
  if (!op.needsMoreResults())
    return;

  double momentum = op["momentum"].getNumber().value_or(0);
  auto update = [&](StringRef name, Lowering::ElementFn current) {
    op.result(rows.kept, [&](Body &body, IndexRange channel) {
      return momentum * current(body, channel) +
             (1 - momentum) * readWide(op, body, name, channel);
    });
  };
  update("running_mean", [&](Body &body, IndexRange channel) {
    return read(body, statistics.mean, channel);
  });
  update("running_var", [&](Body &body, IndexRange channel) {
    Element sum = read(body, statistics.deviations, channel);
    return sum / (rows.getLength(body, sum.getDType()) - 1);
  });
}

/// `x * scale + shift`. The factors are tensors of their own, which need only
/// the weights, and so can be computed at load.
static void lowerBatchNormInference(Lowering &op) {
  Shape shape = op.shapeOf("input");
  Type dtype = getComputeType(op);
  auto readMean = [&](Body &body, IndexRange channel) {
    return readWide(op, body, "running_mean", channel);
  };
  auto readVariance = [&](Body &body, IndexRange channel) {
    return readWide(op, body, "running_var", channel);
  };
  auto readRstd = [&](Body &body, IndexRange channel) {
    return getInverseDeviation(op, readVariance(body, channel));
  };
  Value scales = op.map(shape[1], dtype, [&](Body &body, IndexRange channel) {
    Element rstd = readRstd(body, channel);
    return op["weight"] ? rstd * readWide(op, body, "weight", channel) : rstd;
  });
  Value shifts = op.map(shape[1], dtype, [&](Body &body, IndexRange channel) {
    Element bias = op["bias"] ? readWide(op, body, "bias", channel) : 0;
    return bias - readMean(body, channel) * read(body, scales, channel);
  });
  op.result(shape, [&](Body &body, IndexRange at) {
    Element x = readWide(op, body, "input", at);
    Element scale = read(body, scales, at[1]);
    return multiplyAdd(x, scale, read(body, shifts, at[1]));
  });

  // The CPU leaves the saved statistics empty, and CUDA does not.
  IndexExpr saved = op.getDeclaredSize(0) == 0 ? 0 : shape[1];
  op.result(saved, readMean);
  op.result(saved, readRstd);
  if (op.needsMoreResults()) {
    op.result(shape[1], readMean);
    op.result(shape[1], readVariance);
  }
}

static void lowerBatchNorm(Lowering &op) {
  Rows rows = getChannelRows(op);
  if (op["training"].getBool())
    lowerBatchNormTraining(op, rows);
  else
    lowerBatchNormInference(op);
}

void addNormRules(RuleTable &rules) {
  rules["layer_norm"] = rules["native_layer_norm"] = {lowerLayerNorm};
  rules["rms_norm"] = {lowerRmsNorm};
  rules["group_norm"] = rules["native_group_norm"] = {lowerGroupNorm};
  for (StringRef name :
       {"_native_batch_norm_legit", "_native_batch_norm_legit_functional",
        "_native_batch_norm_legit_no_training"})
    rules[name] = {lowerBatchNorm};
}

} // namespace aten_aot::lowering
