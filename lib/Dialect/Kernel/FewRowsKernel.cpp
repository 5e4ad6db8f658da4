//===- FewRowsKernel.cpp - Products of a few rows, as reductions ----------===//

#include "aten-aot/Dialect/Kernel/FewRowsKernel.h"

#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "llvm/ADT/SmallBitVector.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;
using linalg::GenericOp;
using llvm::SmallBitVector;

namespace {
/// Finds the parallel loops along which a value in a stage's body varies.
class Dependences {
public:
  explicit Dependences(const Kernel &kernel) : kernel(kernel) {}

  SmallBitVector get(const Stage &stage) {
    return get(stage, getElement(stage.op.getGeneric()));
  }
  SmallBitVector get(const Stage &stage, Value value);

private:
  const Kernel &kernel;
  DenseMap<Value, SmallBitVector> known;
};
} // namespace

SmallBitVector Dependences::get(const Stage &stage, Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  SmallBitVector loops(kernel.getNumParallel());
  auto add = [&](uint64_t loop) {
    if (loop < loops.size())
      loops.set(loop);
  };
  GenericOp generic = stage.op.getGeneric();
  Operation *op = value.getDefiningOp();
  if (!op && value.getParentBlock() == generic.getBody()) {
    OpOperand *input = generic.getMatchingOpOperand(cast<BlockArgument>(value));
    AffineMap map = generic.getMatchingIndexingMap(input);
    if (const Stage *producer = kernel.getStage(input->get()))
      loops = get(*producer);
    else
      for (unsigned dim : llvm::seq(map.getNumResults()))
        add(map.getDimPosition(dim));
  } else if (op && generic->isProperAncestor(op)) {
    op->walk([&](Operation *nested) {
      if (auto index = dyn_cast<linalg::IndexOp>(nested))
        add(index.getDim());
      for (Value operand : nested->getOperands())
        loops |= get(stage, operand);
    });
  }
  return known[value] = loops;
}

static std::optional<FewRowsKernel::Product> matchProduct(const Stage &stage) {
  Operation *term = getElement(stage.op.getGeneric()).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::MulIOp>(term) ||
      !stage.op->hasAttr(kStreamedAttr) ||
      (getCombiner(stage.op) != Combiner::addf &&
       getCombiner(stage.op) != Combiner::addi))
    return std::nullopt;
  auto unwiden = [](Value factor) {
    auto widened = factor.getDefiningOp<arith::ExtFOp>();
    return widened ? widened.getIn() : factor;
  };
  return {{&stage, unwiden(term->getOperand(0)), unwiden(term->getOperand(1))}};
}

/// Sorts the stages, given the loops that are rows and those that are columns.
static bool sortStages(FewRowsKernel &form, Dependences &dependences,
                       const SmallBitVector &rows,
                       const SmallBitVector &columns) {
  DenseSet<Value> afterProducts;
  for (const Stage &stage : form.kernel->getStages()) {
    bool isLate = llvm::any_of(getReadTensors(stage.op), [&](Value tensor) {
      return afterProducts.contains(tensor);
    });
    if ((isLate && stage.kind != Stage::Outer) ||
        (stage.kind == Stage::Inner && stage.result))
      return false;
    if (isLate)
      afterProducts.insert(stage.op.getResult());
    if (!isLate && stage.kind != Stage::Inner &&
        !dependences.get(stage).anyCommon(columns)) {
      form.prologue.push_back(&stage);
    } else if (stage.kind == Stage::Reduction) {
      std::optional<FewRowsKernel::Product> product = matchProduct(stage);
      if (!product || dependences.get(stage, product->lhs).anyCommon(columns) ||
          dependences.get(stage, product->rhs).anyCommon(rows))
        return false;
      form.products.push_back(*product);
      afterProducts.insert(stage.op.getResult());
    }
  }
  return true;
}

std::optional<FewRowsKernel> FewRowsKernel::match(Kernel &kernel) {
  if (!kernel.reduces() || llvm::any_of(kernel.getStages(), [](auto &stage) {
        return isContraction(stage.op);
      }))
    return std::nullopt;
  std::optional<Product> last = matchProduct(
      *llvm::find_if(llvm::reverse(kernel.getStages()), [](const Stage &stage) {
        return stage.kind == Stage::Reduction;
      }));
  if (!last)
    return std::nullopt;

  Dependences dependences(kernel);
  SmallBitVector rows = ~dependences.get(*last->stage, last->rhs);
  SmallBitVector columns = ~(rows | dependences.get(*last->stage, last->lhs));
  FewRowsKernel form{&kernel};
  if (columns.none() || !sortStages(form, dependences, rows, columns))
    return std::nullopt;
  for (unsigned loop : llvm::seq(kernel.getNumParallel()))
    form.roles.push_back(rows[loop] ? Row : columns[loop] ? Column : Batch);

  IndexRange loops = kernel.getLoops();
  for (const MemoryAccess &read : kernel.getAccesses()) {
    auto variesAlongAny = [&](const SmallBitVector &some) {
      return llvm::any_of(some.set_bits(), [&](unsigned loop) {
        return variesAlong(read.offset, loops[loop]);
      });
    };
    if (isPlainRead(read) && variesAlongAny(columns) && !variesAlongAny(rows) &&
        variesAlong(read.offset, loops.back()))
      form.weights.push_back(read);
  }
  return form;
}

Shape FewRowsKernel::getSizes(Role role) const {
  Shape sizes;
  for (auto [own, size] : llvm::zip_first(roles, kernel->getSizes()))
    if (own == role)
      sizes.push_back(size);
  return sizes;
}

Shape FewRowsKernel::getGridSizes(kernel::FewRowsAttr tile) const {
  return {count(Batch), asSize(ceilDiv(count(Column), tile.getColumns())),
          asSize(ceilDiv(count(Row), tile.getRows()))};
}

Indices FewRowsKernel::getLoops(const IndexExpr &batch, const IndexExpr &row,
                                const IndexExpr &column) const {
  std::array values = {delinearize(batch, getSizes(Batch)),
                       delinearize(row, getSizes(Row)),
                       delinearize(column, getSizes(Column))};
  std::array<size_t, 3> taken = {};
  return llvm::map_to_vector<4>(
      roles, [&](Role role) { return values[role][taken[role]++]; });
}

bool FewRowsKernel::canUse(const Instruction &instruction,
                           Target target) const {
  return instruction.isAvailable(target) &&
         llvm::all_of(products, [&](const Product &product) {
           return instruction.takes(product.lhs.getType(),
                                    product.rhs.getType(),
                                    product.stage->getType());
         });
}
