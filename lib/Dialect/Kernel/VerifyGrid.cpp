//===- VerifyGrid.cpp - Refuse a grid that cannot be lowered --------------===//
//
// The ops' own verifiers check their types. This checks what depends on the
// kernel and the target, so that the lowerings cannot fail. A grid is code: one
// that was edited to visit the wrong tiles is lowered as it stands.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Dialect/Kernel/AttentionKernel.h"
#include "aten-aot/Dialect/Kernel/CPULoops.h"
#include "aten-aot/Dialect/Kernel/GPUTiles.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

/// What the code of one product may keep in registers, or unroll.
static constexpr int64_t kMaxTileValues = 256;

static LogicalResult require(Operation *op, bool holds, const Twine &what) {
  return holds ? success() : op->emitOpError("expected ") << what;
}

static bool isCondition(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto compare = dyn_cast_if_present<arith::CmpIOp>(op))
    return compare.getLhs().getType().isIndex() &&
           compare.getPredicate() <= arith::CmpIPredicate::sge;
  if (isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return llvm::all_of(op->getOperands(), isCondition);
  return isa_and_present<arith::ConstantOp, AnyRowOp>(op);
}

/// Whether nothing but arithmetic comes between `op` and its only use.
static bool isUsedAtOnce(Operation *op) {
  Operation *next = op->getNextNode();
  while (next && isPure(next))
    next = next->getNextNode();
  return op->hasOneUse() && *op->user_begin() == next;
}

static bool isFactor(Value tile, Side side) {
  auto factor = tile.getDefiningOp<FactorOp>();
  return factor && factor.getSide() == side;
}

namespace {
class GridVerifier {
public:
  GridVerifier(Kernel &kernel, Target target, GridOp grid)
      : kernel(kernel), target(target), grid(grid),
        product(ContractionKernel::match(kernel, target)),
        isByWarp(usesFragments(grid)) {}

  LogicalResult verify(Operation *op);

private:
  LogicalResult verifyControl(Operation *op);
  LogicalResult verifyOnCPU(Operation *op);
  LogicalResult verifyOnGPU(Operation *op);
  LogicalResult verifyLoops(LoopsOp op);
  LogicalResult verifyProduct(ProductOp op);
  LogicalResult verifyStaging(Operation *op, Value tile, Value buffer,
                              ValueRange offsets);
  /// Whether `type` is a tile of sums that the block's threads share out.
  bool isDistributed(Type type);
  /// Whether a GPU's instruction takes tiles of a factor that end in this
  /// shape.
  bool isOperand(ShapedType type);
  bool isStageable(FactorOp factor, ShapedType buffer);
  bool isSums(Type type) {
    return getElementTypeOrSelf(type) == product->op.getSumType();
  }

  Kernel &kernel;
  Target target;
  GridOp grid;
  std::optional<ContractionKernel> product;
  bool isByWarp;
};
} // namespace

bool GridVerifier::isDistributed(Type type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!product || !tile || !isSums(tile) || tile.getRank() != 2)
    return false;
  auto fills = [&](auto part, int64_t holders) {
    if (!part)
      return false;
    int64_t size = part.getRows() * part.getColumns();
    return tile.getDimSize(0) % part.getRows() == 0 &&
           tile.getDimSize(1) % part.getColumns() == 0 &&
           size <= kMaxTileValues * holders &&
           grid.getThreads() == tile.getNumElements() / size * holders;
  };
  return isByWarp
             ? fills(dyn_cast_if_present<PerWarpAttr>(tile.getEncoding()),
                     cuda::kWarpSize)
             : fills(dyn_cast_if_present<PerThreadAttr>(tile.getEncoding()), 1);
}

bool GridVerifier::isOperand(ShapedType type) {
  if (!isByWarp)
    return isSums(type);
  ArrayRef<int64_t> shape = type.getShape().take_back(3);
  return cuda::getChunk(type.getElementType()) == cuda::getChunk(*product) &&
         shape[2] >= 2 * cuda::getChunk(*product) &&
         cuda::isWarpTileSide(shape[0]) && shape[1] == 1 &&
         cuda::isWarpTileSide(shape[2]) &&
         *grid.getThreads() % cuda::kWarpSize == 0;
}

LogicalResult GridVerifier::verifyControl(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return require(
        op,
        loop.getInductionVar().getType().isIndex() &&
            matchPattern(loop.getLowerBound(), m_Zero()) &&
            matchPattern(loop.getStep(), m_One()) &&
            llvm::all_of(loop.getResultTypes(),
                         [&](Type type) { return isDistributed(type); }),
        "a loop over indices from 0 in steps of 1, which carries "
        "only sums");
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return require(op,
                   branch.getElseRegion().empty() &&
                       isCondition(branch.getCondition()),
                   "a condition on indices, and no else");
  if (auto choice = dyn_cast<arith::SelectOp>(op))
    return require(
        op, choice.getType().isIndex() && isCondition(choice.getCondition()),
        "a choice between indices, by a condition on indices");
  if (isIndexArithmetic(op) || isa<scf::YieldOp>(op) ||
      (op->getNumResults() == 1 && op->getResultTypes()[0].isInteger(1) &&
       isCondition(op->getResult(0))))
    return success();
  return op->emitOpError("cannot be lowered in a grid");
}

LogicalResult GridVerifier::verifyLoops(LoopsOp op) {
  if (failed(cpu::verifyLoops(kernel, op.getSchedule())))
    return failure();
  if (failed(require(op,
                     op.getOffsets().size() == kernel.getNumParallel() &&
                         op->getParentOp() == grid && !op->getNextNode(),
                     "an offset for each parallel loop, and to end its grid")))
    return failure();
  // The tile of a transpose gives the size of its buffers.
  IndexContext &context = kernel.getContext();
  std::function<IndexExpr(Value)> getRange = [&](Value leaf) {
    if (auto bound = leaf.getDefiningOp<BoundOp>())
      return context.createLoop(parseIndex(bound.getLimit(), getRange));
    return parseIndex(context, leaf);
  };
  for (auto [size, tile] : llvm::zip_equal(
           op.getSizes(), cpu::getTaskTile(kernel, op.getSchedule())))
    if (op.getSchedule().getTransposeLoop() &&
        !isKnownLess(parseIndex(size, getRange), tile + 1))
      return op.emitOpError("expected sizes within the tile of its schedule");
  return success();
}

LogicalResult GridVerifier::verifyProduct(ProductOp op) {
  const Instruction &instruction = *findInstruction(op.getInstruction());
  if (failed(require(op, product->canUse(instruction),
                     "an instruction that the target has, and that takes the "
                     "factors as they lie")))
    return failure();
  if (target.getCUDA()) {
    auto rhs = op.getRhs().getDefiningOp<LoadOp>();
    if (failed(
            require(op,
                    op.getLhs().getDefiningOp<LoadOp>() && rhs &&
                        !op.getNext() && instruction.isByWarp() == isByWarp &&
                        isDistributed(op.getType()),
                    "tiles from shared memory, and sums that fill the block")))
      return failure();
    return require(
        op,
        !isByWarp || getLayout(rhs.getBuffer()).getRun() ==
                         cast<PerWarpAttr>(op.getType().getEncoding()).getRun(),
        "sums with the run of the right factor's layout");
  }
  int64_t lanes = instruction.getColumns(target, product->op.getSumType());
  int64_t height = op.getType().getDimSize(0),
          width = op.getType().getDimSize(1);
  if (failed(require(
          op,
          isFactor(op.getLhs(), Side::Lhs) &&
              isFactor(op.getRhs(), Side::Rhs) &&
              (!op.getNext() || isFactor(op.getNext(), Side::Rhs)) &&
              !op.getAddend() && isSums(op.getType()) && width % lanes == 0 &&
              height % instruction.rows == 0 &&
              height * width / lanes <= kMaxTileValues &&
              (!instruction.isOnTiles() ||
               std::max(height, width) <= 2 * lanes),
          "tiles of the two factors, and sums that fill whole registers")) ||
      failed(require(op, !instruction.isOnTiles() || isUsedAtOnce(op),
                     "the sums in AMX's tiles to be stored at once")))
    return failure();
  auto lhs = op.getLhs().getDefiningOp<FactorOp>();
  auto rhs = op.getRhs().getDefiningOp<FactorOp>();
  bool isIndexed = lhs.getRowOffsets() || instruction.isOnRegisters() ||
                   instruction.isOnTiles();
  return require(
      op,
      (lhs.isStaged() ||
       (isIndexed && product->readsLhsInPlace(instruction, height))) &&
          (rhs.isStaged() ? rhs.getBuffer().getType() ==
                                MemRefType::get(rhs.getType().getShape(),
                                                rhs.getType().getElementType())
                          : product->readsRhsInPlace(instruction)),
      "factors that are staged, or that the instruction can read in place");
}

/// Whether a CPU can compute the tile into a buffer.
bool GridVerifier::isStageable(FactorOp factor, ShapedType buffer) {
  Type type = buffer.getElementType();
  if (factor.getBuffer() || buffer.getRank() != 3 ||
      buffer.getShape().drop_front() !=
          factor.getType().getShape().drop_front() ||
      !holdsExactly(
          type, getFactorType(getFactorRegion(product->op, factor.getSide()))))
    return false;
  if (factor.getSide() == Side::Lhs)
    return !product->isGrouped && product->inner != 0;
  return (product->op.getScale().empty() || !type.isInteger()) &&
         buffer.getDimSize(0) %
                 target.getCPU().getLanes(product->op.getSumType()) ==
             0;
}

LogicalResult GridVerifier::verifyOnCPU(Operation *op) {
  auto isSmall = [](MemRefType type) {
    return type.getRank() == 2 &&
           static_cast<double>(type.getDimSize(0)) *
                   static_cast<double>(type.getDimSize(1)) <=
               static_cast<double>(kMaxStackBytes) / sizeof(float);
  };
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](AllocOp alloc) {
        if (MemRefType type = alloc.getType(); type.getRank() == 3)
          return require(
              op,
              !type.getElementType().isIndex() && !alloc.getLayout() &&
                  llvm::all_of(type.getShape(),
                               [](int64_t size) {
                                 return size > 0 && size <= kMaxStackBytes;
                               }) &&
                  type.getNumElements() *
                          getElementBytes(type.getElementType()) <=
                      kMaxStackBytes,
              "tiles of a factor that fit on the stack");
        return require(op,
                       isSmall(alloc.getType()) && isSums(alloc.getType()) &&
                           !alloc.getLayout(),
                       "rows x columns of sums that fit on the stack");
      })
      .Case([&](IndexRowsOp rows) {
        return require(op,
                       product->lhs && isSmall(rows.getType()) &&
                           rows.getType().getDimSize(0) == product->taps,
                       "a plain left factor, and a row of the buffer for each "
                       "of its " +
                           Twine(product->taps) + " taps");
      })
      .Case([&](FactorOp factor) {
        // Its layout follows from the product's instruction.
        if (!grid.walk([](ProductOp) { return WalkResult::interrupt(); })
                 .wasInterrupted())
          return require(op, false, "a kernel.product in its grid");
        Value rows = factor.getRowOffsets();
        return require(op, !rows || rows.getDefiningOp<IndexRowsOp>(),
                       "an indirection buffer from kernel.index_rows");
      })
      .Case([&](StoreOp store) {
        if (auto factor = store.getTile().getDefiningOp<FactorOp>())
          return require(op,
                         !store.getAddIf() &&
                             isStageable(factor, store.getBuffer().getType()),
                         "a tile that can be staged, with the buffer's terms");
        return require(op,
                       store.getTile().getDefiningOp<ProductOp>() &&
                           store.getOffsets().size() == 2 &&
                           (!store.getAddIf() || isCondition(store.getAddIf())),
                       "a product, and a condition on indices");
      })
      .Case([&](EpilogueOp epilogue) {
        auto sums = epilogue.getSums().getDefiningOp<LoadOp>();
        int64_t lanes = target.getCPU().getLanes(product->op.getSumType());
        return require(op,
                       sums && llvm::isPowerOf2_64(epilogue.getInterleave()) &&
                           sums.getBuffer().getType().getDimSize(1) %
                                   (lanes * epilogue.getInterleave()) ==
                               0,
                       "sums from a buffer whose rows are whole steps");
      })
      .Case([&](PrefetchOp prefetch) {
        const Stage *stage = kernel.getStage(prefetch.getTensor());
        return require(op,
                       stage ? stage->result.has_value()
                             : isa<BlockArgument>(prefetch.getTensor()),
                       "an argument or a result of the kernel");
      })
      .Case([&](LoadOp load) {
        return require(op, load.getOffsets().size() == 2,
                       "sums, or an entry of an indirection buffer");
      })
      .Case([&](ShareOp) {
        return require(op, llvm::hasSingleElement(grid.getOps<ShareOp>()),
                       "to be the only one in its grid");
      })
      .Case([](AnyRowOp) { return success(); })
      .Default([](Operation *other) {
        return other->emitOpError("cannot be lowered for a CPU");
      });
}

static bool isSlot(Value buffer, Type tile, ValueRange offsets) {
  return isa<ShapedType>(tile) &&
         cast<MemRefType>(buffer.getType()).getShape().drop_front() ==
             cast<ShapedType>(tile).getShape() &&
         llvm::all_of(offsets.drop_front(), [](Value offset) {
           return matchPattern(offset, m_Zero());
         });
}

LogicalResult GridVerifier::verifyStaging(Operation *op, Value tile,
                                          Value buffer, ValueRange offsets) {
  auto factor = tile.getDefiningOp<FactorOp>();
  if (failed(require(op, factor && isSlot(buffer, tile.getType(), offsets),
                     "a tile of a factor, into a whole slot of the buffer")))
    return failure();
  if (isa<CopyOp>(op) &&
      !(isByWarp && cuda::isCopyable(*product, factor.getSide())))
    return op->emitOpError("expected a factor of an mma that is a plain read, "
                           "in aligned runs of 16 bytes");
  return require(op,
                 !isByWarp ||
                     getLayout(buffer).getTransposed() !=
                         cuda::runsAlongTerms(*product, factor.getSide()),
                 "a buffer that is transposed exactly if the factor's terms "
                 "are not adjacent");
}

LogicalResult GridVerifier::verifyOnGPU(Operation *op) {
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](AllocOp alloc) {
        MemRefType type = alloc.getType();
        return require(
            op,
            type.getRank() == 4 && !type.getElementType().isIndex() &&
                isOperand(type) && alloc.getLayout().has_value() == isByWarp &&
                llvm::all_of(
                    type.getShape(),
                    [](int64_t size) { return size > 0 && size < 1 << 14; }),
            "a buffer for some tiles of a factor, which is swizzled exactly "
            "for mma");
      })
      .Case([&](FactorOp factor) {
        return require(
            op,
            !factor.getBuffer() && isOperand(factor.getType()) &&
                (!isByWarp || factor.getType().getElementType() ==
                                  getFactorType(getFactorRegion(
                                      product->op, factor.getSide()))) &&
                std::cmp_less_equal(
                    factor.getType().getNumElements(),
                    kMaxTileValues * (isByWarp ? cuda::getChunk(*product) : 1) *
                        *grid.getThreads()),
            "a tile that the block's registers hold");
      })
      .Case([&](StoreOp store) {
        return success(
            succeeded(require(op, !store.getAddIf(), "no add_if on a GPU")) &&
            succeeded(verifyStaging(op, store.getTile(), store.getBuffer(),
                                    store.getOffsets())));
      })
      .Case([&](CopyOp copy) {
        return verifyStaging(op, copy.getTile(), copy.getBuffer(),
                             copy.getOffsets());
      })
      .Case([&](LoadOp load) {
        return require(
            op, isSlot(load.getBuffer(), load.getType(), load.getOffsets()),
            "a whole slot of the buffer");
      })
      .Case([&](ZerosOp zeros) {
        return require(op, isDistributed(zeros.getType()),
                       "sums that fill the block");
      })
      .Case([&](EpilogueOp epilogue) {
        return require(op, isDistributed(epilogue.getSums().getType()),
                       "sums that fill the block");
      })
      .Case<CommitOp, WaitOp>([&](auto) {
        return require(op, isByWarp, "copies only in a grid with mma");
      })
      .Case([](BarrierOp) { return success(); })
      .Default([](Operation *other) {
        return other->emitOpError("cannot be lowered for a GPU");
      });
}

LogicalResult GridVerifier::verify(Operation *op) {
  if (!isa_and_present<KernelDialect>(op->getDialect()))
    return verifyControl(op);
  if (isa<BoundOp>(op))
    return success();
  if (auto loops = dyn_cast<LoopsOp>(op); loops && target.getCPU())
    return verifyLoops(loops);
  if (auto distribute = dyn_cast<DistributeOp>(op);
      distribute && target.getCUDA())
    return success(
        succeeded(verifySchedule(kernel, target, distribute.getSchedule())) &&
        succeeded(require(op,
                          llvm::hasSingleElement(*grid.getBody()) &&
                              grid.getSizes().size() == 1 &&
                              grid.getThreads() ==
                                  distribute.getSchedule().getThreads(),
                          "to be alone in a grid of one dimension, with its "
                          "number of threads")));
  if (!product || !grid.getOps<LoopsOp>().empty())
    return op->emitOpError("cannot be lowered in this kernel, for this target");
  if (auto multiplied = dyn_cast<ProductOp>(op))
    return verifyProduct(multiplied);
  return target.getCPU() ? verifyOnCPU(op) : verifyOnGPU(op);
}

LogicalResult aten_aot::verifyGrid(Kernel &kernel, Target target) {
  GridOp grid = getGrid(kernel.getFunction());
  if (!grid)
    return kernel.getFunction().emitError(
        "expected a kernel.grid; run --select-schedules --tile-kernels first");
  if (failed(require(grid, grid.getThreads().has_value() == !target.getCPU(),
                     "a number of threads on a GPU, and none on a CPU")))
    return failure();
  if (auto attention = AttentionKernel::match(kernel, target))
    return attention->verify(grid);
  GridVerifier verifier(kernel, target, grid);
  return failure(
      grid.getBody()
          ->walk<WalkOrder::PreOrder>(
              [&](Operation *op) -> WalkResult { return verifier.verify(op); })
          .wasInterrupted());
}
