//===- Pooling.cpp - Type rules for pooling -------------------------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

/// A list with an item for each of `rank` dimensions, none below `least`.
static Shape getWindowList(TypeChecker &op, StringRef name, int64_t rank,
                           int64_t least) {
  Shape items = op[name].getInts(rank);
  if (!op.require(
          std::ssize(items) == rank && llvm::all_of(items,
                                                    [&](int64_t item) {
                                                      return item >= least ||
                                                             !isStatic(item);
                                                    }),
          "expected '{0}' to hold {1} value(s) of at least {2}, got {3}", name,
          rank, least, describe(items)))
    items.assign(rank, 1);
  return items;
}

/// Checks the windows, and returns the shape that pooling gives.
static Shape pool(TypeChecker &op) {
  int64_t rank = op.getSchema().find("kernel_size")->length;
  Shape shape = op.shape("self", rank + 1, rank + 2);
  Shape kernel = getWindowList(op, "kernel_size", rank, 1);
  Shape stride = op["stride"].getItems().empty()
                     ? kernel
                     : getWindowList(op, "stride", rank, 1);
  Shape padding = getWindowList(op, "padding", rank, 0);
  Shape dilation = op.has("dilation") ? getWindowList(op, "dilation", rank, 1)
                                      : Shape(rank, 1);
  op.require(op["divisor_override"].getInt() != 0,
             "expected a divisor other than 0");

  for (auto [size, window, step, pad, gap] :
       llvm::zip(MutableArrayRef(shape).take_back(rank), kernel, stride,
                 padding, dilation)) {
    int64_t extent = op.add(op.multiply(gap, window - 1), 1);
    op.require(pad <= extent / 2,
               "expected padding of at most half the window {0}, got {1}",
               extent, pad);
    if (!op.ok() || !isStatic(size))
      continue;
    bool roundsUp = op["ceil_mode"].getBool();
    int64_t room = size + 2 * pad - extent + (roundsUp ? step - 1 : 0);
    op.require(size > 0 && room >= 0,
               "expected a window that fits in {0} elements, got {1}",
               size + 2 * pad, extent);
    // The last window may not begin in the padding.
    size = std::min(room, size + pad - 1) / step + 1;
  }
  return shape;
}

void checkPoolBackward(TypeChecker &op) {
  Shape pooled = pool(op);
  op.requireGradient("grad_output", pooled, op["self"].getDType());
  op.requireShape("indices", pooled);
  op.requireDType("indices", IntegerType::get(op.getContext(), 64));
  op.result(op["self"].getShape(), op["self"].getDType());
}

void checkPool(TypeChecker &op) {
  Shape shape = pool(op);
  op.result(shape, op["self"].getDType());
  if (op.getSchema().resultCount == 2)
    op.result(shape, Type(IntegerType::get(op.getContext(), 64)));
}

void checkAdaptivePool(TypeChecker &op) {
  int64_t rank = op.getSchema().find("output_size")->length;
  Shape shape = op.shape("self", rank + 1, rank + 2);
  llvm::copy(getWindowList(op, "output_size", rank, 0), shape.end() - rank);
  op.requireFloat(op["self"].getDType());
  op.result(shape, op["self"].getDType());
  if (op.getSchema().resultCount == 2)
    op.result(shape, Type(IntegerType::get(op.getContext(), 64)));
}

} // namespace aten_aot::aten
