//===- GroupAttentionHeads.cpp - The library's attention, on shared keys --===//
//
// `enable_gqa` is no general answer: a back end that does not take it gives way
// to the math one, which repeats the keys and stores the scores. So for H heads
// in K groups of g, with L queries each, a call takes one of three forms:
//
//   form        query             keys
//   grouped     [B, H, L]         [B, K], with enable_gqa
//   rows        [B, K, g * L]     [B, K]
//   broadcast   [B * K, g, L]     [B * K, g], with a stride of 0
//
//===----------------------------------------------------------------------===//

#include "Utils/Floats.h"
#include "Utils/HostFunctions.h"
#include "Utils/Repeats.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Divisions.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Transforms/Passes.h"

#include <numeric>

namespace aten_aot {
#define GEN_PASS_DEF_GROUPATTENTIONHEADS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// Fused kernels give their result in this order, or in that of the query.
static constexpr int64_t kFusedOrder[] = {0, 2, 1, 3};
/// They need rows that begin at multiples of this.
static constexpr int64_t kAlignmentBytes = 16;
/// Their batch is a dimension of the grid.
static constexpr double kMaxBatch = 65535;
/// What flash attention takes.
static constexpr int64_t kFlashArchitecture = 80, kMaxFlashWidth = 256;

namespace {
enum class Form : uint8_t { Grouped, Rows, Broadcast };

class Grouper {
public:
  Grouper(aten::CallOp call, IndexContext &context)
      : call(call), context(context), builder(call, context),
        query(findOperand(call, "query")), key(findOperand(call, "key")),
        value(findOperand(call, "value")),
        mask(findOperand(call, "attn_mask")) {}

  void run();

private:
  bool isSet(StringRef name) {
    auto flag = call.getArguments().getAs<BoolAttr>(name);
    return flag && flag.getValue();
  }
  bool hasPlainShapes();
  int64_t countSharingHeads(Value shared);
  Form chooseForm();

  /// The query's new shape, and its indices from the old ones and the reverse.
  Shape getQueryShape(Form form) const;
  Indices getNew(Form form, IndexRange old) const;
  Indices getOld(Form form, IndexRange at) const;
  Indices locateInMask(Form form, IndexRange at);
  Shape getMaskShape(Form form);

  Value arrange(Value tensor, IndexRange sizes, Locator locate,
                ArrayRef<int64_t> order = {});
  Value arrangeShared(Form form, Value shared);

  aten::CallOp call;
  IndexContext &context;
  TensorBuilder builder;
  OpOperand *query, *key, *value, *mask;
  /// That of the query.
  Shape shape;
  int64_t heads = 0, group = 1;
};
} // namespace

/// Whether the sizes that are about to be mixed are known to match, since the
/// library could no longer check them.
bool Grouper::hasPlainShapes() {
  Value result = getSizedResult(context, call);
  if (!result || !query || !key || !value || query == key || query == value ||
      key == value)
    return false;
  shape = builder.shapeOf(query->get());
  if (shape.size() != 4 || !shape[1].getConstant() || shape[3] == 0 ||
      IndexRange(builder.shapeOf(result)).drop_back() !=
          IndexRange(shape).drop_back())
    return false;
  heads = *shape[1].getConstant();
  for (OpOperand *shared : {key, value}) {
    Shape own = builder.shapeOf(shared->get());
    if (own.size() != 4 || own[0] != shape[0] || llvm::is_contained(own, 0))
      return false;
    int64_t count = own[1].getConstant().value_or(0);
    if (count != heads && count != 1 &&
        !(count && heads % count == 0 && isSet("enable_gqa")))
      return false;
  }
  Shape masked = mask ? builder.shapeOf(mask->get()) : Shape(2, 1);
  if (masked.size() < 2 || masked.size() > 4)
    return false;
  masked.insert(masked.begin(), 4 - masked.size(), 1);
  return llvm::all_of(llvm::seq(3), [&](int dim) {
    return masked[dim] == 1 || masked[dim] == shape[dim];
  });
}

int64_t Grouper::countSharingHeads(Value shared) {
  return heads / *builder.shapeOf(shared)[1].getConstant() *
         *Source(context, shared).countRepeats(1).getConstant();
}

// With a single batch, the rows form makes its groups the batch. A result with
// one head has the same layout from every back end, and needs no copy.

Shape Grouper::getQueryShape(Form form) const {
  int64_t groups = heads / group;
  if (form == Form::Grouped)
    return shape;
  if (form == Form::Broadcast)
    return {shape[0] * groups, group, shape[2], shape[3]};
  if (shape[0] == 1)
    return {groups, 1, shape[2] * group, shape[3]};
  return {shape[0], groups, shape[2] * group, shape[3]};
}

Indices Grouper::getNew(Form form, IndexRange old) const {
  Indices head = delinearize(old[1], {heads / group, group});
  if (form == Form::Broadcast)
    return {old[0] * (heads / group) + head[0], head[1], old[2], old[3]};
  IndexExpr row = head[1] * shape[2] + old[2];
  if (shape[0] == 1)
    return {head[0], 0, row, old[3]};
  return {old[0], head[0], row, old[3]};
}

Indices Grouper::getOld(Form form, IndexRange at) const {
  if (form == Form::Grouped)
    return Indices(at);
  if (form == Form::Broadcast) {
    Indices batch = delinearize(at[0], {shape[0], heads / group});
    return {batch[0], batch[1] * group + at[1], at[2], at[3]};
  }
  Indices row = delinearize(at[2], {group, shape[2]});
  if (shape[0] == 1)
    return {0, at[0] * group + row[0], row[1], at[3]};
  return {at[0], at[1] * group + row[0], row[1], at[3]};
}

Indices Grouper::locateInMask(Form form, IndexRange at) {
  Shape sizes = builder.shapeOf(mask->get());
  Indices old(IndexRange(getOld(form, at)).take_back(sizes.size()));
  for (auto [index, size] : llvm::zip_equal(old, sizes))
    if (size == 1)
      index = 0;
  return old;
}

/// The mask still broadcasts wherever it does not vary.
Shape Grouper::getMaskShape(Form form) {
  Shape sizes = getQueryShape(form);
  sizes.back() = builder.shapeOf(mask->get()).back();
  Indices loops = context.createLoops(sizes);
  Indices old = locateInMask(form, loops);
  for (auto [size, loop] : llvm::zip_equal(sizes, loops))
    if (!variesAlong(old, loop))
      size = 1;
  return sizes;
}

Form Grouper::chooseForm() {
  Type dtype = getElementTypeOrSelf(query->get());
  if (!mask && shape[2] != 1 && (dtype.isF16() || dtype.isBF16()) &&
      Target::of(call).getCUDA().getSm() >= kFlashArchitecture &&
      shape[3] == builder.shapeOf(value->get()).back() &&
      isKnownLess(shape[3], kMaxFlashWidth + 1))
    return Form::Grouped;
  bool canBroadcast = getQueryShape(Form::Broadcast)[0].estimate() <= kMaxBatch;
  // Causality follows from a query's row, so the rows must stay.
  if (isSet("is_causal"))
    return canBroadcast ? Form::Broadcast : Form::Grouped;
  if (mask && canBroadcast &&
      product(getMaskShape(Form::Broadcast)).estimate() <
          product(getMaskShape(Form::Rows)).estimate())
    return Form::Broadcast;
  return Form::Rows;
}

/// Elements of `tensor`: in place if a fused kernel can read them there, and if
/// they lie in `order` where that is given.
Value Grouper::arrange(Value tensor, IndexRange sizes, Locator locate,
                       ArrayRef<int64_t> order) {
  builder.setLoc(tensor.getLoc());
  Source source(context, tensor);
  Type dtype = getElementTypeOrSelf(tensor);
  Indices loops = context.createLoops(sizes);
  IndexExpr offset = getOffset(context, source.find(locate(loops)));
  IndexExpr row = offset - loops.back();
  // Rows of an odd width are never aligned, and go to the math back end.
  int64_t alignment = std::gcd(kAlignmentBytes / getElementBytes(dtype),
                               sizes.back().getConstant().value_or(1));
  if (!variesAlong(row, loops.back()) && exactDiv(row, alignment) &&
      getDivisionDepth(row) == 0 &&
      (order.empty() ||
       !(offset - dot(loops, getDenseStrides(sizes, order))).isVarying()))
    return source.view(builder, sizes, locate);

  Value copy = builder.map(sizes, dtype, [&](Body &body, IndexRange at) {
    Read read = source.find(locate(at));
    return body.read(read.tensor, read.indices);
  });
  setDimOrder(copy, order);
  return copy;
}

Value Grouper::arrangeShared(Form form, Value shared) {
  Shape own = builder.shapeOf(shared), wanted = getQueryShape(form);
  IndexExpr distinct = form == Form::Rows      ? wanted[1]
                       : form == Form::Grouped ? heads / group
                                               : 1;
  Value compact = arrange(
      shared, {wanted[0], distinct, own[2], own[3]}, [&](IndexRange at) {
        IndexExpr head = form == Form::Grouped ? at[1] * group : at[1];
        Indices first = getOld(form, {at[0], head, 0, 0});
        return Indices{first[0],
                       floorDiv(first[1], heads / *own[1].getConstant()), at[2],
                       at[3]};
      });
  if (form != Form::Broadcast)
    return compact;
  return builder.view(
      compact, {wanted[0], group, own[2], own[3]},
      [](IndexRange at) { return Indices{at[0], 0, at[2], at[3]}; });
}

void Grouper::run() {
  if (!hasPlainShapes())
    return;
  group =
      std::gcd(countSharingHeads(key->get()), countSharingHeads(value->get()));
  if (group == 1)
    return;
  Form form = chooseForm();
  for (OpOperand *shared : {key, value})
    shared->set(arrangeShared(form, shared->get()));
  NamedAttrList arguments(call.getArguments());
  arguments.set("enable_gqa", builder.getBoolAttr(form == Form::Grouped));
  call.setArgumentsAttr(arguments.getDictionary(call.getContext()));
  if (form == Form::Grouped)
    return;

  if (mask) {
    builder.setLoc(mask->get().getLoc());
    mask->set(builder.view(mask->get(), getMaskShape(form), [&](IndexRange at) {
      return locateInMask(form, at);
    }));
  }
  Shape sizes = getQueryShape(form);
  query->set(arrange(
      query->get(), sizes, [&](IndexRange at) { return getOld(form, at); },
      kFusedOrder));
  sizes.back() = builder.shapeOf(getSizedResult(context, call)).back();
  rearrangeResult(context, call, sizes, kFusedOrder,
                  [&](IndexRange at) { return getNew(form, at); });
}

/// Does what each call would do to a mask of bools, so that `merge-equal-ops`
/// can keep one result for all.
static void makeMaskAdditive(IndexContext &context, aten::CallOp call) {
  OpOperand *mask = findOperand(call, "attn_mask");
  auto dtype = dyn_cast<FloatType>(getElementTypeOrSelf(call->getResult(0)));
  if (!dtype || !getElementTypeOrSelf(mask->get()).isInteger(1))
    return;
  TensorBuilder builder(call, context);
  builder.setLoc(mask->get().getLoc());
  auto choose = [&](Body &body, IndexRange at) -> Value {
    Value isKept = body.read(mask->get(), at), kept = body.real(0, dtype);
    return arith::SelectOp::create(body, isKept, kept,
                                   buildFloat(body, dtype, -INFINITY));
  };
  Value additive = builder.map(builder.shapeOf(mask->get()), dtype, choose);
  setDimOrder(additive, {});
  mask->set(additive);
}

namespace {
class GroupAttentionHeadsPass
    : public HostFunctionPass<
          aten_aot::impl::GroupAttentionHeadsBase<GroupAttentionHeadsPass>,
          Needs::Sizes> {
  void runOnHost(func::FuncOp function) override {
    if (!Target::of(function).getCUDA())
      return;
    auto calls = llvm::filter_to_vector(
        function.getOps<aten::CallOp>(), [](aten::CallOp call) {
          return isLibraryCall(call,
                               "aten.scaled_dot_product_attention.default");
        });
    llvm::MapVector<Value, SmallVector<aten::CallOp>> byMask;
    for (aten::CallOp call : calls)
      if (OpOperand *mask = findOperand(call, "attn_mask"))
        byMask[mask->get()].push_back(call);

    IndexContext context;
    for (aten::CallOp call : calls)
      Grouper(call, context).run();
    for (ArrayRef<aten::CallOp> sharing : llvm::make_second_range(byMask))
      if (sharing.size() > 1)
        for (aten::CallOp call : sharing)
          makeMaskAdditive(context, call);
    eraseDeadOps(function.front());
  }
};
} // namespace
