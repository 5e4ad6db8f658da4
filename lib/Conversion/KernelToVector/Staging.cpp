//===- Staging.cpp - Compute a tile of a factor into a buffer -------------===//
//
// A left factor gets one line for each row, with all of the K tile's terms. For
// a convolution that unfolds the image, but only a block of it, in the caches.
// A right factor gets the layout of a panel.
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace aten_aot::kernel;
using namespace mlir;

/// Taps are unrolled up to so many vectors of a row, which makes the tests of
/// their bounds simple.
static constexpr int64_t kMaxUnrolledVectors = 40;
/// About the most runs that a line is cut into. Each is a copy of the code.
static constexpr int64_t kMaxRuns = 64;

IndexExpr TileEmitter::getStagedOffset(FactorOp factor, const IndexExpr &line,
                                       const IndexExpr &outer,
                                       const IndexExpr &inner) {
  RankedTensorType type = factor.getType();
  IndexExpr term = outer * type.getDimSize(2) + inner;
  if (factor.getSide() == Side::Rhs)
    return term * type.getDimSize(0) + line * instruction->getAdjacentTerms();
  return (getIndex(factor.getFirstLine()) + line) *
             scratch.at(factor.getBuffer()).pitch +
         term;
}

//===----------------------------------------------------------------------===//
// The left factor
//===----------------------------------------------------------------------===//

/// Covers `count` elements by vectors of up to `width`, with no mask. Few CPUs
/// can mask narrow elements.
static void cover(LaneBuilder &builder, const IndexExpr &count, int64_t width,
                  function_ref<void(const IndexExpr &, const Lanes &)> body) {
  auto visit = [&](const IndexExpr &first, int64_t size) {
    Lanes lanes = builder.createLanes(size);
    body(first + lanes.getIndex(), lanes);
  };
  std::optional<int64_t> known = count.getConstant();
  if (known && *known <= 0)
    return;
  if (known)
    width = std::min<int64_t>(width, llvm::bit_floor<uint64_t>(*known));
  IndexExpr whole = floorDiv(count, width);
  builder.forEach(
      whole, [&](const IndexExpr &vector) { visit(vector * width, width); });
  if (known && *known % width != 0)
    visit(*known - width, width);
  else
    builder.forEach(count - whole * width, [&](const IndexExpr &element) {
      visit(whole * width + element, 1);
    });
}

/// Stages `count` terms of one row. A plain factor's bounds are tested once.
void TileEmitter::stageRun(const ContractionPoint &first,
                           const IndexExpr &count, const Buffer &to,
                           const IndexExpr &offset) {
  Region &region = product->op.getLhs();
  int64_t width = product->target.getCPU().getVectorBits() / 8 /
                  getElementBytes(to.elementType);
  auto getLoops = [&](const IndexExpr &term) {
    ContractionPoint point = first;
    point.inner = point.inner + term;
    return product->getLoops(point);
  };
  auto put = [&](Value value, const IndexExpr &term, const Lanes &lanes) {
    builder.store(widenTo(value, getFactorType(region), to.elementType), to,
                  offset + term, lanes);
  };

  IndexExpr term = kernel.getContext().createLoop(count);
  std::optional<Factor> plain =
      getFactor(kernel.getContext(), region,
                kernel.getOwnLoops(*product->stage, getLoops(term)));
  auto isEnd = [&](const IndexExpr &bound) {
    return variesAlong(bound, term) && !variesAlong(bound + term, term);
  };
  if (!plain || llvm::any_of(plain->bounds, [&](const IndexExpr &bound) {
        return variesAlong(bound, term) && !isEnd(bound);
      }))
    return cover(
        builder, count, width, [&](const IndexExpr &at, const Lanes &lanes) {
          put(emitNarrowFactor(*product->stage, region, {getLoops(at), lanes}),
              at, lanes);
        });

  IndexExpr real = count;
  Value isOutside = builder.constant(builder.getI1Type(), 0);
  for (const IndexExpr &bound : plain->bounds) {
    if (isEnd(bound))
      real = maxOf(minOf(real, bound + term + 1), 0);
    else
      isOutside = builder.createOrFold<arith::OrIOp>(isOutside,
                                                     builder.isNegative(bound));
  }
  if (real != count)
    real = makeVariable(real, count + 1);
  auto fillZeros = [&](const IndexExpr &begin, const IndexExpr &size) {
    builder.forEach(ceilDiv(size, width), [&](const IndexExpr &vector) {
      Lanes lanes = builder.createLanes(width);
      builder.store(
          builder.constant(builder.getRegisterType(to.elementType), 0), to,
          offset + begin + vector * width + lanes.getIndex(), lanes);
    });
    return Values();
  };
  builder.when(isOutside, {}, [&] { return fillZeros(0, count); });
  Value isInside = builder.createOrFold<arith::XOrIOp>(
      isOutside, builder.constant(builder.getI1Type(), 1));
  builder.when(isInside, {}, [&] {
    cover(builder, real, width, [&](const IndexExpr &at, const Lanes &lanes) {
      IndexExpr source = plain->indices.front().substitute(pairLoops(term, at));
      put(builder.load(getInput(plain->tensor), source, lanes), at, lanes);
    });
    return fillZeros(real, count - real);
  });
}

/// The terms that lie side by side, where one loop runs over several taps.
static int64_t findRun(const ContractionKernel &product, int64_t count) {
  Kernel &kernel = *product.kernel;
  IndexUses uses =
      getIndexUses(kernel.getContext(), product.op.getLhs(),
                   kernel.getOwnLoops(*product.stage, kernel.getLoops()));
  for (const Read &read : uses.reads)
    uses.others.append(read.indices);
  int64_t run = 0;
  for (const IndexExpr &index : uses.others)
    index.walk([&](const Atom *atom) {
      if (atom->kind == Atom::FloorDiv && variesAlong(atom->lhs, product.inner))
        run = std::gcd(run, atom->rhs.getConstant().value_or(0));
    });
  return run > 0 && count <= kMaxRuns * (run + 1) ? run : count;
}

void TileEmitter::stageLhs(FactorOp factor, const Scratch &to,
                           const IndexExpr &line) {
  ContractionPoint corner = getCorner(factor);
  IndexExpr outers = getIndex(factor.getOuterCount());
  IndexExpr count = getIndex(factor.getInnerCount());
  RankedTensorType type = factor.getType();
  std::optional<int64_t> known =
      corner.inner == 0 ? count.getConstant() : std::nullopt;
  int64_t run = known ? findRun(*product, *known) : 0;
  // A line waits here until its outliers are taken out.
  Buffer lines = to.buffer;
  if (to.outliers.pointer) {
    lines = allocateScratch(
        holdsExactly(lines.elementType, getFactorType(product->op.getLhs()))
            ? lines.elementType
            : type.getElementType(),
        to.pitch);
    builder.forEach(type.getDimSize(0), [&](const IndexExpr &row) {
      builder.store(builder.constant(builder.getI32Type(), 0), to.counts,
                    line + row, {});
    });
  }
  int64_t vectors = llvm::divideCeilSigned(
      type.getDimSize(2) * 8 * getElementBytes(lines.elementType),
      product->target.getCPU().getVectorBits());
  bool unrolls = outers.getConstant() && corner.outer.getConstant() &&
                 *outers.getConstant() * vectors <= kMaxUnrolledVectors;

  // What lies past the last row is never used.
  IndexExpr rows = minOf(type.getDimSize(0), product->rows - corner.row);
  builder.forEach(
      makeVariable(rows, type.getDimSize(0) + 1), [&](const IndexExpr &row) {
        IndexExpr index = makeVariable(corner.row + row, product->rows);
        auto stageOuter = [&](const IndexExpr &outer) {
          ContractionPoint point{corner.batch, index, 0, corner.outer + outer,
                                 corner.inner};
          IndexExpr offset =
              (to.outliers.pointer ? 0 : (line + row) * to.pitch) +
              outer * type.getDimSize(2);
          if (!known)
            return stageRun(point, count, lines, offset);
          for (int64_t first = 0; first < *known; first += run) {
            point.inner = first;
            stageRun(point, std::min(run, *known - first), lines,
                     offset + first);
          }
        };
        if (unrolls)
          llvm::for_each(llvm::seq(*outers.getConstant()), stageOuter);
        else
          builder.forEach(outers, stageOuter);
        if (to.outliers.pointer)
          listOutliers(lines, (outers - 1) * type.getDimSize(2) + count, to,
                       line + row);
      });
}

//===----------------------------------------------------------------------===//
// The right factor
//===----------------------------------------------------------------------===//

/// Lane `i` of each vector, and then lane `i + 1`.
static Value interleave(LaneBuilder &builder, ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors.front();
  unsigned bits = getElementTypeOrSelf(vectors.front()).getIntOrFloatBitWidth();
  Type words = withLanesOf(builder.getIntegerType(bits * vectors.size()),
                           vectors.front());
  Value all = builder.constant(words, 0);
  for (auto [place, vector] : llvm::enumerate(vectors)) {
    Value wide = arith::ExtUIOp::create(builder, words, vector);
    all = arith::OrIOp::create(
        builder, all,
        arith::ShLIOp::create(
            builder, wide,
            builder.constant(words, static_cast<int64_t>(place * bits))));
  }
  return vector::BitCastOp::create(
      builder,
      VectorType::get(getWidth(all) * std::ssize(vectors),
                      builder.getIntegerType(bits)),
      all);
}

void TileEmitter::stageRhs(FactorOp factor, const Buffer &to) {
  ContractOp op = product->op;
  ContractionPoint corner = getCorner(factor);
  int64_t lanes = product->target.getCPU().getLanes(op.getSumType());
  int64_t vectors = factor.getType().getDimSize(0) / lanes;
  int64_t adjacent = instruction->getAdjacentTerms();
  // Each step must know which part of a panel's word it takes.
  int64_t unroll = std::lcm(adjacent, static_cast<int64_t>(op.getPanelTerms()) *
                                          product->rhsPacking);

  auto compute = [&](const Point &point) {
    Value value = builder.spread(
        emitNarrowFactor(*product->stage, op.getRhs(), point), lanes);
    Type type = getFactorType(op.getRhs());
    if (op.getScale().empty())
      return widenTo(value, type, to.elementType);
    value = widenTo(value, type, op.getSumType());
    value = builder.combine(
        Combiner::mulf, value,
        emitNarrowFactor(*product->stage, op.getScale(), point));
    return widenTo(value, op.getSumType(), to.elementType);
  };
  auto stageTerms = [&](const IndexExpr &outer, const IndexExpr &first,
                        int64_t count) {
    for (int64_t vector : llvm::seq(vectors)) {
      auto [start, active] = getColumns(corner.column, vector, vectors,
                                        builder.createLanes(lanes));
      for (int64_t word = 0; word < count; word += adjacent) {
        Values terms;
        for (int64_t term : llvm::seq(word, word + adjacent))
          terms.push_back(
              compute({product->getLoops(
                           {corner.batch, corner.row, start + active.getIndex(),
                            corner.outer + outer, corner.inner + first + term}),
                       active}));
        Lanes all = builder.createLanes(lanes * adjacent);
        builder.store(
            interleave(builder, terms), to,
            getStagedOffset(factor, vector * lanes, outer, first + word) +
                all.getIndex(),
            all);
      }
    }
  };
  IndexExpr count = getIndex(factor.getInnerCount());
  IndexExpr whole = floorDiv(count, unroll);
  builder.forEach(
      getIndex(factor.getOuterCount()), [&](const IndexExpr &outer) {
        builder.forEach(whole, [&](const IndexExpr &step) {
          stageTerms(outer, step * unroll, unroll);
        });
        builder.forEach(floorDiv(count - whole * unroll, adjacent),
                        [&](const IndexExpr &step) {
                          stageTerms(outer, whole * unroll + step * adjacent,
                                     adjacent);
                        });
      });
}
