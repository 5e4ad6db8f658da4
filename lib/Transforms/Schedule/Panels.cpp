//===- Panels.cpp - Copy what a right factor reads into panels ------------===//

#include "Panels.h"

#include "Utils/Copies.h"

using namespace aten_aot;
using namespace mlir;

/// How many consecutive values of `loop` read the same element, as the terms of
/// a group do its scale.
static IndexExpr findPeriod(IndexContext &context, IndexRange indices,
                            const IndexExpr &loop, const IndexExpr &size) {
  if (!variesAlong(indices, loop))
    return size;
  IndexExpr period = 1;
  auto consider = [&](const Atom *atom) {
    if (atom->kind != Atom::FloorDiv || !atom->rhs.getConstant() ||
        !isKnownLess(period, atom->rhs))
      return;
    IndexExpr within = context.createLoop(atom->rhs);
    IndexExpr run = context.createLoop(asSize(ceilDiv(size, atom->rhs)));
    if (llvm::none_of(indices, [&](const IndexExpr &index) {
          return variesAlong(
              index.substitute({{loop.getAtom(), run * atom->rhs + within}}),
              within);
        }))
      period = atom->rhs;
  };
  for (const IndexExpr &index : indices)
    index.walk(consider);
  return period;
}

Read aten_aot::packInPanels(TensorBuilder &builder, const PanelLayout &layout,
                            IndexRange sizes, IndexRange loops,
                            const Read &read) {
  IndexContext &context = builder.getIndexContext();
  const IndexExpr &column = loops[kColumn], &columns = sizes[kColumn];
  if (!layout.isPlain && !variesAlong(read.indices, column))
    return read;

  bool hasBatch = variesAlong(read.indices, loops[kBatch]);
  IndexExpr panel = floorDiv(column, layout.columns);
  Shape shape = {hasBatch ? sizes[kBatch] : 1,
                 ceilDiv(columns, layout.columns)};
  Indices indices = {hasBatch ? loops[kBatch] : 0, panel};
  Shape periods;
  for (size_t loop : llvm::seq<size_t>(kFirstReduced, loops.size())) {
    if (layout.isPlain)
      periods.push_back(loop + 1 == loops.size() ? layout.terms : 1);
    else
      periods.push_back(
          findPeriod(context, read.indices, loops[loop], sizes[loop]));
    bool isWhole = periods.back() == sizes[loop];
    shape.push_back(isWhole ? 1 : ceilDiv(sizes[loop], periods.back()));
    indices.push_back(isWhole ? 0 : floorDiv(loops[loop], periods.back()));
  }
  shape.append({layout.columns, layout.terms});
  indices.append(
      {column - panel * layout.columns, floorMod(loops.back(), layout.terms)});

  // Padding may hold anything. A mask keeps adjacent reads in vectors, and a
  // clamp keeps the others fit for a transposed tile. Arithmetic might divide
  // by the zeros that a mask leaves.
  bool isMasked =
      layout.isPlain &&
      estimateStride(getOffset(context, lookThroughCopies(context, read)),
                     column.getAtom()) <= 1;
  auto copyElement = [&](Body &body, IndexRange at) {
    IndexExpr source = at[1] * layout.columns + at.end()[-2];
    Indices values = {at[0], 0, isMasked ? source : minOf(source, columns - 1)};
    for (auto [index, period] : llvm::zip(at.drop_front(2), periods))
      values.push_back(index * period);
    values.back() = values.back() + at.back();
    Substitution point = pairLoops(loops, values);

    Factor element{read.tensor, read.indices};
    for (IndexExpr &index : element.indices)
      index = index.substitute(point);
    if (isMasked)
      element.bounds.push_back(columns - 1 - source);
    return element.read(body);
  };
  Value packed =
      builder.map(shape, getElementTypeOrSelf(read.tensor), copyElement);
  fixDimOrder(packed, {});
  return {packed, indices};
}
