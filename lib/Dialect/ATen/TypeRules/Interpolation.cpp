//===- Interpolation.cpp - Type rules for resizing and sampling -----------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace aten_aot::aten {

static int64_t scaleSize(TypeChecker &op, int64_t size, double factor) {
  double scaled = factor * static_cast<double>(isStatic(size) ? size : 1);
  if (!op.require(factor > 0 && scaled <= kLargestSize,
                  "expected a scale factor that gives a size, got {0}", factor))
    return 1;
  return isStatic(size) ? static_cast<int64_t>(scaled) : size;
}

/// Each name has one digit, in "1d", "2d" or "3d".
static int64_t countAxes(TypeChecker &op) {
  return op.getName().drop_until(llvm::isDigit).front() - '0';
}

void checkResize(TypeChecker &op) {
  int64_t rank = countAxes(op);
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

void checkGridSampler(TypeChecker &op) {
  int64_t rank = countAxes(op);
  Shape image = op.shape("input", rank + 2, rank + 2);
  Shape shape = op.shape("grid", rank + 2, rank + 2);
  Type dtype = op["input"].getDType();
  op.requireFloat(dtype);
  op.requireDType("grid", dtype);
  // Only images have a cubic mode.
  for (auto [name, last] : {std::pair("interpolation_mode", rank == 2 ? 2 : 1),
                            std::pair("padding_mode", 2)})
    op.require(0 <= op[name].getInt() && op[name].getInt() <= last,
               "expected '{0}' from 0 to {1}, got {2}", name, last,
               op[name].getInt());
  op.require(
      mayEqual(shape.back(), rank) && mayEqual(shape[0], image[0]),
      "expected a grid of {0} coordinates for each image of {1}, got {2}", rank,
      describe(image), describe(shape));
  op.require(!llvm::is_contained(ArrayRef(image).drop_front(2), 0),
             "expected sizes above 0, got {0}", describe(image));
  shape.pop_back();
  shape.insert(shape.begin() + 1, image[1]);
  op.result(shape, dtype);
}

} // namespace aten_aot::aten
