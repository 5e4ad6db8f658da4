//===- SplitReductions.cpp - Reduce in two stages -------------------------===//

#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace aten_aot {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

namespace {
/// What a target needs of one kind of reduction. A task is a unit of parallel
/// work: a block on a GPU.
struct Limits {
  /// The results that one task computes.
  double resultsPerTask;
  /// A reduction with this many tasks is left alone.
  double enoughTasks;
  /// The tasks to aim for otherwise.
  double wantedTasks;
  /// The fewest terms that are worth a chunk.
  double minTerms;
};

struct TargetLimits {
  /// For terms that are adjacent in memory, and for results that are.
  Limits row, column;
  /// Fewer terms than this in all are not worth a second kernel.
  double minWork;
  /// A second stage of at most this many terms is written out.
  int64_t maxUnrolled;
};

TargetLimits getLimits(kernel::CPUAttr cpu) {
  auto threads = static_cast<double>(cpu.getThreads());
  return {.row = {.resultsPerTask = 1,
                  .enoughTasks = threads,
                  .wantedTasks = 4 * threads,
                  .minTerms = 8192},
          .column = {.resultsPerTask = 1024,
                     .enoughTasks = threads,
                     .wantedTasks = 2 * threads,
                     .minTerms = 128},
          .minWork = 1 << 16,
          .maxUnrolled = 0};
}

TargetLimits getLimits(kernel::CUDAAttr gpu) {
  auto blocks = static_cast<double>(gpu.getBlocksToFill());
  // A power of two divides the length of most long rows.
  auto roundBlocks = llvm::bit_floor<uint64_t>(2 * gpu.getBlocksToFill());
  return {.row = {.resultsPerTask = 1,
                  .enoughTasks = blocks,
                  .wantedTasks = static_cast<double>(roundBlocks),
                  .minTerms = 2048},
          .column = {.resultsPerTask = 128,
                     .enoughTasks = blocks,
                     .wantedTasks = 2 * blocks,
                     .minTerms = 32},
          .minWork = 1 << 14,
          .maxUnrolled = 8};
}

/// How the reduced loops are cut: those in `whole` become parallel, and `cut`
/// becomes `chunks` pieces of `length`, of which the last may be short.
struct Split {
  SmallVector<unsigned> whole;
  unsigned cut = 0;
  int64_t chunks = 1;
  IndexExpr length;
};

class Splitter {
public:
  Splitter(GenericOp op, IndexContext &context, const TargetLimits &limits)
      : op(op), builder(op, context), limits(limits),
        type(getElementTypeOrSelf(op.getResult(0))),
        sizes(getLoopSizes(context, op)), kept(getResultLoops(op)) {}

  /// The replacement for the op's result, if a split pays.
  Value run();

private:
  using Term = function_ref<Value(Body &, IndexRange loops, IndexRange part)>;
  using PartTerm = function_ref<Value(Body &, IndexRange part)>;

  bool choose();
  Value reduceChunks(Combiner combiner, Term term);
  Value combineChunks(Combiner combiner, PartTerm term);
  Value countTerms(Body &body, IndexRange part);
  Value splitDeviations(bool isSquared);
  Value getTerm(Body &body, IndexRange loops) {
    return body.inlineElement(op, loops, [&](Value tensor, IndexRange at) {
      return body.read(tensor, at);
    });
  }

  GenericOp op;
  TensorBuilder builder;
  const TargetLimits &limits;
  Type type;
  Shape sizes;
  SmallVector<unsigned> kept;
  Split split;
  /// The first stage's result has these dimensions, and then the kept ones.
  Shape chunkShape;
  IndexExpr termCount = 1;
};
} // namespace

/// A number of chunks near `wanted`, that divides `size` if any near it does.
static int64_t chooseChunks(const IndexExpr &size, int64_t wanted) {
  for (int64_t distance = 0; distance <= wanted / 3; ++distance)
    for (int64_t chunks : {wanted - distance, wanted + distance})
      if (exactDiv(size, chunks))
        return chunks;
  return wanted;
}

bool Splitter::choose() {
  IndexContext &context = builder.getIndexContext();
  Indices loops = context.createLoops(sizes);
  IndexExpr offset =
      getDominantOffset(context, getIndexUses(context, op, loops));

  SmallVector<std::pair<double, unsigned>> reduced;
  double smallestStride = INFINITY;
  bool isRow = true;
  double results = 1;
  double terms = 1;
  for (auto [position, loop] : llvm::enumerate(loops)) {
    if (!loop.getAtom())
      continue;
    bool isKept = llvm::is_contained(kept, position);
    double stride = estimateStride(offset, loop.getAtom());
    if (stride > 0 && stride < smallestStride) {
      smallestStride = stride;
      isRow = !isKept;
    }
    (isKept ? results : terms) *= sizes[position].estimate();
    if (!isKept) {
      reduced.emplace_back(-stride, position);
      termCount = termCount * sizes[position];
    }
  }
  // A single result of a dynamic length would leave all but one task idle.
  // So it is split as if it were far longer than its estimate.
  constexpr double kGrowth = 1024;
  if (!termCount.getConstant() && results <= 1)
    terms *= kGrowth;

  const Limits &limit = isRow ? limits.row : limits.column;
  double tasks = std::ceil(results / limit.resultsPerTask);
  auto wanted = static_cast<int64_t>(
      std::min(std::ceil(limit.wantedTasks / tasks), terms / limit.minTerms));
  if (results * terms < limits.minWork || tasks >= limit.enoughTasks ||
      wanted < 2)
    return false;

  // Chunks come from the loops with the largest strides.
  llvm::sort(reduced);
  for (auto [_, position] : reduced) {
    std::optional<int64_t> size = sizes[position].getConstant();
    if (size && *size * 2 <= wanted && position != reduced.back().second) {
      split.whole.push_back(position);
      chunkShape.push_back(*size);
      wanted /= *size;
      continue;
    }
    split.cut = position;
    split.chunks =
        chooseChunks(sizes[position], std::min(wanted, size.value_or(wanted)));
    split.length = asSize(ceilDiv(sizes[position], split.chunks));
    chunkShape.push_back(split.chunks);
    break;
  }
  return true;
}

Value Splitter::reduceChunks(Combiner combiner, Term term) {
  Shape shape = chunkShape;
  for (unsigned position : kept)
    shape.push_back(sizes[position]);
  SmallVector<unsigned> inner;
  Shape innerSizes;
  for (unsigned position : llvm::seq<unsigned>(sizes.size())) {
    if (llvm::is_contained(kept, position) ||
        llvm::is_contained(split.whole, position))
      continue;
    inner.push_back(position);
    innerSizes.push_back(position == split.cut ? split.length
                                               : sizes[position]);
  }

  Value partial = builder.reduce(
      shape, innerSizes, combiner, type,
      [&](Body &body, IndexRange part, IndexRange within) {
        Indices loops(sizes.size());
        for (auto [position, index] : llvm::zip_first(split.whole, part))
          loops[position] = index;
        for (auto [position, index] :
             llvm::zip_equal(kept, part.drop_front(chunkShape.size())))
          loops[position] = index;
        for (auto [position, index] : llvm::zip_equal(inner, within))
          loops[position] = index;
        IndexExpr &cut = loops[split.cut];
        cut = cut + part[split.whole.size()] * split.length;
        return body.ifElse(
            body.less(cut, sizes[split.cut]),
            [&] { return term(body, loops, part); },
            [&] {
              return arith::getIdentityValue(combiner, type, body,
                                             body.getLoc());
            });
      });

  auto order =
      llvm::to_vector(llvm::seq(static_cast<int64_t>(chunkShape.size())));
  for (int64_t dim : getDimOrder(op).value_or(
           llvm::to_vector(llvm::seq(static_cast<int64_t>(kept.size())))))
    order.push_back(dim + static_cast<int64_t>(chunkShape.size()));
  setDimOrder(partial, order);
  return partial;
}

Value Splitter::combineChunks(Combiner combiner, PartTerm term) {
  Shape shape = builder.shapeOf(op.getResult(0));
  auto termAt = [&](Body &body, IndexRange at, IndexRange chunk) {
    Indices part(chunk);
    llvm::append_range(part, at);
    return term(body, part);
  };
  int64_t count = *product(chunkShape).getConstant();
  auto writtenOut = [&](Body &body, IndexRange at) {
    Value total = termAt(body, at, delinearize(0, chunkShape));
    for (int64_t chunk = 1; chunk < count; ++chunk)
      total = arith::getReductionOp(
          combiner, body, body.getLoc(), total,
          termAt(body, at, delinearize(chunk, chunkShape)));
    return total;
  };
  Value result =
      count <= limits.maxUnrolled
          ? builder.map(shape, type, writtenOut)
          : builder.reduce(shape, chunkShape, combiner, type, termAt);
  setDimOrder(result, getDimOrder(op).value_or(SmallVector<int64_t>()));
  return result;
}

Value Splitter::countTerms(Body &body, IndexRange part) {
  IndexExpr length = split.length;
  if (length * split.chunks != sizes[split.cut]) {
    IndexExpr left = sizes[split.cut] - part[split.whole.size()] * length;
    length = maxOf(minOf(left, length), 0);
  }
  IndexExpr whole = product(IndexRange(chunkShape).drop_back());
  return body.real(length * *exactDiv(termCount, whole * sizes[split.cut]),
                   type);
}

namespace {
/// The parts of a term of `kernel.deviations`: `x - mean`, or its square.
struct Deviation {
  static std::optional<Deviation> match(Value term) {
    Deviation parts;
    if (auto square = term.getDefiningOp<arith::MulFOp>()) {
      if (square.getLhs() != square.getRhs())
        return std::nullopt;
      parts.isSquared = true;
      term = square.getLhs();
    }
    auto difference = term.getDefiningOp<arith::SubFOp>();
    if (!difference)
      return std::nullopt;
    parts.x = difference.getLhs();
    parts.mean = difference.getRhs();
    return parts;
  }

  Value x, mean;
  bool isSquared = false;
};
} // namespace

/// The first stage takes the deviations `e` from each chunk's own mean, so that
/// it needs nothing of the others. For a chunk of `n` terms whose mean lies `s`
/// above that of the whole, the deviations from the latter then sum to
///
///   sum(e) + n s,   and their squares to   sum(e e) + s (2 sum(e) + n s).
Value Splitter::splitDeviations(bool isSquared) {
  auto getX = [&](Body &body, IndexRange loops, IndexRange) {
    return Deviation::match(getTerm(body, loops))->x;
  };
  Value sums = reduceChunks(Combiner::addf, getX);
  auto getChunkMean = [&](Body &body, IndexRange part) -> Value {
    Value count = countTerms(body, part);
    Value divisor = arith::MaximumFOp::create(body, count, body.real(1, type));
    return arith::DivFOp::create(body, body.read(sums, part), divisor);
  };
  auto sumDeviations = [&](bool squares) {
    return reduceChunks(
        Combiner::addf, [&](Body &body, IndexRange loops, IndexRange part) {
          Value x = getX(body, loops, part);
          Value e = arith::SubFOp::create(body, x, getChunkMean(body, part));
          return squares ? arith::MulFOp::create(body, e, e).getResult() : e;
        });
  };
  Value squares = isSquared ? sumDeviations(/*squares=*/true) : nullptr;
  Value drifts = sumDeviations(/*squares=*/false);

  return combineChunks(
      Combiner::addf, [&](Body &body, IndexRange part) -> Value {
        Indices loops = getLoopsAt(op, part.drop_front(chunkShape.size()));
        Value mean = Deviation::match(getTerm(body, loops))->mean;
        Value shift =
            arith::SubFOp::create(body, getChunkMean(body, part), mean);
        Value terms = countTerms(body, part), drift = body.read(drifts, part);
        Value total = arith::AddFOp::create(
            body, drift, arith::MulFOp::create(body, terms, shift));
        if (isSquared) {
          Value between = arith::MulFOp::create(
              body, shift, arith::AddFOp::create(body, total, drift));
          // Only where the squares have overflowed can this be minus infinity.
          Value lowest = arith::ConstantOp::create(
              body, body.getFloatAttr(
                        type, APFloat::getLargest(
                                  cast<FloatType>(type).getFloatSemantics(),
                                  /*Negative=*/true)));
          total = arith::AddFOp::create(
              body, body.read(squares, part),
              arith::MaximumFOp::create(body, between, lowest));
        }
        // An empty chunk adds nothing, even if the square overflows.
        Value zero = body.real(0, type);
        return arith::SelectOp::create(
            body,
            arith::CmpFOp::create(body, arith::CmpFPredicate::OGT, terms, zero),
            total, zero);
      });
}

Value Splitter::run() {
  if (llvm::is_contained(sizes, 0) || !choose())
    return {};
  if (op->hasAttr(kDeviationsAttr))
    if (std::optional<Deviation> parts = Deviation::match(getElement(op)))
      return splitDeviations(parts->isSquared);
  Combiner combiner = *getCombiner(op);
  Value partial =
      reduceChunks(combiner, [&](Body &body, IndexRange loops, IndexRange) {
        return getTerm(body, loops);
      });
  return combineChunks(combiner, [&](Body &body, IndexRange part) {
    return body.read(partial, part);
  });
}

namespace {
class SplitReductionsPass
    : public HostFunctionPass<
          aten_aot::impl::SplitReductionsBase<SplitReductionsPass>> {
public:
  using HostFunctionPass::HostFunctionPass;

  void runOnHost(func::FuncOp function) override {
    Target target = Target::of(function);
    TargetLimits limits = target.getCPU() ? getLimits(target.getCPU())
                                          : getLimits(target.getCUDA());
    IndexContext context;
    for (GenericOp op : llvm::to_vector(function.getOps<GenericOp>())) {
      if (!getCombiner(op) || findScanLoop(op) || isProduct(op))
        continue;
      Splitter splitter(op, context, limits);
      if (Value result = splitter.run())
        op.getResult(0).replaceAllUsesWith(result);
    }
    eraseDeadOps(function.front());
  }
};
} // namespace
