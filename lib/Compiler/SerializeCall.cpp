//===- SerializeCall.cpp - From an eager call to instructions -------------===//

#include "Literals.h"
#include "Origins.h"
#include "Serialize.h"
#include "aten-aot/Dialect/ATen/Writes.h"

using namespace aten_aot;
using namespace mlir;

namespace {
class CallSerializer {
public:
  CallSerializer(FunctionBuilder &builder, aten::CallOp op)
      : builder(builder), op(op) {}

  void run();

private:
  Value getOperand(Attribute operand) {
    return op.getInputs()[cast<aten::OperandAttr>(operand).getIndex()];
  }
  uint32_t getScalar(Attribute number);
  fb::Register addView(const aten::WindowArgument &window);
  Attribute resolve(Attribute argument);
  void addArguments(fb::CallT &call);

  FunctionBuilder &builder;
  aten::CallOp op;
  /// The registers of the windows, which are numbered after the operands.
  SmallVector<fb::Register> views;
  /// The arguments that the operator only gets windows on.
  DenseSet<StringAttr> bases;
};
} // namespace

uint32_t CallSerializer::getScalar(Attribute number) {
  return builder.scalar(isa<IntegerAttr>(number)
                            ? OpFoldResult(number)
                            : OpFoldResult(getOperand(number)));
}

fb::Register CallSerializer::addView(const aten::WindowArgument &window) {
  fb::ViewT view;
  view.dtype = getDType(window.dtype);
  view.offset = getScalar(window.offset);
  for (auto [size, stride] : llvm::zip_equal(window.sizes, window.strides)) {
    view.sizes.push_back(getScalar(size));
    view.strides.push_back(getScalar(stride));
  }
  view.base =
      builder.use(getOperand(op.getArguments().get(window.base))).index();
  fb::Register result = builder.newValue();
  view.result = result.index();
  builder.append(std::move(view));
  bases.insert(window.base);
  return result;
}

/// Replaces windows by operands, and constants by their values.
Attribute CallSerializer::resolve(Attribute argument) {
  if (auto window = aten::WindowArgument::match(argument)) {
    views.push_back(addView(*window));
    return aten::OperandAttr::get(op.getContext(),
                                  op.getNumOperands() + views.size() - 1);
  }
  if (auto items = dyn_cast<ArrayAttr>(argument))
    return ArrayAttr::get(op.getContext(),
                          llvm::map_to_vector(items, [&](Attribute item) {
                            return resolve(item);
                          }));
  auto constant = isa<aten::OperandAttr>(argument)
                      ? getOperand(argument).getDefiningOp<aten::ConstantOp>()
                      : nullptr;
  return constant ? constant.getValue() : argument;
}

void CallSerializer::addArguments(fb::CallT &call) {
  // The views come before the call's own uses of registers.
  auto values = llvm::map_to_vector(op.getArguments(), [&](NamedAttribute a) {
    return resolve(a.getValue());
  });
  auto getRegister = [&](unsigned index) {
    return index < op.getNumOperands()
               ? builder.use(op.getInputs()[index])
               : builder.use(views[index - op.getNumOperands()]);
  };
  if (ArrayAttr mutated = op.getMutatedAttr())
    for (auto name : mutated.getAsRange<StringAttr>())
      if (!bases.contains(name))
        call.mutated.push_back(name.str());
  for (auto [argument, value] : llvm::zip_equal(op.getArguments(), values)) {
    if (bases.contains(argument.getName()))
      continue;
    std::string name = argument.getName().str();
    call.arguments.emplace_back(convertLiteral(value, getRegister))->name =
        name;
    if (!aten::getWindows(argument.getValue()).empty())
      call.mutated.push_back(name);
  }
}

void CallSerializer::run() {
  fb::CallT call;
  auto [space, rest] = op.getCallee().split('.');
  auto [name, overload] = rest.split('.');
  call.name = (space + "::" + name).str();
  call.overload = overload == "default" ? "" : overload.str();
  addArguments(call);
  SmallVector<aten::Write, 2> writes;
  if (op->hasAttr(aten::kInPlaceAttr)) {
    writes = aten::getWrites(op);
    call.in_place = call.mutated;
  }
  for (Value output : op.getOutputs().drop_back(writes.size()))
    call.results.push_back(output.use_empty()
                               ? fb::Register(0, fb::RegisterKind::Discard)
                               : builder.define(output));
  for (auto [operand, result] : writes)
    builder.alias(result, operand->get());
  call.reason = op.getReason().value_or("").str();
  call.library = op->hasAttr(aten::kLibraryAttr);
  call.location = describeLine(op.getLoc());
  call.origins = getOrigins(op.getLoc());
  builder.append(std::move(call));
}

void aten_aot::serializeCall(FunctionBuilder &builder, Operation *call) {
  CallSerializer(builder, cast<aten::CallOp>(call)).run();
}
