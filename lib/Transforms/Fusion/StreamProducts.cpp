//===- StreamProducts.cpp - Products of a few rows, with their norms ------===//
//
// Stages share a kernel only if they share their loops. So a statistic of a
// row is given the product's columns too, with the same value in each. The
// schedule sees that it does not vary along them, and computes it once for a
// block (Dialect/Kernel/FewRowsKernel.h).
//
//===----------------------------------------------------------------------===//

#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/FewRowsKernel.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_STREAMPRODUCTS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;
using linalg::GenericOp;

/// Every block repeats the work on its rows. This covers a layer norm.
static constexpr double kMaxCost = 160;
/// The ops from a statistic to the product. Without a bound, the search would
/// follow the residuals of all earlier layers.
static constexpr unsigned kMaxDepth = 6;
/// With more terms, a product of few columns is better split among blocks.
static constexpr double kMaxTermsInBlock = 1 << 14;

static bool isStreamable(IndexContext &context, ContractOp op,
                         kernel::CUDAAttr target) {
  Shape sizes = getLoopSizes(context, op);
  Indices loops = context.createLoops(sizes);
  double terms =
      product(IndexRange(sizes).drop_front(kFirstReduced)).estimate();
  if (sizes[kRow].estimate() > cuda::kFewRows || sizes[kColumn] == 1 ||
      !op.getMask().empty() || getYield(op.getLhs()).getPresent() ||
      (terms > kMaxTermsInBlock &&
       (sizes[kBatch] * sizes[kColumn]).estimate() <
           static_cast<double>(target.getMultiprocessors())))
    return false;
  IndexUses rhs = getIndexUses(context, op.getRhs(), loops);
  const IndexExpr &term = *llvm::find_if(
      llvm::reverse(loops), [](const IndexExpr &loop) { return loop != 0; });
  return !variesAlong(getIndexUses(context, op.getLhs(), loops),
                      loops[kColumn]) &&
         !variesAlong(rhs, loops[kRow]) &&
         llvm::any_of(rhs.reads, [&](const Read &read) {
           IndexExpr offset = getOffset(context, read);
           // Two nibbles share a byte.
           return variesAlong(offset, loops[kColumn]) &&
                  (!variesAlong(offset - term, term) ||
                   !variesAlong(offset - floorDiv(term, 2), term));
         });
}

namespace {
class Streamer {
public:
  /// Only streamed products need the `owned` ops, so those go if they are
  /// fused.
  Streamer(ContractOp op, IndexContext &context,
           const DenseSet<Operation *> &owned)
      : op(op), context(context), owned(owned), builder(op, context),
        sizes(getLoopSizes(context, op)), loops(context.createLoops(sizes)) {}

  Value run();

private:
  bool isSameInRow(IndexRange indices) const;
  /// Whether what is read comes from a statistic of the row. If so, it is
  /// entered in `rowValues` or `inlined`, with all that lies between.
  bool findStatistics(const Read &read, unsigned depth = 0);
  /// Builds the copy, with columns, of a tensor in `rowValues`.
  Value addColumns(Value tensor, IndexRange indices);
  /// `indices`, for the batch and the row at the start of `at`.
  Indices moveToRow(IndexRange indices, IndexRange at) const;
  /// An element for the batch, the row and the column at the start of `at`.
  Value read(Body &body, IndexRange at, Value tensor, IndexRange indices);

  ContractOp op;
  IndexContext &context;
  const DenseSet<Operation *> &owned;
  TensorBuilder builder;
  Shape sizes;
  Indices loops;

  /// Where a row reads each. Producers come first.
  llvm::MapVector<Value, Indices> rowValues;
  DenseSet<Value> inlined;
  DenseMap<Value, Value> withColumns;
  /// Infinite once fusing has turned out to be impossible.
  double cost = 0;
};
} // namespace

bool Streamer::isSameInRow(IndexRange indices) const {
  bool isSame = true;
  for (const IndexExpr &index : indices)
    index.walk([&](const Atom *atom) {
      if (atom->varying &&
          (atom->kind == Atom::Loop || atom->kind == Atom::Symbol))
        isSame &=
            atom == loops[kBatch].getAtom() || atom == loops[kRow].getAtom();
    });
  return isSame;
}

bool Streamer::findStatistics(const Read &read, unsigned depth) {
  auto producer = read.tensor.getDefiningOp<GenericOp>();
  if (const auto *found = rowValues.find(read.tensor);
      found != rowValues.end()) {
    if (found->second != read.indices)
      cost = INFINITY;
    return true;
  }
  if (!owned.contains(producer) || depth == kMaxDepth || cost > kMaxCost)
    return false;

  bool isRowValue = isSameInRow(read.indices),
       reduces = getCombiner(producer).has_value();
  Indices own = getLoopsAt(producer, read.indices);
  if (reduces) {
    IndexExpr terms = 1;
    for (auto [loop, size] : llvm::enumerate(getLoopSizes(context, producer))) {
      if (llvm::is_contained(getResultLoops(producer), loop))
        continue;
      own[loop] = context.createLoop(size);
      terms = terms * size;
    }
    if (!isRowValue ||
        terms != product(IndexRange(sizes).drop_front(kFirstReduced)))
      return false;
  }

  // A visit costs 1 even if it finds nothing, which bounds a wide search.
  cost += 1;
  bool derives = reduces;
  for (const Read &source : getIndexUses(context, producer, own).reads)
    derives |= findStatistics(source, depth + 1);
  if (!derives)
    return false;
  cost += getBodyCost(producer);
  if (read.conditional || (isRowValue && inlined.contains(read.tensor)))
    cost = INFINITY;
  if (isRowValue)
    rowValues[read.tensor] = read.indices;
  else
    inlined.insert(read.tensor);
  return true;
}

Indices Streamer::moveToRow(IndexRange indices, IndexRange at) const {
  Substitution row =
      pairLoops({loops[kBatch], loops[kRow]}, {at[kBatch], at[kRow]});
  return llvm::map_to_vector<4>(
      indices, [&](const IndexExpr &index) { return index.substitute(row); });
}

Value Streamer::read(Body &body, IndexRange at, Value tensor,
                     IndexRange indices) {
  // The statistics of other rows come from memory.
  if (Value copy = withColumns.lookup(tensor);
      copy && llvm::equal(indices, moveToRow(rowValues[tensor], at)))
    return body.read(copy, at.take_front(kFirstReduced));
  if (!inlined.contains(tensor))
    return body.read(tensor, indices);
  auto producer = tensor.getDefiningOp<GenericOp>();
  return body.computeOnce(tensor, indices, [&] {
    return body.inlineElement(producer, getLoopsAt(producer, indices),
                              [&](Value source, IndexRange from) {
                                return read(body, at, source, from);
                              });
  });
}

Value Streamer::addColumns(Value tensor, IndexRange indices) {
  auto producer = tensor.getDefiningOp<GenericOp>();
  Shape wide(IndexRange(sizes).take_front(kFirstReduced));
  SmallVector<size_t> reduced;
  for (auto [loop, size] : llvm::enumerate(getLoopSizes(context, producer))) {
    if (!llvm::is_contained(getResultLoops(producer), loop)) {
      reduced.push_back(loop);
      wide.push_back(size);
    }
  }
  auto element = [&](Body &body, IndexRange at) {
    Indices own = getLoopsAt(producer, moveToRow(indices, at));
    for (auto [loop, value] :
         llvm::zip_equal(reduced, at.drop_front(kFirstReduced)))
      own[loop] = value;
    return body.inlineElement(producer, own,
                              [&](Value source, IndexRange from) {
                                return read(body, at, source, from);
                              });
  };
  builder.setLoc(producer.getLoc());
  GenericOp copy =
      builder.generic(wide, {kBatch, kRow, kColumn}, getCombiner(producer),
                      getElementTypeOrSelf(tensor), element);
  copy->setAttr(kStreamedAttr, builder.getUnitAttr());
  return copy.getResult(0);
}

Value Streamer::run() {
  for (const Read &source : getIndexUses(context, op.getLhs(), loops).reads)
    findStatistics(source);
  // The right factor would read another row's statistics.
  if (cost > kMaxCost ||
      llvm::any_of(getIndexUses(context, op.getRhs(), loops).reads,
                   [&](const Read &source) {
                     return rowValues.contains(source.tensor) ||
                            inlined.contains(source.tensor);
                   })) {
    rowValues.clear();
    inlined.clear();
  }
  for (const auto &[tensor, indices] : rowValues) {
    Value copy = addColumns(tensor, indices);
    withColumns[tensor] = copy;
  }

  SmallVector<Location> locations = {op.getLoc()};
  for (Operation &producer : *op->getBlock())
    if (!inlined.empty() && isa<GenericOp>(producer) &&
        inlined.contains(producer.getResult(0)))
      locations.push_back(producer.getLoc());
  builder.setLoc(builder.getFusedLoc(locations));
  auto term = [&](Body &body, IndexRange at) {
    return body.inlineElement(op, at, [&](Value tensor, IndexRange indices) {
      return read(body, at, tensor, indices);
    });
  };
  GenericOp sums = builder.generic(sizes, getResultLoops(op), getCombiner(op),
                                   op.getSumType(), term);
  sums->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  sums->setAttr(kStreamedAttr, builder.getUnitAttr());
  return sums.getResult(0);
}

namespace {
class StreamProductsPass
    : public HostFunctionPass<
          aten_aot::impl::StreamProductsBase<StreamProductsPass>> {
  void runOnHost(func::FuncOp function) override {
    kernel::CUDAAttr target = Target::of(function).getCUDA();
    if (!target)
      return;
    IndexContext context;
    SmallVector<ContractOp> products;
    DenseSet<Operation *> owned, readers;
    for (Operation &op : llvm::reverse(function.front())) {
      auto isReader = [&](Operation *user) {
        return readers.contains(function.front().findAncestorOpInBlock(*user));
      };
      if (auto product = dyn_cast<ContractOp>(op);
          product && isStreamable(context, product, target)) {
        products.push_back(product);
        readers.insert(product);
      } else if (isa<GenericOp>(op) && llvm::all_of(op.getUsers(), isReader)) {
        owned.insert(&op);
        readers.insert(&op);
      }
    }
    for (ContractOp op : llvm::reverse(products))
      op.getResult().replaceAllUsesWith(Streamer(op, context, owned).run());
    eraseDeadOps(function.front());
  }
};
} // namespace
