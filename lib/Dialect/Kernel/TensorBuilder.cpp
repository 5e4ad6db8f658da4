//===- TensorBuilder.cpp - Build linalg ops from index functions ----------===//

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

Value TensorBuilder::empty(IndexRange shape, Type elementType) {
  return tensor::EmptyOp::create(
      *this, buildMixedIndices(*this, getLoc(), shape), elementType);
}

GenericOp TensorBuilder::generic(IndexRange loopSizes,
                                 ArrayRef<unsigned> resultLoops,
                                 std::optional<Combiner> combiner,
                                 Type elementType, ElementFn element) {
  Shape sizes = llvm::map_to_vector<4>(loopSizes, asSize);
  Body body(getLoc(), context, sizes);
  Value value = element(body, body.loops);
  assert(value.getType() == getSignless(elementType) && "wrong element type");
  body.setLoc(getLoc());

  SmallVector<utils::IteratorType> iterators(sizes.size(),
                                             utils::IteratorType::reduction);
  Shape shape;
  for (unsigned loop : resultLoops) {
    iterators[loop] = utils::IteratorType::parallel;
    shape.push_back(sizes[loop]);
  }
  auto pick = [&](ArrayRef<unsigned> loops) {
    return AffineMap::getMultiDimMapWithTargets(sizes.size(), loops,
                                                getContext());
  };

  // Linalg takes the size of each loop from an operand, and the reads may all
  // be irregular, so an empty operand spans the reduced loops.
  SmallVector<unsigned> reducedLoops;
  Shape reducedSizes;
  for (auto [loop, iterator] : llvm::enumerate(iterators)) {
    if (iterator == utils::IteratorType::reduction) {
      reducedLoops.push_back(loop);
      reducedSizes.push_back(sizes[loop]);
    }
  }
  if (!reducedLoops.empty())
    body.readOperand(empty(reducedSizes, getI1Type()), pick(reducedLoops));

  Value init = empty(shape, elementType);
  Value accumulator = body.block->addArgument(elementType, getLoc());
  if (combiner && product(reducedSizes) == 1) {
    // With a single term this is elementwise, and fuses as such.
    Value identity =
        arith::getIdentityValue(*combiner, elementType, body, getLoc());
    value = arith::getReductionOp(*combiner, body, getLoc(), identity, value);
  } else if (combiner) {
    Value identity =
        arith::getIdentityValue(*combiner, elementType, *this, getLoc());
    init = linalg::FillOp::create(*this, identity, init).getResult(0);
    value =
        arith::getReductionOp(*combiner, body, getLoc(), accumulator, value);
  } else if (value.getType() != elementType) {
    value = UnrealizedConversionCastOp::create(body, elementType, value)
                .getResult(0);
  }
  linalg::YieldOp::create(body, value);
  eraseDeadOps(*body.block);

  // Operands go too if nothing reads them, unless they give sizes.
  size_t reads = body.inputs.size() - (reducedLoops.empty() ? 0 : 1);
  for (size_t position : llvm::reverse(llvm::seq(reads))) {
    if (!body.block->getArgument(position).use_empty())
      continue;
    body.block->eraseArgument(position);
    body.inputs.erase(body.inputs.begin() + position);
    body.inputMaps.erase(body.inputMaps.begin() + position);
  }

  body.inputMaps.push_back(pick(resultLoops));
  auto op = GenericOp::create(*this, init.getType(), body.inputs, init,
                              body.inputMaps, iterators);
  op.getRegion().push_back(body.block.release());
  return op;
}

std::unique_ptr<Block> TensorBuilder::region(IndexRange sizes,
                                             FactorFn factor) {
  Body body(getLoc(), context, sizes, /*isFactor=*/true);
  FactorValue result = factor(body, body.loops);
  bool hasRange = result.range && result.range != result.value.getType();
  kernel::YieldOp::create(body, getLoc(), result.value, result.present,
                          hasRange ? TypeAttr::get(result.range) : nullptr);
  eraseDeadOps(*body.block);
  return std::move(body.block);
}

kernel::ContractOp TensorBuilder::contract(IndexRange loopSizes,
                                           ArrayRef<unsigned> resultLoops,
                                           Type sumType, FactorFn lhs,
                                           FactorFn rhs, FactorFn mask,
                                           FactorFn scale) {
  Shape sizes = llvm::map_to_vector<4>(loopSizes, asSize);
  // The regions come first, since they may build the tensors that they read.
  std::array blocks = {
      region(sizes, lhs), region(sizes, rhs),
      mask ? region(IndexRange(sizes).take_front(kColumn), mask) : nullptr,
      scale ? region(sizes, scale) : nullptr};

  auto [staticSizes, dynamicSizes] =
      decomposeMixedValues(buildMixedIndices(*this, getLoc(), sizes));
  SmallVector<int64_t> shape;
  for (unsigned loop : resultLoops)
    shape.push_back(staticSizes[loop]);
  auto op = kernel::ContractOp::create(
      *this, RankedTensorType::get(shape, sumType), dynamicSizes, staticSizes,
      llvm::to_vector_of<int64_t>(resultLoops), /*panel=*/nullptr);
  for (auto [place, block] : llvm::zip_equal(op->getRegions(), blocks))
    if (block)
      place.push_back(block.release());
  return op;
}

static SmallVector<unsigned> getLeadingLoops(size_t count) {
  return llvm::to_vector(llvm::seq<unsigned>(count));
}

Value TensorBuilder::map(IndexRange shape, Type elementType,
                         ElementFn element) {
  return generic(shape, getLeadingLoops(shape.size()), std::nullopt,
                 elementType, element)
      .getResult(0);
}

Value TensorBuilder::view(Value source, IndexRange shape,
                          function_ref<Indices(IndexRange)> sourceIndices) {
  Value result =
      map(shape, getElementTypeOrSelf(source), [&](Body &body, IndexRange at) {
        return body.read(source, sourceIndices(at));
      });
  result.getDefiningOp()->setAttr(kViewAttr, getUnitAttr());
  return result;
}

Value TensorBuilder::reduce(IndexRange kept, IndexRange reduced,
                            Combiner combiner, Type type, TermFn term) {
  Shape sizes(kept);
  llvm::append_range(sizes, reduced);
  return generic(sizes, getLeadingLoops(kept.size()), combiner, type,
                 [&](Body &body, IndexRange at) {
                   return term(body, at.take_front(kept.size()),
                               at.drop_front(kept.size()));
                 })
      .getResult(0);
}

/// The rounded sum gives only a first mean, which a constant row of large
/// values would miss by several ulps. The mean of the deviations from it
/// corrects both results, and takes no sweep of its own.
TensorBuilder::Moments TensorBuilder::moments(IndexRange kept,
                                              IndexRange reduced, Type type,
                                              TermFn term) {
  auto number = [&](Body &body, double value) -> Value {
    return arith::ConstantOp::create(body, getFloatAttr(type, value));
  };
  auto average = [&](Body &body, Value sums, IndexRange row) -> Value {
    Value total = body.read(sums, row);
    return arith::DivFOp::create(body, total,
                                 body.real(maxOf(product(reduced), 1), type));
  };
  Value sum = reduce(kept, reduced, Combiner::addf, type, term);
  auto sumDeviations = [&](bool squares) {
    Value result = reduce(
        kept, reduced, Combiner::addf, type,
        [&](Body &body, IndexRange row, IndexRange column) {
          Value x = term(body, row, column);
          Value d = arith::SubFOp::create(body, x, average(body, sum, row));
          return squares ? arith::MulFOp::create(body, d, d).getResult() : d;
        });
    result.getDefiningOp()->setAttr(kDeviationsAttr, getUnitAttr());
    return result;
  };
  Value squares = sumDeviations(/*squares=*/true);
  Value drift = sumDeviations(/*squares=*/false);

  // An infinity is right as it is, and a correction would make a NaN of it.
  auto ifFinite = [&](Body &body, Value correction) -> Value {
    Value isFinite = arith::CmpFOp::create(
        body, arith::CmpFPredicate::OLT, math::AbsFOp::create(body, correction),
        number(body, INFINITY));
    return arith::SelectOp::create(body, isFinite, correction, number(body, 0));
  };
  Value mean = map(kept, type, [&](Body &body, IndexRange row) -> Value {
    Value first = average(body, sum, row);
    return arith::AddFOp::create(body, first,
                                 ifFinite(body, average(body, drift, row)));
  });
  Value corrected = map(kept, type, [&](Body &body, IndexRange row) -> Value {
    Value total = body.read(drift, row);
    Value excess = ifFinite(
        body, arith::MulFOp::create(body, total, average(body, drift, row)));
    Value rest = arith::SubFOp::create(body, body.read(squares, row), excess);
    return arith::MaximumFOp::create(body, rest, number(body, 0));
  });
  return {mean, corrected};
}
