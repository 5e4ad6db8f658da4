//===- Generic.cpp - Queries on our form of linalg.generic ----------------===//

#include "aten-aot/Dialect/Kernel/Generic.h"

#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

static Value getYielded(GenericOp op) {
  return op.getBody()->getTerminator()->getOperand(0);
}

std::optional<Combiner> aten_aot::getCombiner(ComputeOp compute) {
  GenericOp op = compute.getGeneric();
  if (!op)
    return getElementTypeOrSelf(compute.getResult()).isInteger()
               ? Combiner::addi
               : Combiner::addf;
  Operation *last = getYielded(op).getDefiningOp();
  if (!last || last->getNumOperands() != 2 ||
      last->getOperand(0) != op.getRegionOutputArgs()[0])
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<Combiner>>(last)
      .Case([](arith::AddFOp) { return Combiner::addf; })
      .Case([](arith::MulFOp) { return Combiner::mulf; })
      .Case([](arith::MaximumFOp) { return Combiner::maximumf; })
      .Case([](arith::MinimumFOp) { return Combiner::minimumf; })
      .Case([](arith::AddIOp) { return Combiner::addi; })
      .Case([](arith::MulIOp) { return Combiner::muli; })
      .Case([](arith::MaxSIOp) { return Combiner::maxs; })
      .Case([](arith::MinSIOp) { return Combiner::mins; })
      .Case([](arith::MaxUIOp) { return Combiner::maxu; })
      .Case([](arith::MinUIOp) { return Combiner::minu; })
      .Case([](arith::AndIOp) { return Combiner::andi; })
      .Case([](arith::OrIOp) { return Combiner::ori; })
      .Default([](Operation *) { return std::nullopt; });
}

Value aten_aot::getElement(GenericOp op) {
  Value yielded = getYielded(op);
  return getCombiner(op) ? yielded.getDefiningOp()->getOperand(1) : yielded;
}

Operation *aten_aot::getElementEnd(GenericOp op) {
  return getCombiner(op) ? getYielded(op).getDefiningOp()
                         : op.getBody()->getTerminator();
}

SmallVector<unsigned> aten_aot::getResultLoops(ComputeOp compute) {
  GenericOp op = compute.getGeneric();
  if (!op)
    return llvm::to_vector_of<unsigned>(compute.getResultLoops());
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  return llvm::map_to_vector(map.getResults(), [](AffineExpr expr) {
    return cast<AffineDimExpr>(expr).getPosition();
  });
}

Indices aten_aot::getLoopsAt(ComputeOp op, IndexRange resultIndices) {
  Indices loops(op.getGeneric() ? op.getGeneric().getNumLoops()
                                : op.getStaticSizes().size());
  for (auto [loop, index] : llvm::zip_equal(getResultLoops(op), resultIndices))
    loops[loop] = index;
  return loops;
}

Shape aten_aot::getLoopSizes(IndexContext &context, ComputeOp compute) {
  GenericOp op = compute.getGeneric();
  if (!op)
    return llvm::map_to_vector<4>(
        compute.getMixedSizes(),
        [&](OpFoldResult size) { return asSize(parseIndex(context, size)); });
  SmallVector<std::optional<IndexExpr>> sizes(op.getNumLoops());
  // The result comes last, and before it any operand that only gives sizes.
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    if (llvm::all_of(sizes, [](auto &size) { return size.has_value(); }))
      break;
    AffineMap map = op.getMatchingIndexingMap(&operand);
    for (auto [expr, size] :
         llvm::zip_equal(map.getResults(), getShape(context, operand.get())))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        if (!sizes[dim.getPosition()])
          sizes[dim.getPosition()] = size;
  }
  return llvm::map_to_vector<4>(sizes, [](auto &size) { return *size; });
}

double aten_aot::getBodyCost(ComputeOp op) {
  constexpr double kExpensiveOp = 10, kMultiplyAdd = 2;
  double cost = op.getGeneric() ? 0 : kMultiplyAdd;
  op->walk([&](Operation *nested) {
    if (nested == op || isIndexArithmetic(nested) ||
        nested->getNumOperands() == 0 ||
        isa<tensor::ExtractOp, UnrealizedConversionCastOp, linalg::YieldOp,
            kernel::YieldOp, scf::YieldOp>(nested))
      return;
    bool expensive =
        (isa<math::MathDialect>(nested->getDialect()) &&
         !isa<math::AbsFOp, math::AbsIOp, math::FmaOp>(nested)) ||
        isa<arith::DivFOp, arith::RemFOp, arith::DivSIOp, arith::DivUIOp,
            arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(nested);
    cost += expensive ? kExpensiveOp : 1;
  });
  return cost;
}

void aten_aot::setDimOrder(Value tensor, ArrayRef<int64_t> order) {
  SmallVector<int64_t> dims(order);
  if (dims.empty())
    llvm::append_range(
        dims, llvm::seq(cast<RankedTensorType>(tensor.getType()).getRank()));
  tensor.getDefiningOp()->setAttr(
      kDimOrderAttr, DenseI64ArrayAttr::get(tensor.getContext(), dims));
}

std::optional<SmallVector<int64_t>> aten_aot::getDimOrder(Operation *op) {
  if (auto order = op->getAttrOfType<DenseI64ArrayAttr>(kDimOrderAttr))
    return SmallVector<int64_t>(order.asArrayRef());
  return std::nullopt;
}

bool aten_aot::holdsNibbles(Value tensor) {
  auto op = tensor.getDefiningOp<GenericOp>();
  if (!op || !getElementTypeOrSelf(tensor).isInteger(8) || getCombiner(op))
    return false;
  Value element = getElement(op);
  if (auto cast = element.getDefiningOp<UnrealizedConversionCastOp>())
    element = cast.getOperand(0);
  APInt mask;
  return matchPattern(element, m_Op<arith::AndIOp>(matchers::m_Any(),
                                                   m_ConstantInt(&mask))) &&
         mask.ule(15);
}

void aten_aot::markStored(Value tensor) {
  tensor.getDefiningOp()->setAttr(kStoredAttr,
                                  UnitAttr::get(tensor.getContext()));
}

llvm::SetVector<Value> aten_aot::getUsedValues(Operation *op) {
  llvm::SetVector<Value> values(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

void aten_aot::eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.use_empty() && (isa<GenericOp>(op) || isOpTriviallyDead(&op)))
      op.erase();
    else if (isa<scf::IfOp, scf::ForOp>(op))
      for (Region &region : op.getRegions())
        eraseDeadOps(region.front());
  }
}

Type aten_aot::getSignless(Type elementType) {
  if (auto integer = dyn_cast<IntegerType>(elementType))
    return IntegerType::get(elementType.getContext(), integer.getWidth());
  return elementType;
}

unsigned aten_aot::getElementBytes(Type elementType) {
  if (auto complex = dyn_cast<ComplexType>(elementType))
    return 2 * getElementBytes(complex.getElementType());
  return llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8);
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

IndexEvaluator::IndexEvaluator(IndexContext &context, ComputeOp op,
                               IndexRange loops,
                               std::function<IndexExpr(Value)> dataDependent)
    : context(context), op(op), loops(loops),
      dataDependent(std::move(dataDependent)) {}

IndexExpr IndexEvaluator::evaluate(Value index) {
  return parseIndex(index, [&](Value leaf) {
    if (auto replaced = replacements.find(leaf); replaced != replacements.end())
      return replaced->second;
    if (auto loop = leaf.getDefiningOp<linalg::IndexOp>())
      return loops[loop.getDim()];
    Operation *owner = leaf.getParentBlock()->getParentOp();
    if (!owner || !op->isAncestor(owner))
      return parseIndex(context, leaf);
    if (auto loop = dyn_cast<BlockArgument>(leaf); loop && !op.getGeneric())
      return loops[loop.getArgNumber()];
    return replacements[leaf] = dataDependent(leaf);
  });
}

Indices IndexEvaluator::evaluate(ValueRange indices) {
  return llvm::map_to_vector<4>(indices,
                                [&](Value index) { return evaluate(index); });
}

Indices IndexEvaluator::getIndices(OpOperand &operand) {
  Indices indices;
  for (AffineExpr expr :
       op.getGeneric().getMatchingIndexingMap(&operand).getResults()) {
    auto dim = dyn_cast<AffineDimExpr>(expr);
    indices.push_back(dim ? loops[dim.getPosition()]
                          : cast<AffineConstantExpr>(expr).getValue());
  }
  return indices;
}

static void addIndexUses(IndexContext &context, Region &region,
                         IndexRange loops, IndexUses &uses) {
  auto op = cast<ComputeOp>(region.getParentOp());
  IndexEvaluator evaluator(context, op, loops, [&](Value index) {
    return context.getDataDependent(index);
  });
  if (GenericOp generic = op.getGeneric())
    for (OpOperand *input : generic.getDpsInputOperands())
      if (generic.payloadUsesValueFromOperand(input))
        uses.reads.push_back({input->get(), evaluator.getIndices(*input)});

  region.walk([&](Operation *user) {
    if (auto extract = dyn_cast<tensor::ExtractOp>(user)) {
      uses.reads.push_back({extract.getTensor(),
                            evaluator.evaluate(extract.getIndices()),
                            user->getParentOp() != op});
    } else if (isIndexComparison(user)) {
      uses.others.push_back(evaluator.evaluate(user->getOperand(0)) -
                            evaluator.evaluate(user->getOperand(1)));
    } else if (!isIndexArithmetic(user)) {
      for (Value operand : user->getOperands())
        if (operand.getType().isIndex())
          uses.others.push_back(evaluator.evaluate(operand));
    }
  });
}

IndexUses aten_aot::getIndexUses(IndexContext &context, ComputeOp op,
                                 IndexRange loops) {
  IndexUses uses;
  for (Region &region : op->getRegions())
    addIndexUses(context, region, loops, uses);
  return uses;
}

IndexUses aten_aot::getIndexUses(IndexContext &context, Region &factor,
                                 IndexRange loops) {
  IndexUses uses;
  addIndexUses(context, factor, loops, uses);
  return uses;
}

bool aten_aot::isIndexComparison(Operation *op) {
  auto compare = dyn_cast<arith::CmpIOp>(op);
  return compare && compare.getLhs().getType().isIndex() &&
         (compare.getPredicate() == arith::CmpIPredicate::slt ||
          compare.getPredicate() == arith::CmpIPredicate::eq);
}

SmallVector<Value> aten_aot::getReadTensors(ComputeOp op) {
  llvm::SmallSetVector<Value, 8> tensors;
  if (GenericOp generic = op.getGeneric())
    for (OpOperand *input : generic.getDpsInputOperands())
      if (generic.payloadUsesValueFromOperand(input))
        tensors.insert(input->get());
  op->walk(
      [&](tensor::ExtractOp extract) { tensors.insert(extract.getTensor()); });
  return SmallVector<Value>(tensors.getArrayRef());
}
