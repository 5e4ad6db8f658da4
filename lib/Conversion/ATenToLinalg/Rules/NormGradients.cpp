//===- NormGradients.cpp - The backward ops of the norms ------------------===//
//
// With y the normalized input and g the gradient times the weight, the input's
// gradient is
//
//   rstd * (g - mean(g) - y * mean(g * y))
//
// with the means over the elements that were normalized together. Where many of
// those share a weight, their sums serve the weight's gradient and the bias's
// too.
//
//===----------------------------------------------------------------------===//

#include "Norms.h"

using namespace mlir;
using namespace aten_aot::lowering::norms;

namespace aten_aot::lowering {

namespace {
/// The positions of the gradients among the results.
enum Wanted : uint8_t { Input, Weight, Bias };
} // namespace

static Element applyWeight(Lowering &op, Element x, IndexRange at) {
  return op["weight"] ? x * readWide(op, x.getBody(), "weight", at) : x;
}

static Value average(Lowering &op, const Rows &rows, Value sums) {
  Type dtype = getComputeType(op);
  return op.map(rows.kept, dtype, [&](Body &body, IndexRange row) {
    Element sum = read(body, sums, row);
    return sum / rows.getLength(body, dtype);
  });
}

/// Gives the gradient of a parameter, which sums `term` over `reduced`.
static void giveSums(Lowering &op, Wanted wanted, IndexRange shape,
                     IndexRange reduced, Lowering::TermFn term) {
  if (!op.getResultType(wanted))
    return op.noneResult();
  Value sums = op.reduce(shape, reduced, Fold::Sum, getComputeType(op), term);
  op.result(shape,
            [&](Body &body, IndexRange at) { return read(body, sums, at); });
}

namespace {
/// What the forward op of a layer or group norm has saved, in any shape.
struct Saved {
  Saved(Lowering &op, const Rows &rows) : op(op), rows(rows) {
    op.requireShape("grad_out", op.shapeOf("input"));
    for (StringRef name : {"mean", "rstd"})
      op.requireEqual(product(op.shapeOf(name)), product(rows.kept),
                      "statistics for each row");
  }

  Element read(Body &body, StringRef name, IndexRange row) const {
    return readWide(op, body, name,
                    delinearize(linearize(row, rows.kept), op.shapeOf(name)));
  }
  Element normalize(Body &body, IndexRange at, IndexRange row) const {
    Element x = readWide(op, body, "input", at);
    Element centred = x - read(body, "mean", row);
    return centred * read(body, "rstd", row);
  }

  /// Gives the input's gradient, from the sums of g and of g * y in each row.
  void giveInputGradient(Value sums, Value products,
                         function_ref<Indices(IndexRange)> getRow,
                         Lowering::ElementFn readWeighted) const {
    Value offsets = average(op, rows, sums);
    Value slopes = average(op, rows, products);
    op.result(op.shapeOf("input"), [&](Body &body, IndexRange at) {
      Indices row = getRow(at);
      Element centred =
          readWeighted(body, at) - lowering::read(body, offsets, row);
      Element y = normalize(body, at, row);
      Element rest = centred - y * lowering::read(body, slopes, row);
      return rest * read(body, "rstd", row);
    });
  }

  Lowering &op;
  const Rows &rows;
};
} // namespace

static void lowerLayerNormBackward(Lowering &op) {
  Rows rows = getLayerRows(op);
  Saved saved(op, rows);
  auto readGradient = [&](Body &body, IndexRange at) {
    return readWide(op, body, "grad_out", at);
  };
  auto readWeighted = [&](Body &body, IndexRange at) {
    return applyWeight(op, readGradient(body, at), rows.getColumn(at));
  };

  if (op.getResultType(Input)) {
    Type dtype = getComputeType(op);
    Value sums = rows.reduce(op, Fold::Sum, dtype, readWeighted);
    Value products =
        rows.reduce(op, Fold::Sum, dtype, [&](Body &body, IndexRange at) {
          Element weighted = readWeighted(body, at);
          return weighted * saved.normalize(body, at, rows.getRow(at));
        });
    saved.giveInputGradient(
        sums, products, [&](IndexRange at) { return rows.getRow(at); },
        readWeighted);
  } else {
    op.noneResult();
  }
  for (Wanted wanted : {Weight, Bias})
    giveSums(op, wanted, rows.reduced, rows.kept,
             [&](Body &body, IndexRange column, IndexRange row) {
               Indices at = rows.join(row, column);
               Element gradient = readGradient(body, at);
               return wanted == Bias
                          ? gradient
                          : gradient * saved.normalize(body, at, row);
             });
}

static void lowerGroupNormBackward(Lowering &op) {
  Rows rows = getGroupRows(op);
  Saved saved(op, rows);
  Type dtype = getComputeType(op);
  Shape shape = op.shapeOf("input");
  const IndexExpr &width = rows.reduced.front();
  auto getRow = [&](IndexRange at) {
    return Indices{at[0], floorDiv(at[1], width)};
  };
  auto readGradient = [&](Body &body, IndexRange at) {
    return readWide(op, body, "grad_out", at);
  };

  // One pass over the tensors gives two sums for each image and channel.
  SmallVector<bool> isSpatial(shape.size(), true);
  isSpatial[0] = isSpatial[1] = false;
  Rows planes(shape, isSpatial);
  Value sums = planes.reduce(op, Fold::Sum, dtype, readGradient);
  Value products =
      planes.reduce(op, Fold::Sum, dtype, [&](Body &body, IndexRange at) {
        Element gradient = readGradient(body, at);
        return gradient * saved.normalize(body, at, getRow(at));
      });
  auto sumGroups = [&](Value tensor) {
    return op.reduce(rows.kept, width, Fold::Sum, dtype,
                     [&](Body &body, IndexRange row, IndexRange member) {
                       IndexExpr channel = row[1] * width + member[0];
                       Element sum = read(body, tensor, {row[0], channel});
                       return applyWeight(op, sum, channel);
                     });
  };

  if (op.getResultType(Input)) {
    Value groupSums = sumGroups(sums);
    saved.giveInputGradient(
        groupSums, sumGroups(products), getRow, [&](Body &body, IndexRange at) {
          return applyWeight(op, readGradient(body, at), at[1]);
        });
  } else {
    op.noneResult();
  }
  for (Wanted wanted : {Weight, Bias})
    giveSums(op, wanted, shape[1], shape[0],
             [&](Body &body, IndexRange channel, IndexRange image) {
               return read(body, wanted == Bias ? sums : products,
                           {image[0], channel[0]});
             });
}

/// Outside training the statistics are constants, and both means drop out.
static void lowerBatchNormBackward(Lowering &op) {
  Rows rows = getChannelRows(op);
  Type dtype = getComputeType(op);
  bool isTraining = op["train"].getBool();
  op.requireShape("grad_out", rows.shape);
  if (isTraining)
    for (StringRef name : {"save_mean", "save_invstd"})
      op.requireShape(name, rows.kept);

  auto readGradient = [&](Body &body, IndexRange at) {
    return readWide(op, body, "grad_out", at);
  };
  auto readCentred = [&](Body &body, IndexRange at) {
    Element x = readWide(op, body, "input", at);
    return x -
           readWide(op, body, isTraining ? "save_mean" : "running_mean", at[1]);
  };
  Value rstd = op.map(rows.kept, dtype, [&](Body &body, IndexRange channel) {
    if (isTraining)
      return readWide(op, body, "save_invstd", channel);
    return getInverseDeviation(op, readWide(op, body, "running_var", channel));
  });
  Value sums = rows.reduce(op, Fold::Sum, dtype, readGradient);
  Value centredProducts =
      rows.reduce(op, Fold::Sum, dtype, [&](Body &body, IndexRange at) {
        Element gradient = readGradient(body, at);
        return gradient * readCentred(body, at);
      });
  auto timesRstd = [&](Value tensor) {
    return op.map(rows.kept, dtype, [&](Body &body, IndexRange channel) {
      Element x = read(body, tensor, channel);
      return x * read(body, rstd, channel);
    });
  };
  Value products = timesRstd(centredProducts);

  if (op.getResultType(Input)) {
    Value offsets = average(op, rows, sums);
    Value slopes = timesRstd(average(op, rows, products));
    op.result(rows.shape, [&](Body &body, IndexRange at) {
      Element rest = readGradient(body, at);
      if (isTraining) {
        rest = rest - read(body, offsets, at[1]);
        Element centred = readCentred(body, at);
        rest = rest - centred * read(body, slopes, at[1]);
      }
      return applyWeight(op, rest * read(body, rstd, at[1]), at[1]);
    });
  } else {
    op.noneResult();
  }
  for (Wanted wanted : {Weight, Bias}) {
    if (op.getResultType(wanted))
      op.result(rows.kept, [&](Body &body, IndexRange channel) {
        return read(body, wanted == Bias ? sums : products, channel);
      });
    else
      op.noneResult();
  }
}

void addNormGradientRules(RuleTable &rules) {
  rules["native_layer_norm_backward"] = {lowerLayerNormBackward};
  rules["native_group_norm_backward"] = {lowerGroupNormBackward};
  rules["native_batch_norm_backward"] = {lowerBatchNormBackward};
}

} // namespace aten_aot::lowering
