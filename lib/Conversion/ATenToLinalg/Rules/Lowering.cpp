//===- Lowering.cpp - What a rule builds its results with -----------------===//

#include "Lowering.h"

#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"

using namespace mlir;

namespace aten_aot::lowering {

Element getIdentity(Body &body, Fold fold, Type dtype) {
  if (fold == Fold::Max || fold == Fold::Min)
    return Element::constant(body, fold == Fold::Max ? -INFINITY : INFINITY,
                             dtype);
  return Element::constant(body, fold == Fold::Sum ? 0 : 1, dtype);
}

Element combine(Fold fold, Element left, Element right) {
  if (fold == Fold::Max || fold == Fold::Min)
    return fold == Fold::Max ? maximum(left, right) : minimum(left, right);
  return fold == Fold::Sum ? left + right : left * right;
}

Type getAccumulator(Type dtype) {
  // A reduction's result is signless, and so is read as signed.
  if (dtype.isUnsignedInteger())
    return IntegerType::get(dtype.getContext(), 16);
  return getWidened(dtype);
}

static Combiner getCombiner(Fold fold, Type dtype) {
  auto pick = [&](Combiner floats, Combiner integers, Combiner bools) {
    if (aten::isFloat(dtype))
      return floats;
    return aten::isBool(dtype) ? bools : integers;
  };
  switch (fold) {
  case Fold::Sum:
    return pick(Combiner::addf, Combiner::addi, Combiner::ori);
  case Fold::Product:
    return pick(Combiner::mulf, Combiner::muli, Combiner::andi);
  case Fold::Max:
    return pick(Combiner::maximumf, Combiner::maxs, Combiner::ori);
  case Fold::Min:
    return pick(Combiner::minimumf, Combiner::mins, Combiner::andi);
  }
  llvm_unreachable("unknown fold");
}

Element read(Body &body, Value tensor, IndexRange at) {
  return {body, body.read(tensor, at), getElementTypeOrSelf(tensor)};
}

Element read(Body &body, const Argument &argument, IndexRange at) {
  Value value = argument.getValue();
  if (argument.isTensor())
    return read(body, value, at);
  if (!value)
    value =
        arith::ConstantOp::create(body, cast<TypedAttr>(argument.getLiteral()));
  if (value.getType().isIndex())
    value = body.integer(parseIndex(body.getIndexContext(), value));
  return {body, value};
}

Shape Lowering::shapeOf(const Argument &argument) {
  return argument.isTensor() ? builder.shapeOf(argument.getValue()) : Shape();
}

IndexExpr Lowering::getIndex(const Argument &integer) {
  Value value = integer.getValue();
  if (!value)
    return integer.getInt();
  // The verifier has checked only literals for overflow, so the runtime must
  // compute with a large number that comes as a value.
  constexpr int64_t kLarge = 1 << 20;
  IndexExpr index = builder.parse(value);
  int64_t known = index.getConstant().value_or(0);
  if (known > kLarge || known < -kLarge)
    return builder.parse(hideConstant(getOp(), known));
  return index;
}

Indices Lowering::getIndices(StringRef name, size_t length) {
  return llvm::map_to_vector<4>(
      (*this)[name].getItems(length),
      [&](const Argument &item) { return getIndex(item); });
}

Type Lowering::getDType() const {
  return getElementTypeOrSelf(getNextResult());
}

void Lowering::requireEqual(IndexRange left, IndexRange right,
                            StringRef expected) {
  for (auto [first, second] : llvm::zip_equal(left, right))
    sizes.requireEqual(getOp(), first, second,
                       "aten." + getName() + ": expected " + expected);
}

void Lowering::requireAtMost(const IndexExpr &left, const IndexExpr &right,
                             StringRef expected) {
  sizes.requireAtMost(getOp(), left, right,
                      "aten." + getName() + ": expected " + expected);
}

void Lowering::requireShape(StringRef name, IndexRange shape) {
  if ((*this)[name])
    requireEqual(shapeOf(name), shape,
                 ("the sizes of '" + name + "' to match the input's").str());
}

void Lowering::requireBroadcastsTo(const Argument &argument, IndexRange shape) {
  Shape given = shapeOf(argument);
  for (auto [size, wanted] : llvm::zip(given, shape.take_back(given.size())))
    if (size != 1)
      requireEqual(size, wanted,
                   "equal sizes, since a dynamic size does not broadcast");
}

Element Lowering::readBroadcast(Body &body, const Argument &argument,
                                IndexRange at) {
  return read(body, argument, broadcastIndices(shapeOf(argument), at));
}

/// A loop nest that never runs gets a constant for its body, so that no rule
/// has to mind a size of 0 in its indices.
static bool isEmpty(IndexRange shape) {
  return llvm::any_of(shape,
                      [](const IndexExpr &size) { return asSize(size) == 0; });
}

Value Lowering::map(IndexRange shape, Type dtype, ElementFn element) {
  return builder.map(shape, dtype, [&](Body &body, IndexRange at) {
    if (isEmpty(shape))
      return Element::constant(body, 0, dtype).getValue();
    return element(body, at).to(dtype).getValue();
  });
}

Value Lowering::reduce(IndexRange kept, IndexRange reduced, Fold fold,
                       Type dtype, TermFn term) {
  if (isEmpty(kept) || isEmpty(reduced))
    return map(kept, dtype, [&](Body &body, IndexRange) {
      return getIdentity(body, fold, dtype);
    });
  return builder.reduce(kept, reduced, getCombiner(fold, dtype), dtype,
                        [&](Body &body, IndexRange row, IndexRange column) {
                          return term(body, row, column).to(dtype).getValue();
                        });
}

TensorBuilder::Moments Lowering::moments(IndexRange kept, IndexRange reduced,
                                         Type dtype, TermFn term) {
  if (isEmpty(kept) || isEmpty(reduced)) {
    Value zeros = reduce(kept, reduced, Fold::Sum, dtype, term);
    return {zeros, zeros};
  }
  return builder.moments(kept, reduced, dtype,
                         [&](Body &body, IndexRange row, IndexRange column) {
                           return term(body, row, column).to(dtype).getValue();
                         });
}

Value Lowering::contract(IndexRange loops, Type dtype,
                         function_ref<Factors(IndexRange)> factors,
                         ArrayRef<int64_t> order) {
  Type wide = getAccumulator(dtype);
  if (aten::isFloat(dtype) && !isEmpty(loops))
    return buildContraction(builder, loops, wide, factors, order);
  if (getName() == "_int_mm" && !isEmpty(loops))
    return buildContraction(builder, loops, dtype, factors, order);
  return reduce(
      loops.take_front(kFirstReduced), loops.drop_front(kFirstReduced),
      Fold::Sum, wide, [&](Body &body, IndexRange kept, IndexRange reduced) {
        Indices at(kept);
        llvm::append_range(at, reduced);
        Factors both = factors(at);
        Element left(body, both.left.read(body), both.left.getType());
        Element right(body, both.right.read(body), both.right.getType());
        return left.to(wide) * right.to(wide);
      });
}

Value Lowering::scatter(Value base, IndexRange space,
                        function_ref<Place(Body &, IndexRange)> place,
                        UpdateFn update) {
  if (isEmpty(space) || isEmpty(builder.shapeOf(base)))
    return base;
  if (!updates.find(base))
    return buildScatter(base, space, place, update);
  Window window = *updates.find(base);
  auto placeInWhole = [&](Body &body, IndexRange at) {
    Place target = place(body, at);
    return Place{window.locate(target.at), target.isValid};
  };
  window.whole = buildScatter(updates.copyWhole(builder, window), space,
                              placeInWhole, update);
  return updates.build(builder, window);
}

Value Lowering::buildScatter(Value base, IndexRange space,
                             function_ref<Place(Body &, IndexRange)> place,
                             UpdateFn update) {
  auto earlier = base.getDefiningOp<plan::ScatterOp>();
  SmallVector<int64_t> order =
      earlier
          ? llvm::to_vector(earlier.getDimOrder())
          : getDimOrder(base.getDefiningOp()).value_or(SmallVector<int64_t>());
  if (!earlier)
    setDimOrder(base, order);
  Shape strides = getDenseStrides(builder.shapeOf(base), order);
  Type dtype = getElementTypeOrSelf(base);
  Value values = map(space, dtype, [&](Body &body, IndexRange at) {
    Place target = place(body, at);
    Value old = plan::ReplaceOp::create(body, getSignless(dtype),
                                        body.index(dot(target.at, strides)),
                                        target.isValid);
    return update({body, old, dtype}, at);
  });
  return plan::ScatterOp::create(builder, base.getType(), values, base, order);
}

const Window *Lowering::getUpdatedWindow() {
  const Window *window = updates.getSource(getOp());
  return window && window->shape == getResultShape(shapeOf("self")) ? window
                                                                    : nullptr;
}

Value Lowering::copySelf() {
  if (const Window *window = getUpdatedWindow())
    return updates.build(builder, Window(*window));
  return draft(shapeOf("self"), [&](Body &body, IndexRange at) {
    return read(body, (*this)["self"], at);
  });
}

bool Lowering::updateInPlace(IndexRange shape, Updates::Locator locate) {
  const Window *window = getUpdatedWindow();
  if (!window)
    return false;
  Argument source = (*this)["src"];
  if (std::optional<Window> merged =
          updates.putBack(*window, source.getValue(), locate)) {
    result(updates.build(builder, *merged));
    return true;
  }
  result(scatter(
      copySelf(), shape,
      [&](Body &body, IndexRange at) {
        return Place{locate(at), body.boolean(true)};
      },
      [&](Element old, IndexRange at) {
        return read(old.getBody(), source, at);
      }));
  return true;
}

Value Lowering::draft(IndexRange shape, ElementFn element) {
  Value tensor = map(getResultShape(shape), getDType(), element);
  setDimOrder(tensor, aten::getResultDimOrder(getNextResult()));
  return tensor;
}

void Lowering::view(IndexRange shape,
                    function_ref<Indices(IndexRange)> sourceIndices) {
  Shape final = getResultShape(shape);
  if (isEmpty(final) || isEmpty(shapeOf("self")))
    return result(shape, [&](Body &body, IndexRange) {
      return Element::constant(body, 0, getDType());
    });
  results.push_back(
      builder.view((*this)["self"].getValue(), final, sourceIndices));
}

void Lowering::noneResult() {
  results.push_back(aten::ConstantOp::create(builder, getNextResult().getType(),
                                             builder.getUnitAttr()));
}

} // namespace aten_aot::lowering
