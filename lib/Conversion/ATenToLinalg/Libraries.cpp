//===- Libraries.cpp - Which products a GPU's libraries compute -----------===//
//
// By default we generate what is bound by memory or by launches, where fusion
// is the gain. What is bound by arithmetic stays with the libraries.
//
//===----------------------------------------------------------------------===//

#include "Libraries.h"

#include "Calls.h"
#include "Rules/Rule.h"
#include "aten-aot/Dialect/Kernel/Attention.h"
#include "aten-aot/Dialect/Kernel/FewRowsKernel.h"
#include "aten-aot/Dialect/Kernel/Generic.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <cmath>

using namespace mlir;

namespace aten_aot::lowering {

/// Operators without a declaration that end in cuBLAS, cuDNN or fused
/// attention.
static constexpr StringLiteral kUndeclared =
    " matmul mv addmv dot vdot addbmm _addmm_activation _scaled_mm"
    " conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"
    " _convolution cudnn_convolution"
    " _scaled_dot_product_flash_attention"
    " _scaled_dot_product_flash_attention_backward"
    " _scaled_dot_product_efficient_attention"
    " _scaled_dot_product_efficient_attention_backward"
    " _scaled_dot_product_cudnn_attention"
    " _scaled_dot_product_cudnn_attention_backward"
    " lstm gru rnn_tanh rnn_relu _cudnn_rnn _cudnn_rnn_backward ";

bool belongsToLibrary(Operation *op) {
  if (isa<aten::Operator>(op))
    return getRule(aten::Invocation(op)).isContraction;
  auto call = dyn_cast<aten::CallOp>(op);
  if (!call)
    return false;
  if (std::optional<aten::Invocation> invocation = aten::Invocation::get(call))
    return getRule(*invocation).isContraction;
  auto [space, name] = call.getCallee().rsplit('.').first.split('.');
  return space == "aten" && kUndeclared.contains((" " + name + " ").str());
}

bool isBeyondLibraries(Operation *op) {
  return belongsToLibrary(op) && op->getNumResults() > 0 &&
         isa<IntegerType>(getElementTypeOrSelf(op->getResult(0))) &&
         !StringRef(getCallee(op)).starts_with("aten._int_mm.");
}

/// Null for a dynamic size that nothing names.
static OpFoldResult findSize(Value tensor, size_t dim) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  if (ShapedType::isStatic(shape[dim]))
    return getAsIndexOpFoldResult(tensor.getContext(), shape[dim]);
  if (auto bind = tensor.getDefiningOp<aten::BindSizesOp>())
    return getMixedValues(shape, bind.getSizes(), tensor.getContext())[dim];
  auto input = tensor.getDefiningOp<aten::InputOp>();
  return input ? input.getMixedSizes()[dim] : OpFoldResult();
}

/// The most that a size can be, as far as the ranges of the inputs tell.
static double getLargest(OpFoldResult size, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 8;
  if (!size || depth > kMaxDepth)
    return INFINITY;
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return *constant < 0 ? INFINITY : static_cast<double>(*constant);
  // A decomposition reads its operands' sizes again, without their ranges.
  if (auto read = cast<Value>(size).getDefiningOp<aten::SymSizeOp>())
    return read.getMax() ? static_cast<double>(*read.getMax())
                         : getLargest(findSize(read.getSource(), read.getDim()),
                                      depth + 1);
  auto op = cast<Value>(size).getDefiningOp<aten::SymOp>();
  if (!op || !llvm::is_contained({aten::SymKind::Add, aten::SymKind::Mul},
                                 op.getKind()))
    return INFINITY;
  double lhs = getLargest(op.getInputs()[0], depth + 1);
  double rhs = getLargest(op.getInputs()[1], depth + 1);
  return op.getKind() == aten::SymKind::Add ? lhs + rhs : lhs * rhs;
}

static SmallVector<double> getLargestShape(Value tensor) {
  return llvm::map_to_vector<6>(
      llvm::seq<size_t>(cast<ShapedType>(tensor.getType()).getRank()),
      [&](size_t dim) { return getLargest(findSize(tensor, dim)); });
}

static LibraryChoice chooseForMatmul(const aten::Invocation &op) {
  bool isLinear = op.getName() == "linear";
  size_t first = op.has("beta") ? 1 : 0;
  SmallVector<double> lhs = getLargestShape(op[first].getValue());
  ArrayRef<int64_t> rhs = op[first + 1].getShape();
  double rows = isLinear ? llvm::product_of(ArrayRef(lhs).drop_back(), 1.0)
                         : lhs.end()[-2];
  if (rows <= cuda::kFewRows)
    return {false, "it has at most 16 rows, so memory sets its time"};
  if (isLinear ? rhs.size() == 1 || rhs.front() == 1 : rhs.back() == 1)
    return {false, "it has one column, so memory sets its time"};
  if (std::isinf(rows))
    return {true, "its rows have no bound, so arithmetic may set its time"};
  return {true, "it has more than 16 rows, so arithmetic sets its time"};
}

static LibraryChoice chooseForConvolution(const aten::Invocation &op) {
  // A 7x7 window takes about as long to multiply as its image takes to read.
  constexpr double kMaxProductsForEachInput = 49;
  int64_t groups = op["groups"].getInt();
  if (groups == 1 || groups != op["input"].getShape()[1])
    return {true, "it is a dense convolution, so arithmetic sets its time"};
  double weights = llvm::product_of(getLargestShape(op["weight"].getValue()));
  if (weights > kMaxProductsForEachInput * static_cast<double>(groups))
    return {true,
            "it is depthwise with large filters, so arithmetic sets its time"};
  return {false, "it is depthwise, so memory sets its time"};
}

/// Whether `tensor` is a weight of a narrower type, which has been widened. It
/// follows the largest operand of each op.
static bool isWidenedWeight(Value tensor) {
  constexpr int kMaxDepth = 24;
  auto countElements = [](Value value) -> int64_t {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return type && type.hasStaticShape() ? type.getNumElements() : 0;
  };
  unsigned bits = cast<ShapedType>(tensor.getType()).getElementTypeBitWidth();
  for (int depth = 0; depth < kMaxDepth && countElements(tensor) > 0; ++depth) {
    Operation *op = tensor.getDefiningOp();
    if (auto load = dyn_cast_if_present<aten::LoadOp>(op))
      return getElementBytes(load.getType().getElementType()) * 8 < bits;
    if (!isa_and_present<aten::Operator>(op) || belongsToLibrary(op) ||
        op->getNumOperands() == 0)
      return false;
    tensor = *llvm::max_element(op->getOperands(), [&](Value lhs, Value rhs) {
      return countElements(lhs) < countElements(rhs);
    });
  }
  return false;
}

static bool hasNarrowWeight(const aten::Invocation &op) {
  size_t first = op.has("beta") ? 1 : 0;
  return op.getName() == "_int_mm" || isWidenedWeight(op[first].getValue()) ||
         isWidenedWeight(op[first + 1].getValue());
}

static constexpr StringLiteral kFlashAttention =
    "_scaled_dot_product_flash_attention_for_cpu";

bool isPlainFlashAttention(const aten::Invocation &op) {
  return op.getName() == kFlashAttention &&
         op.getOp()->getResult(1).use_empty() && !op.findOddity() &&
         !op.checkTypes() && !(op["attn_mask"] && op["is_causal"].getBool());
}

/// The operator whose elements `tensor` has, through views, copies and casts.
static Operation *findSource(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  auto keepsElements = [](const aten::Invocation &call) {
    return getRule(call).isView ||
           llvm::is_contained({"clone", "_to_copy", "repeat_interleave"},
                              call.getName());
  };
  while (isa_and_present<aten::BindSizesOp>(op) ||
         (isa_and_present<aten::Operator>(op) &&
          keepsElements(aten::Invocation(op))))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_present<aten::Operator>(op) ? op : nullptr;
}

static LibraryChoice chooseForAttention(const aten::Invocation &op) {
  if (getLargestShape(op["query"].getValue()).end()[-2] <= kFewQueries)
    return {false, "it has at most 16 queries, so memory sets its time"};
  Operation *keys = findSource(op["key"].getValue());
  if (keys && getRule(aten::Invocation(keys)).updatesSelf)
    return {false, "its keys are a cache, all of which a library would read"};
  return {true, "the library's attention keeps the scores out of memory"};
}

/// Adds to `found` the ops that `tensor` comes from, back to the nearest
/// library ops, such as the bmm that gave its scores.
static void collectSources(Value tensor, unsigned depth,
                           SmallPtrSetImpl<Operation *> &found) {
  Operation *op = tensor.getDefiningOp();
  if (depth == 0 || !isa_and_present<aten::Operator, aten::BindSizesOp>(op) ||
      !found.insert(op).second || belongsToLibrary(op))
    return;
  for (Value operand : op->getOperands())
    collectSources(operand, depth - 1, found);
}

DenseSet<Operation *> findWrittenOutAttention(Block &block) {
  constexpr unsigned kMaxDepth = 32;
  auto isOneOf = [](Operation *op, ArrayRef<StringRef> names) {
    return isa_and_present<aten::Operator>(op) &&
           llvm::is_contained(names, aten::Invocation(op).getName());
  };
  DenseSet<Operation *> products;
  for (Operation &last : block) {
    Operation *softmax =
        isOneOf(&last, {"bmm"}) ? findSource(last.getOperand(0)) : nullptr;
    if (!isOneOf(softmax, {"softmax", "_softmax", "_safe_softmax"}) ||
        !softmax->hasOneUse())
      continue;
    SmallPtrSet<Operation *, 16> sources;
    collectSources(softmax->getOperand(0), kMaxDepth, sources);
    for (Operation *first : sources)
      if (isOneOf(first, {"bmm", "baddbmm"}))
        products.insert_range(std::array{first, &last});
  }
  return products;
}

static LibraryChoice chooseByShape(const aten::Invocation &op) {
  if (op.has("query"))
    return chooseForAttention(op);
  if (op.getName() == "convolution_backward")
    return {true, "it is the gradient of a convolution"};
  if (hasNarrowWeight(op))
    return {false, "it has a narrow weight, which a library would widen"};
  return op.getName() == "convolution" ? chooseForConvolution(op)
                                       : chooseForMatmul(op);
}

LibraryChoice chooseLibrary(Operation *op, Libraries libraries,
                            bool isInAttention) {
  if (isBeyondLibraries(op))
    return {false, "no library multiplies integers"};
  if (isa<aten::Operator>(op) &&
      aten::Invocation(op).getName().starts_with(kFlashAttention) &&
      !isPlainFlashAttention(aten::Invocation(op)))
    return {false, "only the CPU has this operator"};
  if (libraries != Libraries::Auto)
    return {libraries == Libraries::All, libraries == Libraries::All
                                             ? "libraries is set to all"
                                             : "libraries is set to none"};
  if (!isa<aten::Operator>(op) || findObjection(aten::Invocation(op)))
    return {true, "the compiler has no lowering for it"};
  if (isInAttention)
    return {false,
            "it is part of an attention, whose scores a library would store"};
  if (auto tuned = op->getAttrOfType<BoolAttr>(aten::kPrefersLibraryAttr))
    return {tuned.getValue(), "aten-aot tune found the other faster"};
  return chooseByShape(aten::Invocation(op));
}

} // namespace aten_aot::lowering

SmallVector<std::pair<Operation *, bool>>
aten_aot::findLibraryChoices(ModuleOp module) {
  using namespace lowering;
  SmallVector<std::pair<Operation *, bool>> choices;
  module.walk([&](Block *block) {
    DenseSet<Operation *> inAttention = findWrittenOutAttention(*block);
    for (Operation &op : *block)
      if (isa<aten::Operator>(op) && belongsToLibrary(&op) &&
          !inAttention.contains(&op) &&
          chooseLibrary(&op, Libraries::All).usesLibrary &&
          !findObjection(aten::Invocation(&op)))
        choices.emplace_back(&op,
                             chooseLibrary(&op, Libraries::Auto).usesLibrary);
  });
  return choices;
}
