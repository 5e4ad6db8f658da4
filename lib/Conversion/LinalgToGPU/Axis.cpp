//===- Axis.cpp - Neighbouring loops, as one run of vectors ---------------===//

#include "Axis.h"

#include "aten-aot/Support/Layout.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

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

Indices Axis::getLoops(const IndexExpr &vector, const Lanes &lanes) const {
  IndexExpr lane = width == 1 ? 0 : lanes.getIndex();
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
  Lanes lanes{context.createLoop(axis.width).getAtom(), {}};
  Indices values = axis.getLoops(context.createLoop(axis.getVectors()), lanes);
  if (axis.head)
    values.back() = values.back() + *axis.head;
  Substitution point;
  for (auto [loop, value] : llvm::zip_equal(loops, values))
    point[loop.getAtom()] = value;
  return llvm::all_of(accesses, [&](const MemoryAccess &access) {
    IndexExpr offset = access.offset.substitute(point);
    if (!offset.dependsOn(lanes.lane))
      return true;
    IndexExpr first = offset - lanes.getIndex();
    return !first.dependsOn(lanes.lane) && requireMultiple(axis, first);
  });
}

/// The widest elements fill a vector. Narrower ones then take smaller accesses,
/// whereas two accesses for one vector would each use half of every sector.
static int64_t getFullWidth(ArrayRef<MemoryAccess> accesses) {
  int64_t bytes = 1;
  for (const MemoryAccess &access : accesses)
    bytes = std::max<int64_t>(
        bytes, getElementBytes(getElementTypeOrSelf(access.tensor)));
  return kVectorBytes / bytes;
}

SmallVector<Axis, 2> cuda::planAxis(Kernel &kernel, IndexRange loops,
                                    ArrayRef<MemoryAccess> accesses,
                                    AxisOptions options) {
  Shape sizes = llvm::map_to_vector<4>(
      loops, [](const IndexExpr &loop) { return loop.getAtom()->lhs; });
  IndexExpr total = product(sizes);

  auto tryWidth = [&](int64_t width, bool crossesRows) -> std::optional<Axis> {
    Axis axis(sizes);
    axis.width = width;
    axis.crossesRows = crossesRows;
    bool divides = (crossesRows && options.allowsTail) ||
                   requireMultiple(axis, crossesRows ? total : sizes.back());
    if (!divides || total.getConstant().value_or(width) < width ||
        !requireAligned(axis, kernel.getContext(), loops, accesses))
      return std::nullopt;
    return axis;
  };

  SmallVector<Axis, 2> plans;
  int64_t widest = std::min(getFullWidth(accesses), options.maxWidth);
  for (int64_t width = widest; width > 1 && !loops.empty(); width /= 2) {
    for (bool crossesRows : {false, true}) {
      // A single loop has no rows, and a tail spares it any assumption.
      if (!crossesRows && loops.size() == 1)
        continue;
      std::optional<Axis> axis = tryWidth(width, crossesRows);
      if (axis && axis->multiples.empty()) {
        plans.push_back(*axis);
        return plans;
      }
      if (axis && plans.empty())
        plans.push_back(*axis);
    }
  }
  plans.emplace_back(sizes);
  return plans;
}

std::optional<Axis> cuda::planSkewedAxis(Kernel &kernel, const IndexExpr &loop,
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
  double largest = 0;
  for (const MemoryAccess &access : kernel.getAccesses())
    largest = std::max(largest, estimateTraffic(kernel, access));
  return llvm::filter_to_vector(
      kernel.getAccesses(), [&](const MemoryAccess &access) {
        return 4 * estimateTraffic(kernel, access) > largest;
      });
}

bool cuda::isPlainRead(const MemoryAccess &access) {
  return !access.isWrite && !access.conditional &&
         !dependsOnData(access.offset);
}
