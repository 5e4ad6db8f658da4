//===- IndexIR.cpp - Index expressions to and from IR ---------------------===//

#include "aten-aot/Dialect/Kernel/IndexIR.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/KernelOps.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;

bool aten_aot::isIndexArithmetic(Operation *op) {
  return isa<arith::ConstantOp, arith::AddIOp, arith::SubIOp, arith::MulIOp,
             arith::FloorDivSIOp, arith::DivUIOp, arith::MinSIOp,
             arith::MaxSIOp>(op) &&
         op->getResult(0).getType().isIndex();
}

/// Whether the runtime computes `op`, and so reports an overflow.
static bool runsOnHost(Operation *op) {
  Operation *parent = op->getParentOp();
  return isa_and_present<FunctionOpInterface>(parent) &&
         !parent->hasAttr(plan::kKernelAttr);
}

/// Whether the result of `op` would wrap, or be too large a polynomial.
static bool isIntractable(Operation *op, const IndexExpr &lhs,
                          const IndexExpr &rhs) {
  constexpr size_t kMaxProductSize = 4096;
  std::optional<int64_t> left = lhs.getConstant(), right = rhs.getConstant();
  if (left && right) {
    if (isa<arith::AddIOp>(op))
      return !llvm::checkedAdd(*left, *right);
    if (isa<arith::SubIOp>(op))
      return !llvm::checkedSub(*left, *right);
    return isa<arith::MulIOp>(op) && !llvm::checkedMul(*left, *right);
  }
  auto countFactors = [](const IndexExpr &expr) {
    size_t count = 0;
    for (const IndexExpr::Term &term : expr.getTerms())
      count += term.factors.size();
    return count;
  };
  return isa<arith::MulIOp>(op) &&
         countFactors(lhs) * countFactors(rhs) > kMaxProductSize;
}

namespace {
/// Reads each op once, however often its result is used. Arithmetic of the host
/// that is too long or too large to follow is a leaf, for the runtime to
/// compute.
struct IndexParser {
  static constexpr unsigned kMaxDepth = 1024;

  explicit IndexParser(function_ref<IndexExpr(Value)> leaf) : leaf(leaf) {}

  function_ref<IndexExpr(Value)> leaf;
  llvm::SmallDenseMap<Value, IndexExpr, 4> parsed;

  IndexExpr parse(Value value, unsigned depth = 0) {
    Operation *op = value.getDefiningOp();
    if (!op || !isIndexArithmetic(op))
      return leaf(value);
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return cast<IntegerAttr>(constant.getValue()).getInt();
    if (!parsed.contains(value))
      parsed.try_emplace(value, parseBinary(op, depth));
    return parsed.at(value);
  }

  IndexExpr parseBinary(Operation *op, unsigned depth) {
    if (depth >= kMaxDepth && runsOnHost(op))
      return leaf(op->getResult(0));
    IndexExpr lhs = parse(op->getOperand(0), depth + 1);
    IndexExpr rhs = parse(op->getOperand(1), depth + 1);
    if (isIntractable(op, lhs, rhs) && runsOnHost(op))
      return leaf(op->getResult(0));
    if (isa<arith::AddIOp>(op))
      return lhs + rhs;
    if (isa<arith::SubIOp>(op))
      return lhs - rhs;
    if (isa<arith::MulIOp>(op))
      return lhs * rhs;
    if (isa<arith::MinSIOp>(op))
      return minOf(lhs, rhs);
    if (isa<arith::MaxSIOp>(op))
      return maxOf(lhs, rhs);
    return floorDiv(lhs, rhs);
  }
};
} // namespace

IndexExpr aten_aot::parseIndex(Value value,
                               function_ref<IndexExpr(Value)> leaf) {
  return IndexParser(leaf).parse(value);
}

/// A kernel takes sizes as `index` and integers of either sign as i64.
static bool isSize(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto function =
        dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
    return function && function->hasAttr(plan::kKernelAttr);
  }
  return isa<aten::SymSizeOp>(value.getDefiningOp());
}

/// Examples are often the smallest that export takes, and code that is chosen
/// for too small a size loses more than code for too large a one. So a small
/// example is raised halfway, in ratio, to the top of its range or to a size at
/// which most choices have settled.
static double estimateSize(aten::SymSizeOp size) {
  constexpr double kSettledSize = 256;
  auto get = [](IntegerAttr limit, double otherwise) {
    return limit ? static_cast<double>(limit.getInt()) : otherwise;
  };
  // At 1, dimensions would tie in their strides.
  double least = std::max(get(size.getMinAttr(), 0), 2.0);
  double most = std::max(get(size.getMaxAttr(), INFINITY), least);
  double example =
      std::clamp(get(size.getExampleAttr(), kUnknownSize), least, most);
  if (!size.getExample())
    return example;
  return std::round(
      std::sqrt(example * std::min(most, std::max(example, kSettledSize))));
}

static double estimateSymbol(Value value) {
  if (auto size = value.getDefiningOp<aten::SymSizeOp>())
    return estimateSize(size);
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>())
    value = cast.getIn();
  if (auto argument = dyn_cast<BlockArgument>(value))
    if (auto function = dyn_cast_if_present<FunctionOpInterface>(
            argument.getOwner()->getParentOp()))
      if (auto given = function.getArgAttrOfType<IntegerAttr>(
              argument.getArgNumber(), kEstimateAttr))
        return static_cast<double>(given.getInt());
  return kUnknownSize;
}

IndexExpr aten_aot::parseIndex(IndexContext &context, OpFoldResult value) {
  if (auto attribute = dyn_cast<Attribute>(value))
    return cast<IntegerAttr>(attribute).getInt();
  return parseIndex(cast<Value>(value), [&](Value leaf) {
    return context.getSymbol(leaf, isSize(leaf), estimateSymbol(leaf));
  });
}

/// Goes back through all that has written to the memory of `tensor`.
static Value getDestination(Value tensor) {
  while (true) {
    // Scatters form long chains, and the interface is slow.
    if (auto scatter = tensor.getDefiningOp<plan::ScatterOp>())
      tensor = scatter.getBase();
    else if (auto tied = tensor.getDefiningOp<DestinationStyleOpInterface>())
      tensor = tied.getTiedOpOperand(cast<OpResult>(tensor))->get();
    else
      return tensor;
  }
}

static SmallVector<OpFoldResult> getMixedShape(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  auto withDynamic = [&](ValueRange sizes) {
    return getMixedValues(type.getShape(), sizes, type.getContext());
  };
  if (type.hasStaticShape())
    return withDynamic({});
  Operation *op = getDestination(tensor).getDefiningOp();
  if (auto empty = dyn_cast_if_present<tensor::EmptyOp>(op))
    return empty.getMixedSizes();
  if (auto product = dyn_cast_if_present<ComputeOp>(op)) {
    SmallVector<OpFoldResult> sizes = product.getMixedSizes();
    return llvm::map_to_vector(product.getResultLoops(),
                               [&](int64_t loop) { return sizes[loop]; });
  }
  if (auto input = dyn_cast_if_present<aten::InputOp>(op))
    return input.getMixedSizes();
  if (auto bind = dyn_cast_if_present<aten::BindSizesOp>(op))
    return withDynamic(bind.getSizes());
  if (auto share = dyn_cast_if_present<aten::ShareOp>(op))
    return share.getMixedSizes();
  if (auto allocate = dyn_cast_if_present<aten::AllocateOp>(op))
    return getMixedShape(allocate.getSource());
  if (auto alloc = dyn_cast_if_present<plan::AllocOp>(op))
    return alloc.getMixedSizes();
  if (auto view = dyn_cast_if_present<plan::ViewOp>(op))
    return view.getMixedSizes();
  if (auto conform = dyn_cast_if_present<plan::ConformOp>(op))
    return conform.getMixedSizes();
  llvm::reportFatalInternalError("a dynamic tensor has no bound sizes");
}

Shape aten_aot::getShape(IndexContext &context, Value tensor) {
  return llvm::map_to_vector<4>(getMixedShape(tensor), [&](OpFoldResult size) {
    return asSize(parseIndex(context, size));
  });
}

namespace {
struct IndexBuilder {
  OpBuilder &builder;
  Location loc;
  Type type;
  function_ref<Value(const Atom *)> lookup;
  llvm::SmallDenseMap<const Atom *, Value, 8> &built;

  Value buildConstant(int64_t value) {
    Type element = getElementTypeOrSelf(type);
    unsigned width = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
    TypedAttr attribute =
        IntegerAttr::get(element, APInt(width, value, /*isSigned=*/true,
                                        /*implicitTrunc=*/true));
    if (auto vector = dyn_cast<VectorType>(type))
      attribute = DenseElementsAttr::get(vector, attribute);
    return arith::ConstantOp::create(builder, loc, attribute);
  }

  Value buildAtom(const Atom *atom) {
    if (Value known = lookup(atom))
      return known;
    if (atom->kind == Atom::Symbol)
      return atom->value;
    assert(atom->kind != Atom::Loop && "a loop is used outside its nest");
    Value lhs = build(atom->lhs);
    Value rhs = build(atom->rhs);
    if (atom->kind == Atom::Min)
      return arith::MinSIOp::create(builder, loc, lhs, rhs);
    if (atom->kind == Atom::Max)
      return arith::MaxSIOp::create(builder, loc, lhs, rhs);
    if (atom->nonNegative)
      return arith::DivUIOp::create(builder, loc, lhs, rhs);
    return arith::FloorDivSIOp::create(builder, loc, lhs, rhs);
  }

  Value build(const IndexExpr &expr) {
    Value sum;
    for (const IndexExpr::Term &term : expr.getTerms()) {
      Value value;
      auto multiply = [&](Value factor) {
        value =
            value ? arith::MulIOp::create(builder, loc, value, factor) : factor;
      };
      for (const Atom *atom : term.factors) {
        if (!built.contains(atom))
          built.try_emplace(atom, buildAtom(atom));
        multiply(built.at(atom));
      }
      if (!value || term.coefficient != 1)
        multiply(buildConstant(term.coefficient));
      sum = sum ? arith::AddIOp::create(builder, loc, sum, value) : value;
    }
    return sum ? sum : buildConstant(0);
  }
};
} // namespace

Value aten_aot::buildIndex(OpBuilder &builder, Location loc,
                           const IndexExpr &expr, Type type,
                           function_ref<Value(const Atom *)> lookup) {
  llvm::SmallDenseMap<const Atom *, Value, 8> built;
  return IndexBuilder{builder, loc, type, lookup, built}.build(expr);
}

Value aten_aot::buildIndex(OpBuilder &builder, Location loc,
                           const IndexExpr &expr) {
  return buildIndex(builder, loc, expr, builder.getIndexType(),
                    [](const Atom *) { return Value(); });
}

SmallVector<OpFoldResult>
aten_aot::buildMixedIndices(OpBuilder &builder, Location loc,
                            ArrayRef<IndexExpr> exprs) {
  SmallVector<OpFoldResult> mixed;
  for (const IndexExpr &expr : exprs) {
    if (std::optional<int64_t> constant = expr.getConstant())
      mixed.push_back(builder.getIndexAttr(*constant));
    else
      mixed.push_back(buildIndex(builder, loc, expr));
  }
  return mixed;
}
