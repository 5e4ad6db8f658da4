//===- SortScatters.cpp - Scatters that cost what their updates cost ------===//
//
// Each update gets a key: its place, and below that its own number. Once the
// keys are sorted, the updates of one place are a *segment*, in eager's order.
// One thread takes a column through a whole segment, so the result has eager's
// bits, and needs no atomics.
//
//   places    7 2 7 5 2
//   sorted    2:1 2:4 | 5:3 | 7:0 7:2
//
//===----------------------------------------------------------------------===//

#include "ScatterForm.h"
#include "SortedKeys.h"
#include "Utils/Copies.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace aten_aot {
#define GEN_PASS_DEF_SORTSCATTERS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// The place of an update whose index has failed its check.
static constexpr int64_t kNowhere = (int64_t{1} << (63 - kCountBits)) - 1;

/// Without a sort, each thread goes through all ordered updates. In such steps,
/// these are estimates of what a sort's launches cost, and its work on a key.
static constexpr double kSortLaunchCost = 256, kSortKeyCost = 100;
/// Above this, the library's radix sort does far less work than merging.
static constexpr double kMaxMergedKeys = 1 << 14;
/// With this many columns, a search for each place costs little beside them.
static constexpr double kMinGatheredColumns = 32;

static bool repaysSort(const ScatterForm &form, kernel::CUDAAttr target) {
  // Without a sort, a thread takes a vector of this many independent updates.
  constexpr double kElementsPerThread = 4;
  auto threads = static_cast<double>(target.getThreadsToFill());
  double keys = product(form.updateSizes).estimate();
  return form.independent.estimate() < kElementsPerThread * threads &&
         form.ordered.estimate() >
             kSortLaunchCost + kSortKeyCost * keys / threads;
}

static Value getPlace(Body &body, Value key) {
  return arith::ShRUIOp::create(body, key, body.integer(kCountBits));
}

static Value getFirstKey(Body &body, Value place) {
  return arith::ShLIOp::create(body, place, body.integer(kCountBits));
}

namespace {
class ScatterSorter {
public:
  ScatterSorter(plan::ScatterOp op, const ScatterForm &form,
                IndexContext &context)
      : op(op), form(form), context(context), builder(op, context),
        dtype(getElementTypeOrSelf(op.getType())),
        // Without columns nothing is updated, and no index is checked.
        count(product(form.updateSizes) *
              asSize(minOf(product(form.columnSizes), 1))),
        places(*exactDiv(product(form.shape), form.unit)) {}

  /// Whether the keys can hold all places and numbers. The call checks that
  /// for dynamic sizes.
  bool requireKeysToFit();
  GenericOp buildKeys();
  /// What replaces the scatter.
  Value apply(Value sorted);

  TensorBuilder &getBuilder() { return builder; }

private:
  Value getZero(Body &body) const {
    return arith::ConstantOp::create(body,
                                     body.getZeroAttr(getSignless(dtype)));
  }
  Value applySegment(Body &body, Value sorted, Value first, Value length,
                     IndexRange column, Value old) const;
  Value scatterSegments(Value sorted);
  Value gatherSegments(Value sorted, ArrayRef<size_t> columnDims);

  plan::ScatterOp op;
  const ScatterForm &form;
  IndexContext &context;
  TensorBuilder builder;
  Type dtype;
  IndexExpr count, places;
};
} // namespace

bool ScatterSorter::requireKeysToFit() {
  std::pair<IndexExpr, int64_t> limits[] = {{count, int64_t{1} << kCountBits},
                                            {places, kNowhere}};
  for (const auto &[size, limit] : limits)
    if (size.getConstant() >= limit)
      return false;
  for (const auto &[size, limit] : limits) {
    if (size.getConstant())
      continue;
    Value actual = buildIndex(builder, op.getLoc(), size);
    aten::CheckOp::create(
        builder,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, actual,
                              buildIndex(builder, op.getLoc(), limit)),
        builder.getStringAttr("a sorted scatter takes fewer than 2^31 indices, "
                              "to fewer than 2^32 - 1 places"));
  }
  return true;
}

GenericOp ScatterSorter::buildKeys() {
  Type i64 = builder.getI64Type();
  Value keys = builder.map(count, i64, [&](Body &body, IndexRange at) -> Value {
    ScatterForm::Update update = form.inlineUpdate(
        body, form.getLoops(at[0], Indices(form.columns.size())), getZero(body),
        /*checks=*/true);
    Value offset = arith::IndexCastOp::create(body, i64, update.offset);
    Value place = arith::DivUIOp::create(body, offset, body.integer(form.unit));
    place = arith::SelectOp::create(body, update.isValid, place,
                                    body.integer(kNowhere));
    Value first = getFirstKey(body, place);
    return arith::OrIOp::create(body, first, body.integer(at[0]));
  });
  markStored(keys);
  return keys.getDefiningOp<GenericOp>();
}

Value ScatterSorter::applySegment(Body &body, Value sorted, Value first,
                                  Value length, IndexRange column,
                                  Value old) const {
  return repeat(body, length, old, [&](Value iteration, Value current) {
    Value position = arith::AddIOp::create(body, first, iteration);
    Value key = body.read(sorted, asIndexBelow(body, position, count));
    Value number = arith::AndIOp::create(
        body, key, body.integer((int64_t{1} << kCountBits) - 1));
    IndexExpr update = asIndexBelow(body, number, product(form.updateSizes));
    return form
        .inlineUpdate(body, form.getLoops(update, column), current,
                      /*checks=*/false)
        .value;
  });
}

/// The first key of each segment updates its place, and the others do nothing.
Value ScatterSorter::scatterSegments(Value sorted) {
  Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
  Value lengths = builder.map(count, i32, [&](Body &body, IndexRange at) {
    Value place = getPlace(body, body.read(sorted, at));
    Value before = getPlace(body, body.read(sorted, maxOf(at[0] - 1, 0)));
    Value isNew =
        arith::CmpIOp::create(body, arith::CmpIPredicate::ne, place, before);
    isNew = arith::OrIOp::create(body, isNew, body.less(at[0], 1));
    Value isValid = arith::CmpIOp::create(body, arith::CmpIPredicate::ne, place,
                                          body.integer(kNowhere));
    auto measure = [&]() -> Value {
      Value next = arith::AddIOp::create(body, place, body.integer(1));
      Value end = countLess(body, sorted, getFirstKey(body, next));
      return arith::SubIOp::create(body, end, body.integer(at[0]));
    };
    return arith::TruncIOp::create(
        body, i32, body.ifElse(body.both(isNew, isValid), measure, [&] {
          return body.integer(0);
        }));
  });
  markStored(lengths);

  Shape sizes = {count};
  sizes.append(form.columnSizes);
  Value updates = builder.map(sizes, dtype, [&](Body &body, IndexRange at) {
    Value length = arith::ExtSIOp::create(body, i64, body.read(lengths, at[0]));
    IndexExpr place = asOwnPlace(body, getPlace(body, body.read(sorted, at[0])),
                                 places, at[0]);
    Value offset =
        body.index(place * form.unit + form.getColumnOffset(at.drop_front()));
    Value old = plan::ReplaceOp::create(
        body, getSignless(dtype), offset,
        arith::CmpIOp::create(body, arith::CmpIPredicate::sgt, length,
                              body.integer(0)));
    if (plan::getReplaceOp(form.updates)->use_empty())
      old = getZero(body);
    return applySegment(body, sorted, body.integer(at[0]), length,
                        at.drop_front(), old);
  });
  return plan::ScatterOp::create(builder, op.getType(), updates, op.getBase(),
                                 op.getDimOrder());
}

/// Each element of the result looks up its own segment. That is elementwise, so
/// it fuses with what fills the base and with what reads the result.
Value ScatterSorter::gatherSegments(Value sorted, ArrayRef<size_t> columnDims) {
  Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
  // Where each place's segment begins, and where it ends.
  Value bounds =
      builder.map({places, 2}, i32, [&](Body &body, IndexRange at) -> Value {
        Value key = getFirstKey(body, body.integer(at[0] + at[1]));
        return arith::TruncIOp::create(body, i32, countLess(body, sorted, key));
      });
  markStored(bounds);

  Value result = builder.map(form.shape, dtype, [&](Body &body, IndexRange at) {
    Indices column =
        llvm::map_to_vector<4>(columnDims, [&](size_t dim) { return at[dim]; });
    IndexExpr place = floorDiv(
        dot(at, form.strides) - form.getColumnOffset(column), form.unit);
    Value first =
        arith::ExtSIOp::create(body, i64, body.read(bounds, {place, 0}));
    Value end =
        arith::ExtSIOp::create(body, i64, body.read(bounds, {place, 1}));
    Value length = arith::SubIOp::create(body, end, first);
    return applySegment(body, sorted, first, length, column,
                        body.read(op.getBase(), at));
  });
  setDimOrder(result, op.getDimOrder());
  return result;
}

Value ScatterSorter::apply(Value sorted) {
  // A base that is computed takes a pass over all its elements anyway.
  Read source = lookThroughCopies(
      context, {op.getBase(), context.createLoops(form.shape)});
  std::optional<SmallVector<size_t>> dims = form.findColumnDims();
  if (dims && source.tensor.getDefiningOp<GenericOp>() &&
      form.unit.estimate() >= kMinGatheredColumns &&
      llvm::all_of(llvm::seq(form.shape.size()), [&](size_t dim) {
        return llvm::is_contained(*dims, dim) || form.shape[dim] == 1 ||
               exactDiv(form.strides[dim], form.unit);
      }))
    return gatherSegments(sorted, *dims);
  return scatterSegments(sorted);
}

static bool isSame(IndexContext &context, GenericOp lhs, GenericOp rhs) {
  return getLoopSizes(context, lhs) == getLoopSizes(context, rhs) &&
         llvm::equal(lhs.getInputs(), rhs.getInputs()) &&
         lhs.getIndexingMaps() == rhs.getIndexingMaps() &&
         OperationEquivalence::isRegionEquivalentTo(
             &lhs.getRegion(), &rhs.getRegion(),
             OperationEquivalence::IgnoreLocations);
}

namespace {
class SortScattersPass
    : public HostFunctionPass<
          aten_aot::impl::SortScattersBase<SortScattersPass>> {
public:
  using HostFunctionPass::HostFunctionPass;

private:
  Value sort(TensorBuilder &builder, plan::ScatterOp op, Value keys) {
    if (!library || builder.shapeOf(keys).front().estimate() <= kMaxMergedKeys)
      return sortByMerging(builder, keys);
    declined(op, "generated sort")
        << "it has more than 16,384 indices, which the library sorts with "
           "less work";
    return sortByLibrary(builder, keys);
  }

  void runOnHost(func::FuncOp function) override {
    kernel::CUDAAttr target = Target::of(function).getCUDA();
    if (!target)
      return;
    IndexContext context;
    // Scatters with the same indices share a sort. CSE would not see that,
    // since checks and scatters have effects.
    SmallVector<std::pair<GenericOp, Value>> sorts;
    for (auto op : llvm::to_vector(function.getOps<plan::ScatterOp>())) {
      std::optional<ScatterForm> form = ScatterForm::match(context, op);
      if (!form || !repaysSort(*form, target))
        continue;
      ScatterSorter sorter(op, *form, context);
      if (!sorter.requireKeysToFit()) {
        declined(op, "sorted scatter") << "its keys would not fit in 64 bits";
        continue;
      }
      GenericOp keys = sorter.buildKeys();
      auto *known = llvm::find_if(sorts, [&](const auto &earlier) {
        return isSame(context, earlier.first, keys);
      });
      if (known == sorts.end())
        known = &sorts.emplace_back(
            keys, sort(sorter.getBuilder(), op, keys.getResult(0)));
      op.getResult().replaceAllUsesWith(sorter.apply(known->second));
    }
    eraseDeadOps(function.front());
  }
};
} // namespace
