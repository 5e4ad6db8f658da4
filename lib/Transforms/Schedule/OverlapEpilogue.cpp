//===- OverlapEpilogue.cpp - Finish a tile during the next product --------===//

#include "OverlapEpilogue.h"

#include "TileBuilder.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

namespace {
/// A register tile whose sums wait in the ring.
struct Waiting {
  IndexExpr slot;
  Piece rows, columns;
};

class Overlapper {
public:
  Overlapper(const ContractionKernel &product, GridOp grid)
      : product(product), builder(grid, product.kernel->getContext()) {}

  LogicalResult match(GridOp grid);
  void run();

private:
  Waiting getTile(const IndexExpr &step);
  /// Runs the epilogue on up to `count` of the tile's rows.
  void finish(const Waiting &tile, const IndexExpr &first,
              const IndexExpr &count);

  const ContractionKernel &product;
  TileBuilder builder;
  ProductOp op;
  StoreOp store;
  EpilogueOp epilogue;
  scf::ForOp rowLoop, panelLoop;
  int64_t height = 0, width = 0;
  /// The task's tiles, down and across.
  IndexExpr rowTiles, panels;
};
} // namespace

LogicalResult Overlapper::match(GridOp grid) {
  SmallVector<ProductOp> products;
  grid.walk([&](ProductOp found) { products.push_back(found); });
  auto epilogues = grid.getOps<EpilogueOp>();
  if (products.size() != 1 || !llvm::hasSingleElement(epilogues) ||
      !products.front()->hasOneUse() ||
      !products.front().getMeanwhile().empty() ||
      !findInstruction(products.front().getInstruction())->isOnTiles())
    return failure();
  op = products.front();
  epilogue = *epilogues.begin();
  store = dyn_cast<StoreOp>(*op->user_begin());
  rowLoop = dyn_cast<scf::ForOp>(op->getParentOp());
  panelLoop = rowLoop ? dyn_cast<scf::ForOp>(rowLoop->getParentOp()) : nullptr;
  auto terms =
      panelLoop ? dyn_cast<scf::ForOp>(panelLoop->getParentOp()) : nullptr;
  if (!store || !terms || store.getAddIf() ||
      !matchPattern(terms.getUpperBound(), m_One()) ||
      !store.getBuffer().hasNUses(2) || !epilogue.getSums().hasOneUse() ||
      epilogue.getSums().getDefiningOp<LoadOp>().getBuffer() !=
          store.getBuffer())
    return failure();
  height = op.getType().getDimSize(0);
  width = op.getType().getDimSize(1);
  rowTiles = ceilDiv(builder.parse(epilogue.getRows()), height);
  panels = ceilDiv(builder.parse(epilogue.getColumns()), width);
  return success(
      llvm::all_of(epilogue->getOperands().drop_front(), [&](Value index) {
        return builder.isKnownAt(builder.parse(index), terms);
      }));
}

Waiting Overlapper::getTile(const IndexExpr &step) {
  IndexExpr allPanels = asSize(ceilDiv(product.columns, width));
  IndexExpr panel = builder.bound(floorDiv(step, rowTiles), allPanels);
  IndexExpr first = builder.bound(step - panel * rowTiles,
                                  asSize(ceilDiv(product.rows, height))) *
                    height;
  IndexExpr number = builder.bound(
      floorDiv(builder.parse(epilogue.getColumn()), width) + panel, allPanels);
  return {
      builder.bound(floorMod(step, 2), 2),
      {builder.parse(epilogue.getRow()) + first,
       builder.bound(minOf(builder.parse(epilogue.getRows()) - first, height),
                     height + 1)},
      builder.getPiece(product.columns, width, number,
                       findInstruction(op.getInstruction())->columns)};
}

void Overlapper::finish(const Waiting &tile, const IndexExpr &first,
                        const IndexExpr &count) {
  Value sums = LoadOp::create(builder, op.getType(), store.getBuffer(),
                              builder.indices({tile.slot * height + first, 0}));
  IndexExpr rows = builder.bound(
      maxOf(minOf(count, tile.rows.count - first), 0), height + 1);
  SmallVector<Value> at = builder.indices(
      {builder.parse(epilogue.getBatch()), tile.rows.begin + first,
       tile.columns.begin, rows, tile.columns.count});
  int64_t vectors = width / findInstruction(op.getInstruction())->columns;
  EpilogueOp::create(builder, sums, at[0], at[1], at[2], at[3], at[4],
                     std::min<uint64_t>(epilogue.getInterleave(), vectors));
}

void Overlapper::run() {
  store.getBuffer().setType(
      MemRefType::get({2 * height, width}, op.getType().getElementType()));
  builder.setInsertionPoint(op);
  IndexExpr step = builder.parse(panelLoop.getInductionVar()) * rowTiles +
                   builder.parse(rowLoop.getInductionVar());
  store.getOffsetsMutable().assign(
      builder.indices({floorMod(step, 2) * height, 0}));
  Waiting last = getTile(maxOf(step - 1, 0));
  // The first product has nothing to finish.
  last.rows.count = builder.bound(last.rows.count * minOf(step, 1), height + 1);

  Type index = builder.getIndexType();
  Block *body = builder.createBlock(&op.getMeanwhile(), {}, {index, index},
                                    {op.getLoc(), op.getLoc()});
  IndexExpr share = ceilDiv(height, builder.parse(body->getArgument(1)));
  finish(last, builder.parse(body->getArgument(0)) * share, share);

  builder.setInsertionPoint(epilogue);
  finish(getTile(panels * rowTiles - 1), 0, height);
  Operation *load = epilogue.getSums().getDefiningOp();
  epilogue.erase();
  load->erase();
}

LogicalResult cpu::overlapEpilogue(const ContractionKernel &product,
                                   GridOp grid) {
  Overlapper overlapper(product, grid);
  if (failed(overlapper.match(grid)))
    return failure();
  overlapper.run();
  return success();
}
