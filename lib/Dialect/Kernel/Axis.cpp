//===- Axis.cpp - Neighbouring loops, as one run of vectors ---------------===//

#include "aten-aot/Dialect/Kernel/Axis.h"

#include "aten-aot/Dialect/Kernel/Layout.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

int64_t cuda::countWords(Type elementType) {
  return getElementBytes(elementType) > kWordBytes ? 2 : 1;
}

/// The sizes, with the innermost counted in vectors.
static Shape getVectorSizes(const Axis &axis) {
  Shape sizes = axis.sizes;
  sizes.back() = floorDiv(sizes.back(), axis.width);
  return sizes;
}

IndexExpr Axis::getVectors() const {
  return crossesRows ? floorDiv(product(sizes), width)
                     : product(getVectorSizes(*this));
}

Indices Axis::getLoops(const IndexExpr &vector,
                       const IndexExpr &element) const {
  IndexExpr lane = width == 1 ? 0 : element;
  if (crossesRows)
    return delinearize(vector * width + lane, sizes);
  Indices loops = delinearize(vector, getVectorSizes(*this));
  loops.back() = loops.back() * width + lane;
  return loops;
}

/// Makes each term of `expr` a multiple of the axis's width, by assuming it of
/// dynamic sizes where necessary. Fails if no such assumption would do.
static bool requireMultiple(Axis &axis, const IndexExpr &expr) {
  for (IndexExpr::Term term : expr.getTerms()) {
    if (term.coefficient % axis.width == 0)
      continue;
    llvm::erase_if(term.factors,
                   [](const Atom *atom) { return atom->varying; });
    if (term.factors.empty())
      return false;
    IndexExpr factor(term);
    if (llvm::none_of(axis.multiples, [&](const IndexExpr &multiple) {
          return exactDiv(factor, multiple).has_value();
        }))
      axis.multiples.push_back(factor);
  }
  return true;
}

/// Requires that each access is one element for all lanes, or an aligned
/// vector.
static bool requireAligned(Axis &axis, IndexContext &context, IndexRange loops,
                           ArrayRef<MemoryAccess> accesses) {
  IndexExpr lane = context.createLoop(axis.width);
  Indices values = axis.getLoops(context.createLoop(axis.getVectors()), lane);
  if (axis.head)
    values.back() = values.back() + *axis.head;
  Substitution point = pairLoops(loops, values);
  return llvm::all_of(accesses, [&](const MemoryAccess &access) {
    IndexExpr offset = access.offset.substitute(point);
    if (!offset.dependsOn(lane.getAtom()))
      return true;
    IndexExpr first = offset - lane;
    return !first.dependsOn(lane.getAtom()) && requireMultiple(axis, first);
  });
}

/// The widest elements fill a vector. Narrower ones then take smaller accesses,
/// whereas two accesses for one vector would each use half of every sector.
int64_t cuda::getFullWidth(ArrayRef<MemoryAccess> accesses) {
  int64_t bytes = 1;
  for (const MemoryAccess &access : accesses)
    bytes = std::max<int64_t>(
        bytes, getElementBytes(getElementTypeOrSelf(access.tensor)));
  return kVectorBytes / bytes;
}

std::optional<Axis> cuda::makeAxis(Kernel &kernel, IndexRange loops,
                                   ArrayRef<MemoryAccess> accesses,
                                   int64_t width, bool withinRows,
                                   bool allowsTail) {
  Axis axis(llvm::map_to_vector<4>(
      loops, [](const IndexExpr &loop) { return loop.getAtom()->lhs; }));
  axis.width = width;
  axis.crossesRows = !withinRows;
  if (width > getFullWidth(accesses) ||
      (loops.empty() && (width > 1 || withinRows)))
    return std::nullopt;
  if (width == 1)
    return axis;
  IndexExpr total = product(axis.sizes);
  bool divides = (!withinRows && allowsTail) ||
                 requireMultiple(axis, withinRows ? axis.sizes.back() : total);
  if (!divides || total.getConstant().value_or(width) < width ||
      !requireAligned(axis, kernel.getContext(), loops, accesses))
    return std::nullopt;
  return axis;
}

std::optional<Axis> cuda::makePeeledAxis(Kernel &kernel, const IndexExpr &loop,
                                         ArrayRef<MemoryAccess> accesses) {
  const auto *first = llvm::find_if(accesses, [&](const MemoryAccess &access) {
    return (access.isWrite || isPlainRead(access)) &&
           access.offset.getCoefficient(loop.getAtom()) == IndexExpr(1);
  });
  if (first == accesses.end())
    return std::nullopt;
  Axis axis(loop.getAtom()->lhs);
  axis.width = getFullWidth(accesses);
  IndexExpr start = first->offset - loop;
  axis.head = floorDiv(start + axis.width - 1, axis.width) * axis.width - start;
  if (!requireAligned(axis, kernel.getContext(), loop, accesses) ||
      !axis.multiples.empty())
    return std::nullopt;
  return axis;
}

double cuda::estimateTraffic(const Kernel &kernel, const MemoryAccess &access) {
  // A gather of whole rows may take a new one at every point of the other
  // loops, though its offset names none of them.
  bool gathersRows =
      dependsOnData(access.offset) &&
      llvm::any_of(kernel.getLoops(), [&](const IndexExpr &loop) {
        return access.offset.getCoefficient(loop.getAtom()) == IndexExpr(1);
      });
  return gathersRows ? product(kernel.getSizes()).estimate()
                     : estimateFootprint(access.offset);
}

SmallVector<MemoryAccess> cuda::getLargeAccesses(const Kernel &kernel) {
  // Large is more than a quarter of the largest.
  constexpr double kShare = 0.25;
  double largest = 0;
  for (const MemoryAccess &access : kernel.getAccesses())
    largest = std::max(largest, estimateTraffic(kernel, access));
  return llvm::filter_to_vector(
      kernel.getAccesses(), [&](const MemoryAccess &access) {
        return estimateTraffic(kernel, access) > kShare * largest;
      });
}

int64_t cuda::countStepsInFlight(const Kernel &kernel, const Axis &axis,
                                 ArrayRef<MemoryAccess> accesses) {
  // Beyond these, more steps only cost registers and compile time.
  constexpr int64_t kMaxElements = 16;
  constexpr double kMaxCost = 512;
  int64_t reads = std::max<int64_t>(1, llvm::count_if(accesses, isPlainRead));
  int64_t steps = 1;
  while (steps * reads < kLoadsInFlight) {
    int64_t elements = 2 * steps * axis.width;
    if (elements > kMaxElements ||
        static_cast<double>(elements) * kernel.estimateCost() > kMaxCost)
      break;
    steps *= 2;
  }
  return steps;
}
