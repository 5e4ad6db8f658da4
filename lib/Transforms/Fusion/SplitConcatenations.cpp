//===- SplitConcatenations.cpp - Let products write into a cat ------------===//

#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <set>

namespace aten_aot {
#define GEN_PASS_DEF_SPLITCONCATENATIONS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// Each piece is built once on trial.
static constexpr size_t kMaxCuts = 32;
/// The share of the result that must become epilogues, to repay the launches of
/// the other pieces.
static constexpr double kMinFusedShare = 0.25;

namespace {
class Splitter {
public:
  Splitter(GenericOp op, IndexContext &context)
      : op(op), builder(op, context), shape(builder.shapeOf(op.getResult(0))),
        order(getDimOrder(op).value_or(SmallVector<int64_t>())) {
    if (order.empty())
      order = llvm::to_vector(llvm::seq(std::ssize(shape)));
  }
  void run();

private:
  std::set<int64_t> findCuts(int64_t dim);
  Value buildPiece(int64_t dim, int64_t begin, int64_t end);
  bool becomesEpilogue(Value piece);
  bool split(int64_t dim);

  GenericOp op;
  TensorBuilder builder;
  Shape shape;
  SmallVector<int64_t> order;
};
} // namespace

/// The places along `dim` at which a condition changes, and the two ends.
std::set<int64_t> Splitter::findCuts(int64_t dim) {
  IndexContext &context = builder.getIndexContext();
  Indices at = context.createLoops(shape);
  int64_t size = *shape[dim].getConstant();
  std::set<int64_t> cuts = {0, size};
  for (const IndexExpr &difference :
       getIndexUses(context, op, getLoopsAt(op, at)).others)
    for (const IndexExpr &cut :
         {at[dim] - difference, difference + at[dim] + 1})
      if (std::optional<int64_t> known = cut.getConstant())
        cuts.insert(std::clamp<int64_t>(*known, 0, size));
  return cuts;
}

Value Splitter::buildPiece(int64_t dim, int64_t begin, int64_t end) {
  Shape own = shape;
  own[dim] = end - begin;
  Value piece = builder.map(own, getElementTypeOrSelf(op.getResult(0)),
                            [&](Body &body, IndexRange at) {
                              Indices whole(at);
                              whole[dim] = whole[dim] + begin;
                              return body.inlineElement(
                                  op, getLoopsAt(op, whole),
                                  [&](Value tensor, IndexRange indices) {
                                    return body.read(tensor, indices);
                                  });
                            });
  fixDimOrder(piece, order);
  return piece;
}

/// Whether it reads all the sums of a contraction that nothing else needs.
bool Splitter::becomesEpilogue(Value piece) {
  auto generic = piece.getDefiningOp<GenericOp>();
  return llvm::any_of(getReadTensors(generic), [&](Value tensor) {
    return isa_and_present<kernel::ContractOp>(tensor.getDefiningOp()) &&
           product(builder.shapeOf(tensor)) ==
               product(builder.shapeOf(piece)) &&
           llvm::all_of(tensor.getUsers(), [&](Operation *user) {
             return op->isAncestor(user) || generic->isAncestor(user);
           });
  });
}

bool Splitter::split(int64_t dim) {
  std::set<int64_t> all = findCuts(dim);
  if (all.size() <= 2 || all.size() > kMaxCuts)
    return false;
  // The other pieces stay together where they are adjacent.
  std::set<int64_t> cuts = {0, *all.rbegin()};
  int64_t fused = 0;
  for (auto [begin, end] : llvm::zip(all, llvm::drop_begin(all))) {
    Value trial = buildPiece(dim, begin, end);
    if (becomesEpilogue(trial)) {
      cuts.insert({begin, end});
      fused += end - begin;
    }
    trial.getDefiningOp()->erase();
  }
  if (static_cast<double>(fused) < kMinFusedShare * shape[dim].estimate())
    return false;
  SmallVector<Value> pieces;
  for (auto [begin, end] : llvm::zip(cuts, llvm::drop_begin(cuts)))
    pieces.push_back(buildPiece(dim, begin, end));
  Value empty = builder.empty(shape, getElementTypeOrSelf(op.getResult(0)));
  op->replaceAllUsesWith(plan::ConcatOp::create(builder, empty.getType(),
                                                pieces, empty, dim, order));
  op.erase();
  return true;
}

void Splitter::run() {
  for (int64_t dim : llvm::reverse(order))
    if (shape[dim].getConstant().value_or(0) == 0 || split(dim))
      return;
}

static bool maySplit(GenericOp op) {
  // Updates and writes work in a generic's own buffer.
  return !getCombiner(op) && !plan::getReplaceOp(op) &&
         !op.getBody()->getOps<scf::IfOp>().empty() &&
         llvm::all_of(
             op->getUsers(),
             llvm::IsaPred<GenericOp, tensor::ExtractOp, aten::AllocateOp>) &&
         // Otherwise it may share its reader's kernel, and need no memory.
         llvm::any_of(op->getUsers(), [](Operation *user) {
           return isa<aten::AllocateOp>(user) ||
                  user->getParentOfType<kernel::ContractOp>();
         });
}

namespace {
class SplitConcatenationsPass
    : public HostFunctionPass<
          aten_aot::impl::SplitConcatenationsBase<SplitConcatenationsPass>> {
  void runOnHost(func::FuncOp function) override {
    if (!Target::of(function).getCPU())
      return;
    IndexContext context;
    for (GenericOp op :
         llvm::filter_to_vector(function.getOps<GenericOp>(), maySplit))
      Splitter(op, context).run();
    eraseDeadOps(function.front());
  }
};
} // namespace
