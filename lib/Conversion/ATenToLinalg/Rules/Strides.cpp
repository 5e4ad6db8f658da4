//===- Strides.cpp - Windows with any strides -----------------------------===//
//
// A value has no memory around it, so these ops compile only in the form that
// the importer gives them: on a vector that starts where the window does.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

static void lowerStrided(Lowering &op) {
  Shape shape = op.getIndices("size");
  Indices strides = op.getIndices("stride");
  IndexExpr extent = 1;
  for (auto [size, stride] : llvm::zip_equal(shape, strides)) {
    op.requireAtMost(0, minOf(size, stride),
                     "sizes and strides that are not negative");
    size = asSize(size);
    extent = extent + (size - 1) * stride;
  }
  op.requireAtMost(extent * minOf(product(shape), 1), op.shapeOf("self")[0],
                   "a window that fits");
  auto locate = [&](IndexRange at) { return Indices{dot(at, strides)}; };
  if (!op.has("src"))
    return op.view(shape, locate);

  op.requireEqual(op.shapeOf("src"), shape, "'src' to fill the window");
  op.result(op.scatter(
      op.copySelf(), shape,
      [&](Body &body, IndexRange at) {
        return Lowering::Place{locate(at), body.boolean(true)};
      },
      [&](Element old, IndexRange at) {
        return read(old.getBody(), op["src"], at);
      }));
}

/// Whether each step may be no longer than what the shorter steps reach.
static bool mayOverlap(const aten::Invocation &op) {
  SmallVector<std::pair<int64_t, int64_t>> steps;
  for (auto [stride, size] :
       llvm::zip(op["stride"].getInts(), op["size"].getInts()))
    if (size != 0 && size != 1)
      steps.emplace_back(stride, size);
  llvm::sort(steps);
  double reach = 0;
  for (auto [stride, size] : steps) {
    if (ShapedType::isDynamic(stride) || static_cast<double>(stride) <= reach)
      return true;
    reach += ShapedType::isDynamic(size)
                 ? INFINITY
                 : static_cast<double>(stride) * static_cast<double>(size - 1);
  }
  return false;
}

static aten::Objection checkWindow(const aten::Invocation &op) {
  if (op["self"].getRank() != 1 || op["storage_offset"])
    return "it depends on the memory around a tensor";
  if (op.has("src") && mayOverlap(op))
    return "its window may overlap itself";
  return std::nullopt;
}

void addStrideRules(RuleTable &rules) {
  rules["as_strided"] = {.lower = lowerStrided,
                         .check = checkWindow,
                         .isView = true,
                         .repeatsElements = true};
  rules["as_strided_scatter"] = {
      .lower = lowerStrided, .check = checkWindow, .updatesSelf = true};
}

} // namespace aten_aot::lowering
