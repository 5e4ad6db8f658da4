//===- Spans.cpp - The memory that some iterations touch ------------------===//

#include "Utils/Spans.h"

using namespace aten_aot;
using namespace mlir;

/// Bounds beyond this say nothing, and might overflow.
static constexpr double kMaxBound = 0x1p36;

namespace {
/// Interval arithmetic, with both ends included.
struct Bounder {
  using Bounds = std::pair<int64_t, int64_t>;

  const Kernel &kernel;
  const Box &box;
  bool isUnknown = false;

  Bounds bound(const Atom *atom);
  Bounds bound(const IndexExpr &expr);
};
} // namespace

Bounder::Bounds Bounder::bound(const Atom *atom) {
  for (auto [loop, span] : llvm::zip_equal(kernel.getLoops(), box))
    if (loop.getAtom() == atom)
      return {span.begin, span.end - 1};
  auto [low, high] = bound(atom->lhs);
  auto [otherLow, otherHigh] = bound(atom->rhs);
  if (atom->kind == Atom::Min)
    return {std::min(low, otherLow), std::min(high, otherHigh)};
  if (atom->kind == Atom::Max)
    return {std::max(low, otherLow), std::max(high, otherHigh)};
  if (atom->kind == Atom::FloorDiv && otherLow == otherHigh && otherLow > 0)
    return {llvm::divideFloorSigned(low, otherLow),
            llvm::divideFloorSigned(high, otherLow)};
  isUnknown = true;
  return {};
}

static double getMagnitude(Bounder::Bounds bounds) {
  return std::max(std::abs(static_cast<double>(bounds.first)),
                  std::abs(static_cast<double>(bounds.second)));
}

Bounder::Bounds Bounder::bound(const IndexExpr &expr) {
  Bounds sum;
  for (const IndexExpr::Term &term : expr.getTerms()) {
    Bounds part{term.coefficient, term.coefficient};
    for (const Atom *factor : term.factors) {
      auto [low, high] = bound(factor);
      isUnknown |= getMagnitude(part) * getMagnitude({low, high}) > kMaxBound;
      if (isUnknown)
        return {};
      part = std::minmax({part.first * low, part.first * high,
                          part.second * low, part.second * high});
    }
    sum = {sum.first + part.first, sum.second + part.second};
  }
  return sum;
}

static std::optional<Span>
getSpan(const Kernel &kernel, const Box &box,
        function_ref<bool(const MemoryAccess &)> filter) {
  Bounder bounder{kernel, box};
  Span span{INT64_MAX, INT64_MIN};
  for (const MemoryAccess &access :
       llvm::make_filter_range(kernel.getAccesses(), filter)) {
    auto [low, high] = bounder.bound(access.offset);
    int64_t bytes = getElementBytes(getElementTypeOrSelf(access.tensor));
    span = {std::min(span.begin, low * bytes),
            std::max(span.end, (high + 1) * bytes)};
  }
  return bounder.isUnknown || span.begin > span.end ? std::nullopt
                                                    : std::optional(span);
}

Box aten_aot::getWholeBox(const Kernel &kernel) {
  return llvm::map_to_vector<6>(kernel.getSizes(), [](const IndexExpr &size) {
    return Span{0, *size.getConstant()};
  });
}

std::optional<Span> aten_aot::getWrittenSpan(const Kernel &kernel,
                                             const Box &box) {
  return getSpan(kernel, box, std::mem_fn(&MemoryAccess::isWrite));
}

std::optional<Span> aten_aot::getReadSpan(const Kernel &kernel, const Box &box,
                                          ArrayRef<int64_t> inputs) {
  return getSpan(kernel, box, [&](const MemoryAccess &access) {
    auto argument = dyn_cast<BlockArgument>(access.tensor);
    return argument && llvm::is_contained(inputs, argument.getArgNumber());
  });
}
