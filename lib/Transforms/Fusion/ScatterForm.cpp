//===- ScatterForm.cpp - Which loops of a scatter follow data -------------===//

#include "ScatterForm.h"

#include "Utils/Copies.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

namespace {
/// Collects the loops along which values in a generic's body vary. An expanded
/// index does not vary along what it is expanded to.
class Dependences {
public:
  Dependences(IndexContext &context, GenericOp op, IndexRange loops)
      : context(context), op(op),
        evaluator(context, op, loops, [&context](Value index) {
          return context.getDataDependent(index);
        }) {}

  IndexExpr evaluate(Value index) { return evaluator.evaluate(index); }
  void add(Value value);
  /// Adds what the data in `index` depends on, but not its own loops.
  void addData(const IndexExpr &index);

  DenseSet<const Atom *> loops;

private:
  void add(IndexRange indices);
  void addOperands(Operation *source);

  IndexContext &context;
  GenericOp op;
  IndexEvaluator evaluator;
  DenseSet<Value> seen;
};
} // namespace

void Dependences::addData(const IndexExpr &index) {
  index.walk([&](const Atom *atom) {
    if (atom->kind == Atom::Symbol && atom->varying)
      if (Operation *source = atom->value.getDefiningOp())
        addOperands(source);
  });
}

void Dependences::add(IndexRange indices) {
  for (const IndexExpr &index : indices) {
    addData(index);
    index.walk([&](const Atom *atom) { loops.insert(atom); });
  }
}

void Dependences::addOperands(Operation *source) {
  source->walk([&](Operation *nested) {
    if (auto read = dyn_cast<tensor::ExtractOp>(nested))
      return add(
          lookThroughCopies(context, {read.getTensor(),
                                      evaluator.evaluate(read.getIndices())})
              .indices);
    for (Value operand : nested->getOperands())
      add(operand);
  });
}

void Dependences::add(Value value) {
  if (!op.getRegion().isAncestor(value.getParentRegion()) ||
      !seen.insert(value).second)
    return;
  if (value.getType().isIndex())
    return add(IndexRange(evaluate(value)));
  if (Operation *source = value.getDefiningOp())
    return addOperands(source);
  if (value.getParentBlock() != op.getBody())
    return;
  OpOperand *input = op.getMatchingOpOperand(cast<BlockArgument>(value));
  add(lookThroughCopies(context, {input->get(), evaluator.getIndices(*input)})
          .indices);
}

std::optional<ScatterForm> ScatterForm::match(IndexContext &context,
                                              plan::ScatterOp op) {
  ScatterForm form{op.getUpdates().getDefiningOp<GenericOp>()};
  form.shape = getShape(context, op);
  form.strides = getStrides(context, op);
  Shape sizes = getLoopSizes(context, form.updates);
  Indices loops = context.createLoops(sizes);

  plan::ReplaceOp replace = plan::getReplaceOp(form.updates);
  Dependences dependences(context, form.updates, loops);
  IndexExpr offset = dependences.evaluate(replace.getOffset());
  dependences.addData(offset);
  dependences.add(replace.getValid());
  for (auto check : form.updates.getBody()->getOps<cf::AssertOp>())
    dependences.add(check.getArg());

  Substitution firstColumn, firstUpdate;
  for (auto [loop, size] : llvm::zip_equal(loops, sizes)) {
    bool isDirect = variesAlong(offset, loop);
    IndexExpr &count = isDirect ? form.independent : form.ordered;
    count = count * size;
    bool isColumn = isDirect && !dependences.loops.contains(loop.getAtom());
    form.isColumn.push_back(isColumn);
    (isColumn ? form.columnSizes : form.updateSizes).push_back(size);
    if (isColumn)
      form.columns.push_back(loop);
    if (loop.getAtom())
      (isColumn ? firstColumn : firstUpdate)[loop.getAtom()] = 0;
  }
  IndexExpr place = offset.substitute(firstColumn);
  form.columnOffset = offset - place;
  if (!dependsOnData(place) || dependsOnData(form.columnOffset) ||
      form.columnOffset.substitute(firstUpdate) != form.columnOffset)
    return std::nullopt;
  for (int64_t dim : op.getDimOrder()) {
    if (exactDiv(place, form.strides[dim])) {
      form.unit = form.strides[dim];
      break;
    }
  }
  return form;
}

Indices ScatterForm::getLoops(const IndexExpr &update,
                              IndexRange column) const {
  Indices own = delinearize(update, updateSizes);
  const IndexExpr *next[] = {own.begin(), column.begin()};
  return llvm::map_to_vector<4>(isColumn,
                                [&](bool which) { return *next[which]++; });
}

IndexExpr ScatterForm::getColumnOffset(IndexRange column) const {
  return columnOffset.substitute(pairLoops(columns, column));
}

std::optional<SmallVector<size_t>> ScatterForm::findColumnDims() const {
  SmallVector<size_t> dims;
  IndexExpr rest = columnOffset;
  for (auto [loop, size] : llvm::zip_equal(columns, columnSizes)) {
    std::optional<IndexExpr> stride =
        columnOffset.getCoefficient(loop.getAtom());
    size_t dim = 0;
    while (dim < shape.size() && (shape[dim] != size || strides[dim] != stride))
      ++dim;
    if (dim == shape.size() || llvm::is_contained(dims, dim))
      return std::nullopt;
    dims.push_back(dim);
    rest = rest - loop * strides[dim];
  }
  return rest == 0 ? std::optional(dims) : std::nullopt;
}

ScatterForm::Update ScatterForm::inlineUpdate(Body &body, IndexRange loops,
                                              Value old, bool checks) const {
  Value value =
      body.inlineElement(updates, loops, [&](Value tensor, IndexRange at) {
        return body.read(tensor, at);
      });
  Block *block = body.getInsertionBlock();
  plan::ReplaceOp replace = *block->getOps<plan::ReplaceOp>().begin();
  Update update{value == replace.getOld() ? old : value, replace.getOffset(),
                replace.getValid()};
  replace.getOld().replaceAllUsesWith(old);
  replace.erase();
  if (!checks)
    for (auto check : llvm::to_vector(block->getOps<cf::AssertOp>()))
      check.erase();
  return update;
}
