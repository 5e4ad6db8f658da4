//===- TileContraction.cpp - The loops around tile products ---------------===//
//
// On both targets, a task computes one block of the result, a K tile at a time.
// A CPU keeps the block's sums on the stack, and reads the factors in place:
//
//   fill the indirection buffer, unless the left factor is staged
//   for each K tile
//     stage the rows, if the schedule says so
//     for each panel
//       stage the panel, likewise
//       for each register tile of rows
//         sums[rows][panel] += lhs[rows][K tile] * rhs[panel][K tile]
//   the epilogue
//
// A GPU keeps them in the registers of its threads, and stages the factors:
//
//   for each K tile
//     copy both factors to shared memory; barrier
//     sums += lhs * rhs; barrier
//   the epilogue
//
//===----------------------------------------------------------------------===//

#include "TileContraction.h"

#include "aten-aot/Dialect/Kernel/GPUTiles.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

namespace {
struct KTile {
  Piece outer, inner;
};

class Tiler {
public:
  Tiler(TileBuilder &builder, const ContractionKernel &product,
        TiledAttr schedule);
  void run();

private:
  void enterTask();
  Piece getRows(const IndexExpr &block);
  /// Those of the task's rows that this thread takes.
  Piece getShare(const Piece &all);
  IndexExpr countKTiles() const;
  KTile getKTile(const IndexExpr &number);
  /// The type in which the instruction takes a factor.
  Type getOperandType(Side side) const;
  /// `size` rows or columns, from the given ones.
  FactorOp buildFactor(Side side, int64_t size, const IndexExpr &row,
                       const IndexExpr &column, const KTile &terms);
  Value buildProduct(Value lhs, Value rhs, Type type, Value addend = nullptr);

  /// Brings a K tile of both factors into their buffers, for all threads.
  void stage(ArrayRef<Value> buffers, const KTile &terms);
  Value buildSumsOnGPU();
  Value buildSumsOnCPU();
  /// Null if the contraction has no mask.
  Value keepsAnyRow(const IndexExpr &first, const IndexExpr &count);
  /// Covers the task's rows with register tiles. `body` gets the height of one,
  /// and its first row within the task. `beforeWhole` gets the number of those
  /// that have the full height.
  void forEachRowTile(function_ref<void(const IndexExpr &)> beforeWhole,
                      function_ref<void(int64_t, const IndexExpr &)> body);
  /// A buffer for so many lines of a K tile.
  Value allocateStaged(Side side, int64_t lines);
  void addPanel(const IndexExpr &kTile, const KTile &terms,
                const IndexExpr &panel);

  TileBuilder &builder;
  const ContractionKernel &product;
  TiledAttr schedule;
  const Instruction &instruction;
  Type sumType;
  int64_t blockRows, blockColumns, tileRows, tileColumns;
  int64_t outerTerms, innerTerms;

  /// The task.
  IndexExpr batch, columnBlock;
  Piece rows, columns;
  /// A CPU's buffers: the sums, and those through which it reads the factors.
  Value sumBuffer, lhsBuffer, rhsBuffer;
};
} // namespace

Tiler::Tiler(TileBuilder &builder, const ContractionKernel &product,
             TiledAttr schedule)
    : builder(builder), product(product), schedule(schedule),
      instruction(*findInstruction(schedule.getInstruction())),
      sumType(product.op.getSumType()), blockRows(schedule.getBlock()[0]),
      blockColumns(schedule.getBlock()[1]), tileRows(schedule.getTile()[0]),
      tileColumns(schedule.getTile()[1]) {
  std::tie(outerTerms, innerTerms) = product.splitTerms(schedule);
}

//===----------------------------------------------------------------------===//
// What both targets share
//===----------------------------------------------------------------------===//

Piece Tiler::getRows(const IndexExpr &block) {
  if (product.rows.getConstant())
    return builder.getPiece(product.rows, minOf(product.rows, blockRows),
                            block);
  if (product.target.getCUDA())
    return builder.getPiece(product.rows, blockRows, block);
  // A CPU's few threads wait for the longest task, so blocks are as equal as
  // whole tiles allow.
  IndexExpr tiles = ceilDiv(product.rows, tileRows);
  IndexExpr blocks = asSize(ceilDiv(product.rows, blockRows));
  auto getStart = [&](const IndexExpr &number) {
    return builder.bound(floorDiv(number * tiles, blocks), tiles + 1) *
           tileRows;
  };
  IndexExpr begin = getStart(block);
  return {begin, builder.bound(minOf(getStart(block + 1), product.rows) - begin,
                               blockRows + 1)};
}

Piece Tiler::getShare(const Piece &all) {
  auto share = ShareOp::create(
      builder, builder.getIndexType(), builder.getIndexType(),
      builder.index(ceilDiv(all.count, tileRows)), schedule.getParts());
  int64_t tiles = blockRows / tileRows;
  IndexExpr begin = builder.bind(tiles, share.getBegin());
  IndexExpr end = builder.bind(tiles + 1, share.getEnd());
  IndexExpr first = builder.bound(*exactDiv(all.begin, tileRows) + begin,
                                  asSize(ceilDiv(product.rows, tileRows)));
  if (exactDiv(all.count, tileRows))
    return {first * tileRows, builder.bound(end - begin, tiles + 1) * tileRows};
  return {first * tileRows,
          builder.bound(minOf(end * tileRows, all.count) - begin * tileRows,
                        blockRows + 1)};
}

/// Steps.cpp relies on the order of these tasks.
void Tiler::enterTask() {
  Shape grid = {product.batches, asSize(ceilDiv(product.rows, blockRows)),
                asSize(ceilDiv(product.columns, blockColumns))};
  if (schedule.getRowsFirst())
    std::swap(grid[1], grid[2]);
  std::optional<int64_t> threads;
  int64_t step = tileColumns;
  if (product.target.getCUDA())
    threads = cuda::BlockResources(product, schedule).threads;
  if (product.target.getCPU() || instruction.isByWarp())
    step = instruction.getColumns(product.target, sumType);
  auto pipeline = PipelineAttr::get(
      builder.getContext(), schedule.getStages(), schedule.getPrefetchLhs(),
      schedule.getPrefetchRhs(), schedule.getPrefetchEpilogue(),
      schedule.getOverlapEpilogue());
  // One stage and no flags is the default, which the grid leaves out.
  if (pipeline ==
      PipelineAttr::get(builder.getContext(), 1, false, false, false, false))
    pipeline = nullptr;

  Indices task =
      builder.enterGrid(grid, schedule.getGrain(), threads, pipeline);
  if (schedule.getRowsFirst())
    std::swap(task[1], task[2]);
  batch = task[0];
  rows = getRows(task[1]);
  if (schedule.getParts() > 1 && blockRows > tileRows &&
      !isKnownLess(product.rows, tileRows + 1))
    rows = getShare(rows);
  columnBlock = task[2];
  columns = builder.getPiece(product.columns, blockColumns, columnBlock, step);
}

/// A sum of no terms has a K tile too, which gives its zeros.
IndexExpr Tiler::countKTiles() const {
  IndexExpr outer = aten_aot::product(product.outerSizes);
  if (product.innerSize == innerTerms)
    return asSize(maxOf(ceilDiv(outer, outerTerms), 1));
  return asSize(maxOf(outer * ceilDiv(product.innerSize, innerTerms), 1));
}

KTile Tiler::getKTile(const IndexExpr &number) {
  // Where a tile divides the size, only the size tells that a piece is empty.
  auto getTerms = [&](const IndexExpr &size, int64_t tile,
                      const IndexExpr &piece, int64_t step) {
    Piece terms = builder.getPiece(size, tile, piece, step);
    if (exactDiv(size, tile))
      terms.count = terms.count * minOf(*exactDiv(size, tile), 1);
    return terms;
  };
  IndexExpr outer = aten_aot::product(product.outerSizes);
  if (product.innerSize == innerTerms)
    return {getTerms(outer, outerTerms, number, 1), {0, innerTerms}};
  IndexExpr pieces = asSize(maxOf(ceilDiv(product.innerSize, innerTerms), 1));
  IndexExpr first =
      outer == 1 ? 0 : builder.bound(floorDiv(number, pieces), outer);
  int64_t step = exactDiv(product.innerSize, schedule.getUnroll())
                     ? schedule.getUnroll()
                     : instruction.terms;
  if (instruction.isByWarp())
    step = cuda::getChunk(product);
  IndexExpr piece = builder.bound(number - first * pieces, pieces);
  return {{first, minOf(outer, 1)},
          getTerms(product.innerSize, innerTerms, piece, step)};
}

Type Tiler::getOperandType(Side side) const {
  return Instruction::getType(builder.getContext(), side == Side::Lhs
                                                        ? instruction.lhs
                                                        : instruction.rhs);
}

FactorOp Tiler::buildFactor(Side side, int64_t size, const IndexExpr &row,
                            const IndexExpr &column, const KTile &terms) {
  Type element = getOperandType(side);
  SmallVector<Value> at =
      builder.indices({batch, row, column, terms.outer.begin, terms.inner.begin,
                       terms.outer.count, terms.inner.count});
  return FactorOp::create(
      builder, RankedTensorType::get({size, outerTerms, innerTerms}, element),
      side, at[0], at[1], at[2], at[3], at[4], at[5], at[6],
      /*buffer=*/nullptr, /*first_line=*/nullptr);
}

Value Tiler::buildProduct(Value lhs, Value rhs, Type type, Value addend) {
  return ProductOp::create(builder, type, lhs, rhs, addend, /*next=*/nullptr,
                           /*share=*/nullptr, /*shares=*/nullptr,
                           instruction.name, schedule.getUnroll(),
                           /*lines=*/nullptr);
}

void Tiler::run() {
  enterTask();
  Value sums = product.target.getCPU() ? buildSumsOnCPU() : buildSumsOnGPU();
  SmallVector<Value> at = builder.indices(
      {batch, rows.begin, columns.begin, rows.count, columns.count});
  EpilogueOp::create(builder, sums, at[0], at[1], at[2], at[3], at[4],
                     schedule.getInterleave());
}

//===----------------------------------------------------------------------===//
// A GPU's block
//===----------------------------------------------------------------------===//

void Tiler::stage(ArrayRef<Value> buffers, const KTile &terms) {
  std::array tiles = {
      buildFactor(Side::Lhs, blockRows, rows.begin, columns.begin, terms),
      buildFactor(Side::Rhs, blockColumns, rows.begin, columns.begin, terms)};
  SmallVector<Value> slot = builder.indices({0, 0, 0, 0});
  bool copies = false;
  for (auto [tile, buffer] : llvm::zip_equal(tiles, buffers)) {
    if (instruction.isByWarp() && cuda::isCopyable(product, tile.getSide())) {
      CopyOp::create(builder, tile, buffer, slot);
      copies = true;
    } else {
      StoreOp::create(builder, tile, buffer, slot, /*add_if=*/nullptr);
    }
  }
  if (copies) {
    CommitOp::create(builder);
    WaitOp::create(builder, 0);
  }
  BarrierOp::create(builder);
}

Value Tiler::buildSumsOnGPU() {
  std::array sizes = {blockRows, blockColumns};
  SmallVector<Value, 2> buffers;
  for (auto [side, size] :
       llvm::zip_equal(std::array{Side::Lhs, Side::Rhs}, sizes))
    buffers.push_back(AllocOp::create(
        builder,
        MemRefType::get({1, size, outerTerms, innerTerms},
                        getOperandType(side)),
        instruction.isByWarp() ? cuda::getSwizzle(product, schedule, side)
                               : nullptr));
  MLIRContext *context = builder.getContext();
  auto type = RankedTensorType::get(
      sizes, sumType,
      instruction.isByWarp()
          ? Attribute(PerWarpAttr::get(context, tileRows, tileColumns,
                                       getLayout(buffers[1]).getRun()))
          : PerThreadAttr::get(context, tileRows, tileColumns));
  Value zeros = ZerosOp::create(builder, type);

  auto load = [&](Value buffer) {
    auto slots = cast<MemRefType>(buffer.getType());
    return LoadOp::create(builder,
                          RankedTensorType::get(slots.getShape().drop_front(),
                                                slots.getElementType()),
                          buffer, builder.indices({0, 0, 0, 0}));
  };
  auto addKTile = [&](const IndexExpr &number, Value sums) {
    stage(buffers, getKTile(number));
    Value lhs = load(buffers[0]), rhs = load(buffers[1]);
    sums = buildProduct(lhs, rhs, type, sums);
    BarrierOp::create(builder);
    return sums;
  };
  return builder.forEach(countKTiles(), zeros, addKTile);
}

//===----------------------------------------------------------------------===//
// A CPU's task
//===----------------------------------------------------------------------===//

Value Tiler::keepsAnyRow(const IndexExpr &first, const IndexExpr &count) {
  if (product.op.getMask().empty())
    return nullptr;
  SmallVector<Value> at = builder.indices({batch, rows.begin + first, count});
  return AnyRowOp::create(builder, builder.getI1Type(), at[0], at[1], at[2]);
}

void Tiler::forEachRowTile(
    function_ref<void(const IndexExpr &)> beforeWhole,
    function_ref<void(int64_t, const IndexExpr &)> body) {
  // The remainder of a static size gets a tile of exactly its height. That of a
  // dynamic size gets the lowest that covers it: one row, half a tile or a
  // whole one. Masked rows are not worth that code.
  std::optional<int64_t> count = product.rows.getConstant();
  SmallVector<int64_t> lower;
  if (product.op.getMask().empty() && !instruction.isOnTiles())
    lower = count ? SmallVector<int64_t>{*count % tileRows}
                  : SmallVector<int64_t>{tileRows / 2, tileRows > 3 ? 1 : 0};
  llvm::erase(lower, 0);

  IndexExpr whole = ceilDiv(rows.count, tileRows);
  if (!lower.empty())
    whole =
        builder.bound(floorDiv(rows.count + tileRows - 1 - lower[0], tileRows),
                      blockRows / tileRows + 1);
  beforeWhole(whole);
  builder.forEach(whole, [&](const IndexExpr &number) {
    body(tileRows, number * tileRows);
  });

  IndexExpr left = rows.count - whole * tileRows;
  for (auto [position, height] : llvm::enumerate(lower)) {
    int64_t above = position + 1 < lower.size() ? lower[position + 1] : 0;
    Value applies = builder.isLess(above, left);
    if (position > 0)
      applies = builder.createOrFold<arith::AndIOp>(
          applies, builder.isLess(left, height + 1));
    builder.when(applies,
                 [&, height = height] { body(height, whole * tileRows); });
  }
}

Value Tiler::allocateStaged(Side side, int64_t lines) {
  return AllocOp::create(
      builder,
      MemRefType::get({lines, outerTerms, innerTerms}, getOperandType(side)),
      /*layout=*/nullptr);
}

static void readThrough(FactorOp factor, Value buffer, Value firstLine) {
  factor.getBufferMutable().assign(buffer);
  factor.getFirstLineMutable().assign(firstLine);
}

void Tiler::addPanel(const IndexExpr &kTile, const KTile &terms,
                     const IndexExpr &panel) {
  IndexExpr column = columns.begin + panel * tileColumns;
  FactorOp inPlace =
      buildFactor(Side::Rhs, tileColumns, rows.begin, column, terms);
  FactorOp staged = inPlace;
  if (rhsBuffer) {
    Value zero = builder.index(0);
    staged = cast<FactorOp>(builder.clone(*inPlace));
    readThrough(staged, rhsBuffer, zero);
  }
  // Dynamic rows may be too few to repay the staging.
  bool mayReadInPlace =
      !product.rows.getConstant() && product.readsRhsInPlace(instruction);
  auto stagePanel = [&](const IndexExpr &whole) {
    if (rhsBuffer)
      builder.when(mayReadInPlace ? builder.isLess(0, whole) : nullptr, [&] {
        StoreOp::create(builder, inPlace, rhsBuffer, builder.indices({0, 0, 0}),
                        /*add_if=*/nullptr);
      });
  };
  forEachRowTile(stagePanel, [&](int64_t height, const IndexExpr &first) {
    builder.when(keepsAnyRow(first, height), [&] {
      SmallVector<Value> corner = builder.indices({first, panel * tileColumns});
      FactorOp lhs =
          buildFactor(Side::Lhs, height, rows.begin + first, column, terms);
      if (lhsBuffer)
        readThrough(lhs, lhsBuffer, corner[0]);
      Value tile = buildProduct(
          lhs, mayReadInPlace && height < tileRows ? inPlace : staged,
          RankedTensorType::get({height, tileColumns}, sumType));
      StoreOp::create(builder, tile, sumBuffer, corner,
                      kTile == 0 ? nullptr : builder.isLess(0, kTile));
    });
  });
}

Value Tiler::buildSumsOnCPU() {
  sumBuffer = AllocOp::create(
      builder, MemRefType::get({blockRows, blockColumns}, sumType),
      /*layout=*/nullptr);
  if (schedule.getStageLhs())
    lhsBuffer = allocateStaged(Side::Lhs, blockRows);
  if (schedule.getStageRhs())
    rhsBuffer = allocateStaged(Side::Rhs, tileColumns);
  IndexExpr panels =
      builder
          .getPiece(asSize(ceilDiv(product.columns, tileColumns)),
                    blockColumns / tileColumns, columnBlock)
          .count;
  IndexExpr rowTiles = ceilDiv(rows.count, tileRows);

  auto addKTile = [&](const IndexExpr &kTile) {
    KTile terms = getKTile(kTile);
    if (schedule.getStageLhs())
      builder.forEach(rowTiles, [&](const IndexExpr &number) {
        IndexExpr first = number * tileRows;
        Value tile = buildFactor(Side::Lhs, tileRows, rows.begin + first,
                                 columns.begin, terms);
        StoreOp::create(builder, tile, lhsBuffer,
                        builder.indices({first, 0, 0}),
                        /*add_if=*/nullptr);
      });
    builder.forEach(
        panels, [&](const IndexExpr &panel) { addPanel(kTile, terms, panel); });
  };
  builder.when(keepsAnyRow(0, rows.count), [&] {
    if (product.lhs && !lhsBuffer && !instruction.isOnTiles()) {
      SmallVector<Value> at =
          builder.indices({batch, rows.begin, rowTiles * tileRows});
      lhsBuffer = IndexRowsOp::create(
          builder,
          MemRefType::get({product.taps, blockRows}, builder.getIndexType()),
          at[0], at[1], at[2]);
    }
    builder.forEach(countKTiles(), addKTile);
  });
  return LoadOp::create(
      builder, RankedTensorType::get({blockRows, blockColumns}, sumType),
      sumBuffer, builder.indices({0, 0}));
}

void aten_aot::tileContraction(TileBuilder &builder,
                               const ContractionKernel &product,
                               TiledAttr schedule) {
  Tiler(builder, product, schedule).run();
}
