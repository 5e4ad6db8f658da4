//===- PoolingGradients.cpp - The backward ops of pooling -----------------===//

#include "Pooling.h"

using namespace mlir;

namespace aten_aot::lowering {

static void requireGradient(Lowering &op, IndexRange pooled) {
  op.requireEqual(op.shapeOf("grad_output"), pooled,
                  "a gradient with the sizes of the output");
}

/// A scatter, since eager follows an index even out of its window. It skips -1.
static void scatterToMaxima(Lowering &op, size_t rank) {
  Shape shape = op.getResultShape(op.shapeOf("self"));
  Shape pooled = op.shapeOf("grad_output");
  op.requireShape("indices", pooled);
  op.requireEqual(IndexRange(pooled).drop_back(rank),
                  IndexRange(shape).drop_back(rank),
                  "a gradient with the batch and channels of 'self'");
  IndexRange plane = IndexRange(shape).take_back(rank);
  op.requireAtMost(1, product(plane), "sizes above 0");

  auto locate = [&](Body &body, IndexRange at) {
    Element index = read(body, op["indices"], at);
    Element isValid =
        (index >= 0) & (index < Element(body, body.integer(product(plane))));
    body.checkIndex((isValid | (index == -1)).getValue(),
                    ("index out of range in aten." + op.getName()).str());
    Indices place(at.drop_back(rank));
    place.append(delinearize(
        minOf(maxOf(body.asIndex(index.getValue()), 0), product(plane) - 1),
        plane));
    return Lowering::Place{place, isValid.getValue()};
  };
  Value zeros = op.draft(shape, [&](Body &body, IndexRange) {
    return Element::constant(body, 0, op.getDType());
  });
  op.result(op.scatter(zeros, pooled, locate, [&](Element old, IndexRange at) {
    Element gradient = read(old.getBody(), op["grad_output"], at).widen();
    return old.widen() + gradient;
  }));
}

static void lowerMaxPoolBackward(Lowering &op) {
  SlidingWindows windows(op);
  requireGradient(op, windows.shape);
  scatterToMaxima(op, windows.extent.size());
}

/// Each element sums the shares of the `windows` that it lies in, which are
/// themselves a window of `owners`.
static void gatherShares(Lowering &op, const Windows &windows,
                         const Windows &owners) {
  requireGradient(op, windows.shape);
  Type dtype = getWidened(op.getDType());
  Value shares =
      op.map(op.shapeOf("grad_output"), dtype, [&](Body &body, IndexRange at) {
        Element gradient = read(body, op["grad_output"], at).widen();
        return gradient /
               Element(body, body.real(getDivisor(op, windows, at), dtype));
      });
  Value sums = foldWindows(op, owners, Fold::Sum, dtype,
                           [&](Body &body, IndexRange, IndexRange window) {
                             return read(body, shares, window);
                           });
  op.result(owners.shape,
            [&](Body &body, IndexRange at) { return read(body, sums, at); });
}

static void lowerAveragePoolBackward(Lowering &op) {
  SlidingWindows windows(op);
  Shape pooled = op.shapeOf("grad_output");
  IndexRange counts = IndexRange(pooled).take_back(windows.extent.size());
  Windows owners{op.shapeOf("self"), {}, nullptr};
  for (auto [kernel, stride] : llvm::zip(windows.extent, windows.stride))
    owners.extent.push_back(ceilDiv(kernel, stride));
  owners.getSpan = [&](size_t dim, const IndexExpr &index) -> Windows::Span {
    IndexExpr position = index + windows.padding[dim];
    const IndexExpr &stride = windows.stride[dim];
    IndexExpr first = floorDiv(position - windows.extent[dim], stride) + 1;
    if (exactDiv(windows.extent[dim], stride))
      return {first, 1, counts[dim]};
    return {first, 1, minOf(floorDiv(position, stride) + 1, counts[dim])};
  };
  gatherShares(op, windows, owners);
}

/// The even windows of m over n elements hold i just when those of n over m
/// elements hold it the other way round.
static void lowerAdaptiveAveragePoolBackward(Lowering &op, size_t rank) {
  Shape self = op.shapeOf("self"), pooled = op.shapeOf("grad_output");
  gatherShares(op, getEvenWindows(self, IndexRange(pooled).take_back(rank)),
               getEvenWindows(pooled, IndexRange(self).take_back(rank)));
}

void addPoolingGradientRules(RuleTable &rules) {
  for (size_t rank : {2, 3}) {
    std::string pool = "_pool" + std::to_string(rank) + "d";
    rules["max" + pool + "_with_indices_backward"] = {lowerMaxPoolBackward};
    rules["adaptive_max" + pool + "_backward"] = {
        [rank](Lowering &op) { scatterToMaxima(op, rank); }};
    rules["avg" + pool + "_backward"] = {lowerAveragePoolBackward,
                                         checkAveragePool};
    rules["_adaptive_avg" + pool + "_backward"] = {
        [rank](Lowering &op) { lowerAdaptiveAveragePoolBackward(op, rank); },
        checkAveragePool};
  }
}

} // namespace aten_aot::lowering
