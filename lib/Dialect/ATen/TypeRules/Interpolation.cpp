//===- Interpolation.cpp - The type rule for resizing ---------------------===//

#include "TypeChecker.h"
#include "TypeRules.h"

using namespace mlir;

namespace aten_aot::aten {

static int64_t scaleSize(TypeChecker &op, int64_t size, double factor) {
  double scaled = factor * static_cast<double>(isStatic(size) ? size : 1);
  if (!op.require(factor > 0 && scaled <= largestSize,
                  "expected a scale factor that gives a size, got {0}", factor))
    return 1;
  return isStatic(size) ? static_cast<int64_t>(scaled) : size;
}

void checkResize(TypeChecker &op) {
  // Each name ends in "1d", "2d" or "3d".
  int64_t rank = op.getName().drop_back().back() - '0';
  StringRef input = op.has("self") ? "self" : "input";
  Shape shape = op.shape(input, rank + 2, rank + 2);
  auto factors = op["scale_factors"].getItems();
  Shape sizes = op["output_size"].getInts(op.has("self") ? rank : 1);
  op.require(!op["output_size"] != !op["scale_factors"],
             "expected either 'output_size' or 'scale_factors'");
  if (!op.require(std::ssize(sizes) + std::ssize(factors) == rank,
                  "expected {0} size(s) or scale factor(s)", rank))
    return;

  for (auto [dim, size] :
       llvm::enumerate(MutableArrayRef(shape).take_back(rank))) {
    int64_t resized =
        sizes.empty()
            ? scaleSize(op, size, factors[dim].getNumber().value_or(0))
            : sizes[dim];
    op.require(size != 0 && (resized > 0 || !isStatic(resized)),
               "expected sizes above 0, got {0} to resize to {1}",
               describe(size), describe(resized));
    size = resized;
  }
  op.result(shape, op[input].getDType());
}

} // namespace aten_aot::aten
