//===- PlanOps.cpp - The host plan ----------------------------------------===//

#include "aten-aot/Dialect/Plan/PlanOps.h"

#include "aten-aot/Dialect/DeclaredAttributes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace aten_aot::plan;
using namespace mlir;

#include "aten-aot/Dialect/Plan/PlanDialect.cpp.inc"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/Plan/PlanOps.cpp.inc"

void PlanDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "aten-aot/Dialect/Plan/PlanOps.cpp.inc"
      >();
}

LogicalResult PlanDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  bool isFunction = isa<func::FuncOp>(op);
  bool isKernel = isFunction && op->hasAttr(kKernelAttr);
  auto areStrings = [](ArrayAttr items) {
    return llvm::all_of(items, llvm::IsaPred<StringAttr>);
  };
  auto areErrors = [&](ArrayAttr items) {
    auto errors = op->getAttrOfType<ArrayAttr>(kErrorsAttr);
    return errors && llvm::all_of(items, [&](Attribute item) {
             return llvm::is_contained(errors, item);
           });
  };
  auto areResults = [&](DenseI64ArrayAttr results) {
    FunctionType type = cast<func::FuncOp>(op).getFunctionType();
    auto tensors = llvm::filter_to_vector(type.getInputs(),
                                          llvm::IsaPred<RankedTensorType>);
    return llvm::equal(tensors, results.asArrayRef(),
                       [&](Type input, int64_t result) {
                         return result == -1 ||
                                (result >= 0 && result < type.getNumResults() &&
                                 getElementTypeOrSelf(type.getResult(result)) ==
                                     getElementTypeOrSelf(input));
                       });
  };
  auto areSlices = [&](DenseI64ArrayAttr numbers) {
    return numbers.size() == 3 * cast<func::FuncOp>(op).getNumResults() &&
           llvm::all_of(llvm::enumerate(numbers.asArrayRef()), [](auto number) {
             return number.value() >= (number.index() % 3 == 0 ? 0 : 1);
           });
  };
  auto areSteps = [](DenseI64ArrayAttr numbers) {
    return numbers.size() % 4 == 0;
  };
  return aten_aot::AttributeVerifier(op, attribute)
      .allow<KernelAttrHelper>(isFunction, "a function")
      .allow<InitAttrHelper>(isFunction && !isKernel,
                             "a function that is no kernel")
      .allow<InPlaceAttrHelper>(
          isKernel, "a kernel",
          "-1 or a result of its dtype, for each tensor argument,", areResults)
      .allow<SlicesAttrHelper>(
          isKernel, "a kernel",
          "an offset and two positive lengths for each result", areSlices)
      .allow<FeedsNextAttrHelper>(isKernel, "a kernel")
      .allow<FedInputsAttrHelper>(isKernel, "a kernel", "an array of i64")
      .allow<StepsAttrHelper>(isKernel, "a kernel",
                              "four numbers for each step", areSteps)
      .allow<ScheduleAttrHelper>(isKernel, "a kernel", "a string")
      .allow<PartsAttrHelper>(isKernel, "a kernel", "a positive i64",
                              aten_aot::isI64AtLeast<1>)
      .allow<ThreadsAttrHelper>(isKernel, "a kernel", "a positive i64",
                                aten_aot::isI64AtLeast<1>)
      .allow<SharedBytesAttrHelper>(isKernel, "a kernel", "a positive i64",
                                    aten_aot::isI64AtLeast<1>)
      .allow<ErrorsAttrHelper>(isKernel, "a kernel", "strings", areStrings)
      .allow<IndexErrorAttrHelper>(isa<cf::AssertOp>(op), "a cf.assert")
      .allow<IndexErrorsAttrHelper>(
          isKernel, "a kernel", "messages that are in plan.errors", areErrors)
      .finish();
}

LogicalResult PlanDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned,
                                                    NamedAttribute attribute) {
  return aten_aot::AttributeVerifier(op, attribute).finish();
}

LogicalResult
PlanDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                         NamedAttribute attribute) {
  return aten_aot::AttributeVerifier(op, attribute).finish();
}

template <typename StridedOp>
static LogicalResult verifyStrided(StridedOp op) {
  unsigned rank = op.getType().getRank();
  return success(succeeded(verifyListOfOperandsOrIntegers(
                     op, "size", rank, op.getStaticSizes(), op.getSizes())) &&
                 succeeded(verifyListOfOperandsOrIntegers(op, "stride", rank,
                                                          op.getStaticStrides(),
                                                          op.getStrides())));
}

LogicalResult AllocOp::verify() { return verifyStrided(*this); }
LogicalResult ViewOp::verify() { return verifyStrided(*this); }
LogicalResult ConformOp::verify() { return verifyStrided(*this); }

ReplaceOp aten_aot::plan::getReplaceOp(Operation *generic) {
  if (!generic || generic->getNumRegions() != 1)
    return nullptr;
  auto ops = generic->getRegion(0).getOps<ReplaceOp>();
  return ops.empty() ? nullptr : *ops.begin();
}

LogicalResult ScatterOp::verify() {
  if (!getReplaceOp(getUpdates().getDefiningOp()) || !getUpdates().hasOneUse())
    return emitOpError("expected updates of its own, from a generic that holds "
                       "a plan.replace");
  return success();
}

LogicalResult ConcatOp::verify() {
  RankedTensorType type = getType();
  ArrayRef<int64_t> order = getDimOrder();
  int64_t dim = getDimAttr().getInt();
  const int64_t *place = llvm::find(order, dim);
  if (!std::ranges::is_permutation(
          order, llvm::to_vector(llvm::seq(type.getRank()))) ||
      place == order.end() ||
      std::any_of(place, order.end(),
                  [&](int64_t inner) { return type.getDimSize(inner) <= 0; }))
    return emitOpError(
        "expected an order of all dimensions, with static sizes from `dim` on");
  int64_t total = 0;
  for (Value piece : getPieces()) {
    auto own = cast<RankedTensorType>(piece.getType());
    SmallVector<int64_t> shape(type.getShape());
    shape[dim] = own.getRank() == type.getRank() ? own.getDimSize(dim) : 0;
    if (shape[dim] <= 0 || own != type.clone(shape) || !piece.hasOneUse() ||
        !piece.getDefiningOp<linalg::GenericOp>())
      return emitOpError("expected pieces of its own from generics, which "
                         "differ from the result only along `dim`");
    total += shape[dim];
  }
  if (total != type.getDimSize(dim))
    return emitOpError("expected pieces that fill the result");
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getKernelAttr());
  if (!kernel || !kernel->hasAttr(kKernelAttr))
    return emitOpError() << "expected " << getKernelAttr() << " to be a kernel";
  // Scheduling replaces the kernel's tensors by pointers.
  if (getTasks())
    return success();
  size_t arguments = getInputs().size() + getScalars().size();
  if (kernel.getNumArguments() != arguments ||
      kernel.getNumResults() != getOutputs().size())
    return emitOpError() << "expected " << kernel.getNumArguments()
                         << " arguments and " << kernel.getNumResults()
                         << " outputs, got " << arguments << " and "
                         << getOutputs().size();

  // A kernel gives its tensors shapes of its own.
  for (auto [declared, given] :
       llvm::zip_first(llvm::concat<const Type>(kernel.getArgumentTypes(),
                                                kernel.getResultTypes()),
                       getOperandTypes()))
    if (isa<RankedTensorType>(declared) != isa<RankedTensorType>(given) ||
        getElementTypeOrSelf(declared) != getElementTypeOrSelf(given))
      return emitOpError("expected the kernel's types, but it has ")
             << declared << " where the launch has " << given;
  return success();
}
