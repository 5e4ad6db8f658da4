//===- GPUVariants.cpp - A GPU schedule, applied to its kernel ------------===//

#include "aten-aot/Dialect/Kernel/GPUVariants.h"

#include "aten-aot/Dialect/Kernel/FewRowsKernel.h"
#include "aten-aot/Dialect/Kernel/GPUTiles.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

SmallVector<Multiple> Variant::getMultiples() const {
  SmallVector<Multiple> multiples;
  for (const Axis &axis : axes)
    for (const IndexExpr &multiple : axis.multiples)
      multiples.push_back({multiple, axis.width});
  return multiples;
}

bool cuda::isTransposed(const Kernel &kernel, const MemoryAccess &access,
                        unsigned loop) {
  const Atom *innermost = kernel.getLoops().back().getAtom();
  return (access.isWrite || isPlainRead(access)) &&
         access.offset.getCoefficient(kernel.getLoops()[loop].getAtom()) ==
             IndexExpr(1) &&
         access.offset.dependsOn(innermost) &&
         access.offset.getCoefficient(innermost) != IndexExpr(1);
}

TransposedAccesses::TransposedAccesses(const Kernel &kernel, CUDAAttr target,
                                       unsigned loop) {
  int64_t words = 0;
  for (const MemoryAccess &access : getLargeAccesses(kernel)) {
    if (!isTransposed(kernel, access, loop)) {
      direct.push_back(access);
      continue;
    }
    words += countWords(getElementTypeOrSelf(access.tensor)) * kTransposeTile *
             kTransposePitch;
    if (words * kWordBytes <= target.getStaticSharedBytes())
      staged.push_back(access);
  }
}

Shape cuda::countTransposeTiles(const Kernel &kernel, unsigned loop) {
  Shape sizes(kernel.getSizes());
  for (IndexExpr *size : {&sizes.back(), &sizes[loop]})
    *size = ceilDiv(*size, kTransposeTile);
  return sizes;
}

Indices cuda::getIndependentLoops(const Kernel &kernel) {
  Indices independent;
  for (auto [position, loop] : llvm::enumerate(kernel.getLoops()))
    if (!kernel.isOrdered(position))
      independent.push_back(loop);
  return independent;
}

Shape cuda::getOrderedSizes(const Kernel &kernel) {
  Shape ordered;
  for (auto [position, size] : llvm::enumerate(kernel.getSizes()))
    if (kernel.isOrdered(position))
      ordered.push_back(size);
  return ordered;
}

namespace {
/// Fills in one variant, or says why it does not fit.
class Resolver {
public:
  Resolver(Kernel &kernel, CUDAAttr target, Variant &variant)
      : kernel(kernel), target(target), variant(variant),
        large(getLargeAccesses(kernel)) {}

  LogicalResult resolve(FlatAttr flat);
  LogicalResult resolve(TransposeAttr transpose);
  LogicalResult resolve(ScatterAttr scatter);
  LogicalResult resolve(RowsAttr rows);
  LogicalResult resolve(FewRowsAttr tile);
  LogicalResult resolve(ColumnsAttr columns) {
    return resolveColumns(columns.getWidth(), columns.getWithinRows(),
                          columns.getGroupSize());
  }
  LogicalResult resolve(WindowsAttr windows) {
    return resolveColumns(windows.getWidth(), windows.getWithinRows(), 1);
  }

private:
  InFlightDiagnostic misfit() {
    return emitMisfit(kernel) << variant.attribute << " ";
  }
  LogicalResult addAxis(std::optional<Axis> axis);
  LogicalResult resolveColumns(int64_t width, bool withinRows,
                               int64_t groupSize);
  LogicalResult resolveScan(const ScanKernel &scan, int64_t width,
                            bool withinRows, int64_t groupSize, bool adjacent);
  LogicalResult setGroups(const ThreadGroups &groups);

  Kernel &kernel;
  CUDAAttr target;
  Variant &variant;
  SmallVector<MemoryAccess> large;
};
} // namespace

LogicalResult Resolver::addAxis(std::optional<Axis> axis) {
  if (!axis)
    return misfit() << "needs the large operands to be contiguous and aligned "
                       "in vectors of that width, of at most "
                    << kVectorBytes << " bytes";
  variant.axes.push_back(*axis);
  return success();
}

LogicalResult Resolver::resolve(FlatAttr flat) {
  if (kernel.reduces() || kernel.isScatter())
    return misfit() << "is for an elementwise kernel";
  if (failed(addAxis(makeAxis(kernel, kernel.getLoops(), large, flat.getWidth(),
                              flat.getWithinRows(), /*allowsTail=*/true))))
    return failure();
  int64_t elements = flat.getSteps() * flat.getWidth();
  std::optional<int64_t> rowThreads = flat.getRowThreads();
  if (!rowThreads) {
    variant.tasks =
        ceilDiv(product(kernel.getSizes()), variant.threads * elements);
    return success();
  }
  int64_t length = kernel.getSizes().back().getConstant().value_or(INT64_MAX);
  if (*rowThreads * elements < length || *rowThreads > length)
    return misfit() << "needs rows of a static length that row_threads * steps "
                       "* width covers, and that is at least row_threads";
  variant.tasks = ceilDiv(product(kernel.getSizes().drop_back()) * *rowThreads,
                          variant.threads);
  return success();
}

LogicalResult Resolver::resolve(TransposeAttr transpose) {
  IndexRange loops = kernel.getLoops();
  if (kernel.reduces() || kernel.isScatter())
    return misfit() << "is for an elementwise kernel";
  if (transpose.getLoop() + 1 >= std::ssize(loops))
    return misfit() << "needs a loop before the innermost, and the kernel has "
                    << loops.size() << " loops";
  if (variant.threads *
          std::max(transpose.getWidth(), transpose.getStagedWidth()) >
      kTransposeTile * kTransposeTile)
    return misfit() << "has more vectors in a block than a tile holds";
  TransposedAccesses accesses(kernel, target, transpose.getLoop());
  if (failed(addAxis(makeAxis(kernel, loops.back(), accesses.direct,
                              transpose.getWidth()))) ||
      failed(addAxis(makeAxis(kernel, loops[transpose.getLoop()],
                              accesses.staged, transpose.getStagedWidth()))))
    return failure();
  variant.tasks = product(countTransposeTiles(kernel, transpose.getLoop()));
  return success();
}

LogicalResult Resolver::resolve(ScatterAttr scatter) {
  if (!kernel.isScatter())
    return misfit() << "is for a scatter";
  if (failed(addAxis(makeAxis(kernel, getIndependentLoops(kernel), large,
                              scatter.getWidth(), scatter.getWithinRows()))))
    return failure();
  variant.tasks =
      ceilDiv(variant.axes.front().getCoveringVectors() * scatter.getOwners(),
              variant.threads);
  return success();
}

LogicalResult Resolver::setGroups(const ThreadGroups &groups) {
  if (groups.size > groups.threads)
    return misfit() << "has a group that is larger than the block of "
                    << groups.threads << " threads";
  if (int64_t bytes = groups.countSharedBytes(kernel);
      bytes > target.getSharedBytes())
    return misfit() << "needs " << bytes
                    << " bytes of shared memory, and the target has "
                    << target.getSharedBytes();
  variant.groups = groups;
  variant.axes = {groups.rows, groups.terms};
  variant.tasks =
      ceilDiv(groups.rows.getCoveringVectors(), groups.threads / groups.size);
  if (groups.maxTerms)
    variant.slack = *groups.maxTerms - product(groups.terms.sizes);
  return success();
}

/// A group takes one block of a row, or of a vector of rows.
LogicalResult Resolver::resolveScan(const ScanKernel &scan, int64_t width,
                                    bool withinRows, int64_t groupSize,
                                    bool adjacent) {
  if (adjacent && scan.countBlocks() != 1 && !exactDiv(scan.getBlock(), width))
    return misfit() << "needs a width that divides the blocks of its scan";
  Indices loops =
      adjacent ? Indices{kernel.getLoops()[scan.loop]} : scan.getRowLoops();
  if (failed(addAxis(makeAxis(kernel, loops, scan.large, width, withinRows))))
    return failure();
  Axis rows = adjacent ? Axis(scan.getRowSizes()) : variant.axes.front();
  Axis terms = adjacent ? variant.axes.front() : Axis(scan.getLength());
  if (failed(setGroups(
          {rows, terms, variant.threads, groupSize, adjacent, std::nullopt})))
    return failure();
  variant.tasks = ceilDiv(rows.getCoveringVectors() * scan.countBlocks(),
                          variant.threads / groupSize);
  return success();
}

LogicalResult Resolver::resolve(RowsAttr rows) {
  if (std::optional<ScanKernel> scan = ScanKernel::match(kernel)) {
    if (rows.getPeeled() || rows.getMaxTerms())
      return misfit() << "cannot have peeled or max_terms for a scan";
    return resolveScan(*scan, rows.getWidth(), rows.getWithinRows(),
                       rows.getGroupSize(), /*adjacent=*/true);
  }
  if (!kernel.reduces())
    return misfit() << "is for a reduction";
  IndexRange loops = kernel.getLoops().drop_front(kernel.getNumParallel());
  std::optional<Axis> terms;
  if (!rows.getPeeled()) {
    terms =
        makeAxis(kernel, loops, large, rows.getWidth(), rows.getWithinRows());
  } else {
    if (loops.size() == 1)
      terms = makePeeledAxis(kernel, loops.front(), large);
    if (!terms || terms->width != rows.getWidth())
      return misfit() << "needs one reduced loop, vectors of " << kVectorBytes
                      << " bytes, and large operands whose rows start alike";
  }
  if (failed(addAxis(terms)))
    return failure();
  ThreadGroups groups{Axis(kernel.getParallelSizes()), *terms, variant.threads,
                      rows.getGroupSize(), /*adjacent=*/true};
  if (rows.getMaxTerms())
    groups.maxTerms = rows.getMaxTerms();
  return setGroups(groups);
}

LogicalResult Resolver::resolve(FewRowsAttr tile) {
  std::optional<FewRowsKernel> form = FewRowsKernel::match(kernel);
  if (!form)
    return misfit() << "is for the kernels of stream-products";
  const Instruction &instruction = *findInstruction(tile.getInstruction());
  if (!instruction.isAvailable(target))
    return misfit() << "needs " << instruction.name
                    << ", which the target lacks";
  if (!form->canUse(instruction, target))
    return misfit() << "has an instruction that does not take these factors";

  // A thread keeps its sums, and the weights that it has loaded.
  int64_t slots = kWarpSize / tile.getLanes();
  int64_t columns = llvm::divideCeilSigned(tile.getColumns(), slots) *
                    std::ssize(form->products);
  int64_t words = countWords(form->products.front().stage->getType());
  int64_t sums =
      columns * words * (instruction.isByWarp() ? 4 : tile.getRows());
  int64_t registers =
      sums + columns * tile.getSteps() * kVectorBytes / kWordBytes;
  if (int64_t limit = getRegisterLimit(variant.threads); registers > limit)
    return misfit() << "needs over " << registers
                    << " registers for each thread, and a block of "
                    << variant.threads << " threads has " << limit;
  // Each warp puts its sums there.
  if (int64_t bytes = sums * kWordBytes * variant.threads /
                      (instruction.isByWarp() ? 1 : tile.getLanes());
      bytes > target.getSharedBytes())
    return misfit() << "needs " << bytes
                    << " bytes of shared memory, and the target has "
                    << target.getSharedBytes();
  variant.tasks = product(form->getGridSizes(tile));
  return success();
}

LogicalResult Resolver::resolveColumns(int64_t width, bool withinRows,
                                       int64_t groupSize) {
  if (std::optional<ScanKernel> scan = ScanKernel::match(kernel))
    return resolveScan(*scan, width, withinRows, groupSize, /*adjacent=*/false);
  if (!kernel.reduces())
    return misfit() << "is for a reduction";
  if (failed(addAxis(makeAxis(
          kernel, kernel.getLoops().take_front(kernel.getNumParallel()), large,
          width, withinRows))))
    return failure();
  return setGroups({variant.axes.front(), Axis(kernel.getReducedSizes()),
                    variant.threads, groupSize, /*adjacent=*/false});
}

FailureOr<Variants> cuda::resolveVariants(Kernel &kernel, CUDAAttr target,
                                          GPULoopsAttr schedule) {
  Variants variants;
  for (Attribute attribute : schedule.getVariants()) {
    variants.push_back({attribute, schedule.getThreads()});
    Resolver resolver(kernel, target, variants.back());
    if (failed(llvm::TypeSwitch<Attribute, LogicalResult>(attribute)
                   .Case<FlatAttr, TransposeAttr, ScatterAttr, RowsAttr,
                         ColumnsAttr, WindowsAttr, FewRowsAttr>(
                       [&](auto known) { return resolver.resolve(known); })))
      return failure();
  }
  const Variant &last = variants.back();
  if (!last.getMultiples().empty() || !isKnownNonNegative(last.slack))
    return LogicalResult(emitMisfit(kernel)
                         << "its last variant must serve all sizes, and "
                         << last.attribute << " serves only some");
  return variants;
}

IndexExpr cuda::countBlocks(ArrayRef<Variant> variants) {
  const Variant &first = variants.front(), &last = variants.back();
  if (first.slack.getConstant() || !last.groups || !last.groups->adjacent)
    return first.tasks;
  // Short rows share a block, and long ones have more of it.
  auto getRows = [](const Variant &variant) {
    return variant.threads / variant.groups->size;
  };
  IndexExpr isShort = minOf(maxOf(first.slack + 1, 0), 1);
  return ceilDiv(first.groups->rows.getVectors(),
                 isShort * (getRows(first) - getRows(last)) + getRows(last));
}
