//===- TileOps.cpp - The loops over a kernel's tiles ----------------------===//

#include "aten-aot/Dialect/Kernel/TileOps.h"

#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

#include "aten-aot/Dialect/Kernel/TileEnums.cpp.inc"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/Kernel/TileOps.cpp.inc"

void KernelDialect::addTileOps() {
  addOperations<
#define GET_OP_LIST
#include "aten-aot/Dialect/Kernel/TileOps.cpp.inc"
      >();
}

bool aten_aot::usesFragments(GridOp grid) {
  bool found = false;
  grid.walk([&](ProductOp op) {
    found |= findInstruction(op.getInstruction())->isByWarp();
  });
  return found;
}

LogicalResult GridOp::verify() {
  Operation *function = (*this)->getParentOp();
  if (!function->hasAttr(plan::kKernelAttr) || getGrid(function) != *this)
    return emitOpError("expected to be the only grid of a kernel");
  if (function->hasAttr(kScheduleAttr))
    return function->emitError("expected no kernel.schedule on a kernel that "
                               "has been tiled");
  if (getBody()->getNumArguments() != getSizes().size() ||
      !llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<IndexType>))
    return emitOpError("expected the body to take an index for each size");
  return success();
}

/// The lowerings unroll along a tile, so its sizes are bounded too.
static LogicalResult verifyTile(Operation *op, Type type, int64_t rank) {
  constexpr int64_t kMaxSize = 1 << 16;
  auto tile = cast<ShapedType>(type);
  if (tile.getRank() != rank || llvm::any_of(tile.getShape(), [](int64_t size) {
        return size < 1 || size > kMaxSize;
      }))
    return op->emitOpError("expected a tile of rank ")
           << rank << " with sizes from 1 to " << kMaxSize << ", got " << type;
  return success();
}

static LogicalResult verifyAccess(Operation *op, MemRefType buffer,
                                  size_t offsets, Type accessed) {
  if (std::cmp_not_equal(offsets, buffer.getRank()))
    return op->emitOpError("expected an offset for each dimension of ")
           << buffer;
  auto tile = dyn_cast<ShapedType>(accessed);
  ArrayRef<int64_t> shape = tile ? tile.getShape() : ArrayRef<int64_t>();
  if (getElementTypeOrSelf(accessed) != buffer.getElementType() ||
      shape.size() > offsets ||
      !llvm::equal(shape, buffer.getShape().take_back(shape.size()),
                   std::less_equal<>()))
    return op->emitOpError("expected a part of ")
           << buffer << ", got " << accessed;
  return success();
}

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getBuffer().getType(), getOffsets().size(),
                      getTile().getType());
}

LogicalResult CopyOp::verify() {
  return verifyAccess(*this, getBuffer().getType(), getOffsets().size(),
                      getTile().getType());
}

LogicalResult LoadOp::verify() {
  return verifyAccess(*this, getBuffer().getType(), getOffsets().size(),
                      getType());
}

LogicalResult FactorOp::verify() {
  if (!getBuffer() != !getFirstLine() ||
      (getRowOffsets() && getSide() != Side::Lhs))
    return emitOpError("expected an indirection buffer only for the lhs, and "
                       "with a row's number");
  if (failed(verifyTile(*this, getType(), 3)))
    return failure();
  return isStaged() ? verifyAccess(*this, getBuffer().getType(), 3, getType())
                    : success();
}

LogicalResult ProductOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType();
  if (failed(verifyTile(*this, lhs, 3)) || failed(verifyTile(*this, rhs, 3)) ||
      failed(verifyTile(*this, getType(), 2)))
    return failure();
  if (lhs.getShape().drop_front() != rhs.getShape().drop_front() ||
      getType().getShape() !=
          ArrayRef({lhs.getDimSize(0), rhs.getDimSize(0)}) ||
      (getAddend() && getAddend().getType() != getType()))
    return emitOpError("expected tiles with the same terms, and sums of "
                       "rows x columns");
  const Instruction *row = findInstruction(getInstruction());
  // A scale makes floats of sums of integers.
  Type sums = getType().getElementType();
  if (sums.isF32() && lhs.getElementType().isInteger())
    sums = IntegerType::get(getContext(), 32);
  if (!row || !row->has(lhs.getElementType(), rhs.getElementType(), sums))
    return emitOpError("expected an instruction for these types, got ")
           << getInstructionAttr();
  if (!row->unrolls(getUnrollAttr().getInt()) ||
      lhs.getDimSize(2) % row->terms != 0)
    return emitOpError("expected the inner terms and unroll in multiples of ")
           << row->terms << ", or for mma an unroll of 1";
  if (!getNext() != !getShare() || !getNext() != !getShares() ||
      !getNext() != !getLines())
    return emitOpError("expected a prefetch to have a share and lines");
  if (!getMeanwhile().empty() &&
      (!row->isOnTiles() || getMeanwhile().getNumArguments() != 2 ||
       !llvm::all_of(getMeanwhile().getArgumentTypes(),
                     llvm::IsaPred<IndexType>)))
    return emitOpError("expected a region only for AMX, and with two indices");
  return success();
}

LogicalResult EpilogueOp::verify() {
  return verifyTile(*this, getSums().getType(), 2);
}
