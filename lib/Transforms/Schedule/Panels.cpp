//===- Panels.cpp - Copy what a right factor reads into panels ------------===//

#include "Panels.h"

#include "Utils/Copies.h"

using namespace aten_aot;
using namespace mlir;

static Value getByte(Body &body, Type type, int64_t value) {
  return arith::ConstantIntOp::create(body, type, value);
}

/// One half of a byte. LLVM would keep vectors of bytes for arithmetic that a
/// float's widening follows, which takes shuffles.
static Value takeNibble(Body &body, const PanelLayout &layout, Value pair,
                        const IndexExpr &half) {
  Type byte = pair.getType();
  Type type = layout.computesInBytes ? byte : body.getI32Type();
  pair = body.widen(pair, type, body.getIntegerType(8, /*isSigned=*/false));
  Value shift = body.widen(body.integer(half * 4), type);
  Value shifted = arith::ShRUIOp::create(body, pair, shift);
  return body.widen(
      arith::AndIOp::create(body, shifted, getByte(body, type, 15)), byte);
}

/// Whether only the call decides `index`, and no loop.
static bool isChoice(const IndexExpr &index) {
  return !index.getConstant() && !index.isVarying();
}

Read aten_aot::lookThroughChoice(IndexContext &context,
                                 const Constants &constants, const Read &read) {
  if (constants.contains(read.tensor) ||
      !cast<ShapedType>(read.tensor.getType()).hasStaticShape())
    return read;
  Read source = lookThroughCopies(context, read);
  bool hasOtherSymbols = false;
  for (const IndexExpr &index : source.indices)
    if (!isChoice(index))
      index.walk([&](const Atom *atom) {
        hasOtherSymbols |= atom->kind == Atom::Symbol;
      });
  return constants.isPackable(source.tensor) && !hasOtherSymbols ? source
                                                                 : read;
}

Value aten_aot::readFromPanels(TensorBuilder &builder, Body &body,
                               const PanelLayout &layout, IndexRange sizes,
                               IndexRange loops, const Read &read) {
  IndexContext &context = builder.getIndexContext();
  const IndexExpr &column = loops[kColumn], &columns = sizes[kColumn];
  if (!layout.isPlain && !variesAlong(read.indices, column))
    return body.read(read.tensor, read.indices);

  Shape periods;
  for (size_t loop : llvm::seq<size_t>(kFirstReduced, loops.size()))
    periods.push_back(layout.isPlain ? 1
                                     : findPeriod(context, read.indices,
                                                  loops[loop], sizes[loop]));
  bool hasEachTerm = periods.back() == 1 && sizes.back() != 1;
  int64_t adjacent = hasEachTerm ? layout.terms : 1;
  int64_t halves = hasEachTerm && holdsNibbles(read.tensor) ? 2 : 1;
  periods.back() = periods.back() * adjacent * halves;

  bool hasBatch = variesAlong(read.indices, loops[kBatch]);
  Shape batchShape = {hasBatch ? sizes[kBatch] : 1};
  Indices batch = {hasBatch ? loops[kBatch] : 0};
  SmallVector<size_t> chosenDims;
  for (auto [dim, index] : llvm::enumerate(read.indices))
    if (layout.isConstant && isChoice(index)) {
      chosenDims.push_back(dim);
      batchShape.push_back(builder.shapeOf(read.tensor)[dim]);
      batch.push_back(index);
    }
  IndexExpr panel = floorDiv(column, layout.columns);
  Shape shape = {product(batchShape), ceilDiv(columns, layout.columns)};
  Indices indices = {linearize(batch, batchShape), panel};
  for (auto [loop, size, period] :
       llvm::zip_equal(loops.drop_front(kFirstReduced),
                       sizes.drop_front(kFirstReduced), periods)) {
    shape.push_back(period == size ? 1 : ceilDiv(size, period));
    indices.push_back(period == size ? 0 : floorDiv(loop, period));
  }
  shape.append({layout.columns, adjacent});
  indices.append(
      {column - panel * layout.columns, floorMod(loops.back(), adjacent)});

  // Padding may hold anything. A mask keeps adjacent reads in vectors, and a
  // clamp keeps the others fit for a transposed tile. Arithmetic might divide
  // by the zeros that a mask leaves.
  bool isMasked =
      layout.isPlain &&
      estimateStride(getOffset(context, lookThroughCopies(context, read)),
                     column.getAtom()) <= 1;
  auto copyElement = [&](Body &copy, IndexRange at, int64_t half) {
    IndexExpr source = at[1] * layout.columns + at.end()[-2];
    Indices inBatch = delinearize(at[0], batchShape);
    Indices values = {inBatch[0], 0,
                      isMasked ? source : minOf(source, columns - 1)};
    for (auto [index, period] : llvm::zip(at.drop_front(2), periods))
      values.push_back(index * period);
    IndexExpr term = values.back() + half * adjacent + at.back();
    values.back() = hasEachTerm && !exactDiv(sizes.back(), periods.back())
                        ? minOf(term, sizes.back() - 1)
                        : term;
    Factor element{read.tensor,
                   substitute(read.indices, pairLoops(loops, values))};
    for (auto [dim, index] :
         llvm::zip_equal(chosenDims, llvm::drop_begin(inBatch)))
      element.indices[dim] = index;
    if (isMasked)
      element.bounds.push_back(columns - 1 - source);
    if (layout.isPlain && layout.realTerms)
      element.bounds.push_back(*layout.realTerms - 1 - term);
    return element.read(copy);
  };
  Value packed =
      builder.map(shape, getElementTypeOrSelf(read.tensor),
                  [&](Body &copy, IndexRange at) -> Value {
                    Value low = copyElement(copy, at, 0);
                    if (halves == 1)
                      return low;
                    Value high = copyElement(copy, at, 1);
                    high = arith::ShLIOp::create(
                        copy, high, getByte(copy, high.getType(), 4));
                    return arith::OrIOp::create(copy, low, high);
                  });
  fixDimOrder(packed, {});
  Value element = body.read(packed, indices);
  if (halves == 1)
    return element;
  return takeNibble(body, layout, element,
                    floorMod(floorDiv(loops.back(), adjacent), 2));
}
