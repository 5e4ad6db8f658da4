//===- Verify.cpp - Refuse IR that is not in our form ---------------------===//

#include "aten-aot/Dialect/Kernel/Verify.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/ATen/Operator.h"
#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

static bool isScalar(Type type) { return type.isIntOrIndexOrFloat(); }

static bool isScalarArithmetic(Operation *op) {
  return (isa_and_present<arith::ArithDialect, math::MathDialect>(
              op->getDialect()) ||
          (isa<UnrealizedConversionCastOp>(op) && op->getNumOperands() == 1)) &&
         op->getNumResults() == 1 && isScalar(op->getResult(0).getType()) &&
         llvm::all_of(op->getOperandTypes(), isScalar);
}

//===----------------------------------------------------------------------===//
// Generics
//===----------------------------------------------------------------------===//

static LogicalResult verifyMaps(GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto isLoopOrZero = [](AffineExpr expr) {
    return isa<AffineDimExpr>(expr) || expr == 0;
  };
  for (AffineMap map : maps)
    if (!llvm::all_of(map.getResults(), isLoopOrZero))
      return op.emitError("expected each index to be a loop or 0, got ")
             << AffineMapAttr::get(map);
  SmallVector<unsigned> parallel;
  op.getParallelDims(parallel);
  if (!maps.back().isProjectedPermutation() ||
      !std::ranges::is_permutation(getResultLoops(op), parallel))
    return op.emitError("expected one dimension of the result for each "
                        "parallel loop");
  return success();
}

static LogicalResult verifyAccumulator(GenericOp op) {
  Value init = op.getDpsInits().front();
  auto fill = init.getDefiningOp<linalg::FillOp>();
  if (!(fill ? fill.getDpsInits().front() : init)
           .getDefiningOp<tensor::EmptyOp>())
    return op.emitError("expected the result to start as a tensor.empty");

  bool reduces = llvm::any_of(
      llvm::zip(op.getIteratorTypesArray(), op.getStaticLoopRanges()),
      [](auto loop) {
        auto [iterator, size] = loop;
        return iterator == utils::IteratorType::reduction && size != 1;
      });
  Value accumulator = op.getRegionOutputArgs().front();
  if (!reduces && accumulator.use_empty())
    return success();
  if (!reduces)
    return op.emitError("expected only a reduction to read its result");

  std::optional<Combiner> combiner = getCombiner(op);
  if (!combiner || !accumulator.hasOneUse() ||
      getElementEnd(op)->getNextNode() != op.getBody()->getTerminator())
    return op.emitError("expected a reduction to end in one op that combines "
                        "the accumulator with a term");
  OpBuilder builder(op.getContext());
  TypedAttr identity = arith::getIdentityValueAttr(
      *combiner, accumulator.getType(), builder, op.getLoc());
  Attribute initial;
  if (!fill || !matchPattern(fill.getInputs().front(), m_Constant(&initial)) ||
      initial != identity)
    return op.emitError("expected this reduction to start from ") << identity;
  return success();
}

/// A loop over i64 from 0 in steps of 1, which carries one element.
static bool isCountedLoop(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && loop.getNumResults() == 1 &&
         loop.getResult(0).getType().isIntOrFloat() &&
         loop.getInductionVar().getType().isInteger(64) &&
         !loop.getUnsignedCmp() &&
         matchPattern(loop.getLowerBound(), m_Zero()) &&
         matchPattern(loop.getStep(), m_One());
}

/// Checks the ops in the regions of `op`, of which `replace` may be one.
static LogicalResult verifyScalarOps(ComputeOp op, Operation *replace) {
  WalkResult walked = op->walk([&](Operation *nested) -> WalkResult {
    if (nested == op || isScalarArithmetic(nested) || nested == replace ||
        isa<tensor::ExtractOp, linalg::IndexOp, linalg::YieldOp,
            kernel::YieldOp, scf::YieldOp, cf::AssertOp>(nested) ||
        (isa<scf::IfOp>(nested) && nested->getNumResults() == 1) ||
        (op.getGeneric() && isCountedLoop(nested)))
      return success();
    return nested->emitError("expected scalar arithmetic in a ")
           << (op.getGeneric() ? "generic" : "contraction") << ", got "
           << nested->getName();
  });
  return failure(walked.wasInterrupted());
}

static LogicalResult verifyGeneric(GenericOp op) {
  if (op.getNumResults() != 1 ||
      !llvm::all_of(op.getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return op.emitError("expected a generic on tensors, with one result");
  if (failed(verifyMaps(op)) || failed(verifyAccumulator(op)))
    return failure();
  plan::ReplaceOp replace = plan::getReplaceOp(op);
  if (replace &&
      (getCombiner(op) ||
       replace.getType() !=
           getSignless(getElementTypeOrSelf(op.getResult(0))) ||
       !llvm::all_of(op->getUsers(),
                     llvm::IsaPred<plan::ScatterOp, func::ReturnOp>)))
    return replace.emitError("expected its generic to give the updates of a "
                             "plan.scatter");
  return verifyScalarOps(op, replace);
}

/// Checks what host functions and kernels have in common.
static LogicalResult verifyBody(func::FuncOp function,
                                function_ref<bool(Operation *)> isAlsoAllowed) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("expected a function with one block");
  for (Operation &op : function.front()) {
    if (isa<aten::Operator, aten::SymOp>(op))
      return op.emitError("expected no ")
             << op.getName() << " here; run --convert-aten-to-linalg first";
    if (!isa<ComputeOp, linalg::FillOp, tensor::EmptyOp, func::ReturnOp>(op) &&
        !isScalarArithmetic(&op) && !isAlsoAllowed(&op))
      return op.emitError("expected computation as linalg.generic, got ")
             << op.getName();
    for (Type type : op.getResultTypes())
      if (isa<TensorType>(type) && failed(aten::verifyValueType(&op, type)))
        return failure();
    if (auto generic = dyn_cast<GenericOp>(op);
        generic && failed(verifyGeneric(generic)))
      return failure();
    if (isa<kernel::ContractOp, kernel::AttentionOp>(op) &&
        failed(verifyScalarOps(cast<ComputeOp>(op), nullptr)))
      return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Host functions
//===----------------------------------------------------------------------===//

static LogicalResult verifyRead(Operation *user, Value tensor, Needs needs) {
  Operation *source = tensor.getDefiningOp();
  if (!source)
    return user->emitError("expected an argument to be read through its "
                           "aten.input");
  if (aten::isCall(source) &&
      !cast<ShapedType>(tensor.getType()).hasStaticShape())
    return user->emitError("expected a dynamic result to be read through its "
                           "aten.bind_sizes");
  if ((aten::isCall(source) || isa<aten::BindSizesOp>(source)) &&
      needs == Needs::Strides)
    return user->emitError("expected known strides for the result of an eager "
                           "call; run --place-boundaries first");
  if (isa<tensor::EmptyOp, linalg::FillOp>(source) ||
      (isa<aten::ShareOp>(source) && isa<ComputeOp>(user)))
    return user->emitError("cannot compute on the result of ")
           << source->getName();
  return success();
}

LogicalResult aten_aot::verifyHostFunction(func::FuncOp function, Needs needs) {
  auto isHostOp = [](Operation *op) {
    return isa_and_present<aten::ATenDialect, plan::PlanDialect>(
        op->getDialect());
  };
  if (failed(verifyBody(function, isHostOp)))
    return failure();
  for (Operation &op : function.front()) {
    SmallVector<Value> tensors;
    if (auto generic = dyn_cast<GenericOp>(op)) {
      // An operand that is not read may still give the sizes of loops.
      tensors = getReadTensors(generic);
      for (Value input : generic.getInputs())
        if (!input.getDefiningOp<tensor::EmptyOp>())
          tensors.push_back(input);
    } else if (auto product = dyn_cast<ComputeOp>(op)) {
      tensors = getReadTensors(product);
    } else if (auto allocate = dyn_cast<aten::AllocateOp>(op)) {
      tensors.push_back(allocate.getSource());
    } else if (auto write = dyn_cast<aten::WriteOp>(op)) {
      tensors.push_back(write.getValue());
    }
    for (Value tensor : tensors)
      if (failed(verifyRead(&op, tensor, needs)))
        return failure();
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

static LogicalResult verifyOperands(GenericOp op) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    auto producer = input->get().getDefiningOp<ComputeOp>();
    bool isDirect = !input->get().getDefiningOp() ||
                    !op.payloadUsesValueFromOperand(input) ||
                    (producer && map == AffineMap::getMultiDimMapWithTargets(
                                            map.getNumDims(),
                                            getKernelResultLoops(producer),
                                            op.getContext()));
    if (!map.isProjectedPermutation() || !isDirect)
      return op.emitError("expected a kernel to read its arguments, and its "
                          "other stages at the current point");
  }
  return success();
}

/// Whether only the loops that are 1 in the op's type have that size.
static bool hasPlainSizes(ComputeOp op) {
  IndexContext context;
  Shape sizes = getLoopSizes(context, op);
  llvm::erase(sizes, 1);
  return sizes.size() == getKernelLoops(op).first.size();
}

static LogicalResult verifyStage(ComputeOp op, ComputeOp widest) {
  auto [sizes, parallel] = getKernelLoops(op);
  auto [all, allParallel] = getKernelLoops(widest);
  GenericOp generic = op.getGeneric();
  bool isOuter = !getCombiner(op) &&
                 ArrayRef(sizes) == ArrayRef(all).take_front(allParallel);
  if ((!isOuter && sizes != all) || llvm::is_contained(sizes, 1) ||
      (generic && !llvm::is_sorted(generic.getIteratorTypesArray())) ||
      (getCombiner(op) && parallel != allParallel) ||
      (!generic &&
       (getResultLoops(op).size() != parallel || !hasPlainSizes(op))))
    return op.emitError("expected a kernel's stages to share their loops, "
                        "with the reduced ones last and none of size 1");
  if (generic && failed(verifyOperands(generic)))
    return failure();
  WalkResult walked = op->walk([](tensor::ExtractOp extract) -> WalkResult {
    if (isa<BlockArgument>(extract.getTensor()) &&
        extract.getIndices().size() == 1)
      return success();
    return extract.emitError("expected a kernel to extract from flat "
                             "arguments only");
  });
  return failure(walked.wasInterrupted());
}

static LogicalResult verifyKernel(func::FuncOp kernel) {
  if (failed(verifyBody(kernel, llvm::IsaPred<kernel::GridOp>)))
    return failure();
  if (!std::ranges::is_partitioned(kernel.getArgumentTypes(),
                                   llvm::IsaPred<RankedTensorType>))
    return kernel.emitError("expected a kernel's tensors before its scalars");
  for (Operation &op : kernel.front())
    if (llvm::any_of(op.getResultTypes(), llvm::IsaPred<IndexType>) &&
        !isIndexArithmetic(&op) &&
        !(isa<arith::IndexCastOp>(op) && isa<BlockArgument>(op.getOperand(0))))
      return op.emitError("expected a kernel's sizes to be polynomials of its "
                          "arguments, got ")
             << op.getName();
  Operation *terminator = kernel.front().getTerminator();
  auto isStage = [](Value result) { return result.getDefiningOp<ComputeOp>(); };
  if (terminator->getNumOperands() == 0 ||
      !llvm::all_of(terminator->getOperands(), isStage))
    return terminator->emitError(
        "expected a kernel to return the results of its stages");

  auto stages = llvm::to_vector(kernel.getOps<ComputeOp>());
  auto *reduction =
      llvm::find_if(stages, [](ComputeOp op) { return getCombiner(op); });
  ComputeOp widest = reduction == stages.end() ? stages.front() : *reduction;
  for (ComputeOp op : stages)
    if (auto attention = op.getAttention();
        attention && llvm::any_of(stages, [&](ComputeOp other) {
          return other != op && (getCombiner(other) || attention.getParts() ||
                                 getKernelLoops(other).first.size() >
                                     getKernelLoops(op).second);
        }))
      return op.emitError("expected only elementwise stages beside an "
                          "attention, and none if it has parts");
  return success(llvm::all_of(stages, [&](ComputeOp op) {
    return succeeded(verifyStage(op, widest));
  }));
}

LogicalResult aten_aot::verifyKernels(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    if (function->hasAttr(plan::kKernelAttr)) {
      if (failed(verifyKernel(function)))
        return failure();
      continue;
    }
    for (Operation &op : function.getOps())
      if (isa<aten::Operator, linalg::LinalgOp, ComputeOp>(op))
        return op.emitError("expected all computation to be in kernels; run "
                            "--fuse-elementwise first");
  }
  return success();
}
