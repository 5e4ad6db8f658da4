//===- Prefetches.cpp - What a CPU's contraction waits for ----------------===//

#include "Prefetches.h"

#include "TileBuilder.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

/// With more vectors of columns, the wait for a row is a small part of its
/// time.
static constexpr double kFewVectors = 8;
/// The products that are assumed to share a panel, where the rows are dynamic.
static constexpr int64_t kFewProducts = 4;

static bool isFar(const ContractionKernel &product, Value tensor,
                  const IndexExpr &offset) {
  return variesAlong(offset, product.row) && !dependsOnData(offset) &&
         estimateFootprint(offset) *
                 getElementBytes(getElementTypeOrSelf(tensor)) >
             static_cast<double>(product.target.getCPU().getL2Bytes()) / 2;
}

bool cpu::paysToPrefetchLhs(const ContractionKernel &product) {
  // With AVX-512, a depthwise tile is over before its prefetches have paid.
  if (!product.lhs ||
      (product.isGrouped && product.target.getCPU().getVectorBits() >= 512))
    return false;
  const IndexExpr &offset = product.lhs->indices.front();
  auto lanes = static_cast<double>(
      product.target.getCPU().getLanes(product.op.getSumType()));
  return isFar(product, product.lhs->tensor, offset) &&
         (product.isGrouped ||
          (product.columns.estimate() <= kFewVectors * lanes &&
           offset.getCoefficient(product.kernel->getLoops().back().getAtom()) ==
               IndexExpr(1)));
}

SmallVector<const MemoryAccess *>
cpu::getFarEpilogueAccesses(const ContractionKernel &product) {
  SmallVector<Value> factors = getReadTensors(product.op);
  SmallVector<const MemoryAccess *> far;
  for (const MemoryAccess &access : product.kernel->getAccesses())
    if (!llvm::is_contained(factors, access.tensor) &&
        isFar(product, access.tensor, access.offset) &&
        access.offset.getCoefficient(product.column.getAtom()) == IndexExpr(1))
      far.push_back(&access);
  return far;
}

namespace {
/// Works on the loops that TileContraction.cpp draws.
class Prefetcher {
public:
  Prefetcher(const ContractionKernel &product, GridOp grid)
      : product(product), builder(grid, product.kernel->getContext()) {}

  LogicalResult match(GridOp grid);
  void prefetchLhs(ProductOp op);
  void prefetchRhs();
  void prefetchEpilogue(ProductOp op);

  SmallVector<ProductOp> products;

private:
  const ContractionKernel &product;
  TileBuilder builder;
  /// The loops over K tiles and over panels.
  scf::ForOp terms, panels;
  FactorOp rhs;
  /// The rows that the task has.
  IndexExpr rowCount;
  int64_t blockRows = 0, blockPanels = 0, height = 0, width = 0;
};
} // namespace

LogicalResult Prefetcher::match(GridOp grid) {
  grid.walk([&](ProductOp op) { products.push_back(op); });
  auto epilogues = grid.getOps<EpilogueOp>();
  if (products.empty() || !llvm::hasSingleElement(epilogues))
    return failure();
  rhs = products.front().getRhs().getDefiningOp<FactorOp>();
  // Some products may read the panel in place, and others its staged copy.
  auto isSamePanel = [&](ProductOp op) {
    auto other = op.getRhs().getDefiningOp<FactorOp>();
    return other->getBlock() == rhs->getBlock() &&
           other.getColumn() == rhs.getColumn();
  };
  panels = dyn_cast<scf::ForOp>(rhs->getParentOp());
  terms = panels ? dyn_cast<scf::ForOp>(panels->getParentOp()) : nullptr;
  EpilogueOp epilogue = *epilogues.begin();
  if (!terms || llvm::any_of(products, [&](ProductOp op) {
        return !isSamePanel(op) || op.getNext() || !op->hasOneUse() ||
               !isa<StoreOp>(*op->user_begin());
      }))
    return failure();
  for (ProductOp op : products)
    height = std::max(height, op.getType().getDimSize(0));
  width = rhs.getType().getDimSize(0);
  ArrayRef<int64_t> block = epilogue.getSums().getType().getShape();
  blockRows = block[0];
  blockPanels = llvm::divideCeilSigned(block[1], width);
  rowCount = builder.parse(epilogue.getRows());
  return builder.isKnownAt(rowCount, terms) &&
                 builder.isKnownAt(builder.parse(panels.getUpperBound()), terms)
             ? success()
             : failure();
}

/// Each panel asks for its share of what comes next in the tile's rows: their
/// next K tile, or after the last the rows of the next task.
void Prefetcher::prefetchLhs(ProductOp op) {
  auto lhs = op.getLhs().getDefiningOp<FactorOp>();
  if (!lhs.getRowOffsets() || product.row == 0)
    return;
  builder.setInsertionPoint(op);
  int64_t innerTerms = lhs.getType().getDimSize(2);
  int64_t count = llvm::divideCeilSigned(innerTerms, blockPanels);
  IndexExpr start = builder.parse(panels.getInductionVar()) * count;
  if (product.isGrouped) {
    count = width;
    start = builder.parse(rhs.getColumn());
  }
  int64_t rowStride = std::lround(
      estimateStride(product.lhs->indices.front(), product.row.getAtom()));
  Value ahead = builder.index(rowCount * rowStride);
  if (product.innerSize != innerTerms) {
    IndexExpr next = builder.parse(lhs.getInner()) + innerTerms;
    Value continues = builder.isLess(next, product.innerSize);
    ahead =
        arith::SelectOp::create(builder, continues, builder.index(next), ahead);
  }
  builder.forEach(lhs.getType().getDimSize(0), [&](const IndexExpr &row) {
    Value offset = LoadOp::create(
        builder, builder.getIndexType(), lhs.getRowOffsets(),
        builder.indices(
            {product.taps - 1, builder.parse(lhs.getFirstLine()) + row}));
    PrefetchOp::create(
        builder, product.lhs->tensor,
        builder.index(builder.parse(offset) + builder.parse(ahead) + start),
        count);
  });
}

/// The products of a panel share out the fetching of the next one. After a
/// task's last comes the first of the next task.
void Prefetcher::prefetchRhs() {
  if (!product.rhsRead)
    return;
  builder.setInsertionPointAfter(rhs);
  IndexExpr kTiles = builder.parse(terms.getUpperBound());
  IndexExpr panelCount = builder.parse(panels.getUpperBound());
  IndexExpr panel = builder.parse(panels.getInductionVar());
  IndexExpr step =
      builder.parse(terms.getInductionVar()) * panelCount + panel + 1;
  IndexExpr round = builder.bound(floorDiv(step, panelCount), kTiles + 1);
  IndexExpr isNextTask = builder.bound(floorDiv(round, kTiles), 2);
  IndexExpr nextPanel = builder.bound(
      step - round * panelCount + isNextTask * panelCount, 2 * blockPanels);
  IndexExpr nextKTile = builder.bound(round - isNextTask * kTiles, kTiles);

  Value column = builder.index(builder.parse(rhs.getColumn()) +
                               (nextPanel - panel) * width);
  auto next = cast<FactorOp>(builder.cloneAt(rhs, terms, nextKTile));
  next.getColumnMutable().assign(column);
  next.getBufferMutable().clear();
  next.getFirstLineMutable().clear();
  Value shares = builder.index(ceilDiv(rowCount, height));

  // Then the panels are read once, from first byte to last.
  bool isStreamed = blockPanels == 1 && isKnownLess(product.rows, height + 1) &&
                    !rhs.isStaged();
  int64_t sharers = product.rows.getConstant()
                        ? std::max<int64_t>(blockRows / height, 1)
                        : kFewProducts;
  int64_t termBytes =
      width * getElementBytes(getElementTypeOrSelf(product.rhsRead->tensor)) /
      product.rhsPacking;
  for (ProductOp op : products) {
    builder.setInsertionPoint(op);
    IndexExpr row =
        builder.parse(op.getLhs().getDefiningOp<FactorOp>().getRow());
    IndexExpr first = builder.parse(rhs.getRow());
    op.getNextMutable().assign(isStreamed ? op.getRhs() : next);
    op.getShareMutable().assign(builder.index(floorDiv(row - first, height)));
    op.getSharesMutable().assign(shares);
    op.setLines(
        llvm::divideCeil(op.getUnroll() * termBytes, kCacheLine * sharers));
  }
  if (next.use_empty())
    next.erase();
}

/// During the last K tile, each product asks for what the epilogue will touch
/// in its place.
void Prefetcher::prefetchEpilogue(ProductOp op) {
  SmallVector<const MemoryAccess *> far = cpu::getFarEpilogueAccesses(product);
  if (far.empty())
    return;
  auto lhs = op.getLhs().getDefiningOp<FactorOp>();
  builder.setInsertionPoint(op);
  Value isLast = builder.isLess(builder.parse(terms.getUpperBound()) - 2,
                                builder.parse(terms.getInductionVar()));
  builder.when(isLast, [&] {
    builder.forEach(lhs.getType().getDimSize(0), [&](const IndexExpr &row) {
      Indices point = product.getLoops({builder.parse(lhs.getBatch()),
                                        builder.parse(lhs.getRow()) + row,
                                        builder.parse(rhs.getColumn())});
      for (const MemoryAccess *access : far)
        PrefetchOp::create(
            builder, access->tensor,
            builder.index(product.kernel->getValueAt(access->offset, point)),
            width);
    });
  });
}

LogicalResult cpu::addPrefetches(const ContractionKernel &product, GridOp grid,
                                 PipelineAttr pipeline) {
  Prefetcher prefetcher(product, grid);
  if (failed(prefetcher.match(grid)))
    return failure();
  if (pipeline.getPrefetchRhs())
    prefetcher.prefetchRhs();
  for (ProductOp op : prefetcher.products) {
    if (pipeline.getPrefetchLhs())
      prefetcher.prefetchLhs(op);
    if (pipeline.getPrefetchEpilogue())
      prefetcher.prefetchEpilogue(op);
  }
  return success();
}
