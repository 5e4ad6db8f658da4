//===- Origins.cpp - Which of the model's operators an op serves ----------===//

#include "Origins.h"

#include "Names.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/ATen/Limits.h"
#include "aten-aot/Dialect/ATen/Operator.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace aten_aot;
using namespace mlir;
namespace json = llvm::json;

/// The operator of each node that a location names.
static llvm::SmallMapVector<StringRef, StringRef, 8> getNodes(Location loc) {
  llvm::SmallMapVector<StringRef, StringRef, 8> nodes;
  loc->walk([&](Location part) {
    if (auto named = dyn_cast<NameLoc>(part))
      if (auto node = dyn_cast<NameLoc>(named.getChildLoc()))
        nodes.try_emplace(node.getName(), named.getName());
    return WalkResult::advance();
  });
  return nodes;
}

std::vector<std::string> aten_aot::getOrigins(Location loc) {
  std::vector<std::string> origins;
  for (auto [node, callee] : getNodes(loc))
    origins.emplace_back(node);
  return origins;
}

std::vector<std::string> aten_aot::getOriginsLike(Location loc,
                                                  Location model) {
  auto known = getNodes(model);
  std::vector<std::string> origins;
  for (auto [node, callee] : getNodes(loc))
    if (llvm::is_contained(llvm::make_second_range(known), callee))
      origins.emplace_back(node);
  return origins;
}

/// An artifact names no folder of this machine. The importer has shortened the
/// paths of Python's lines, which have no column; the parser's are as given.
static StringRef getRecordedFile(FileLineColLoc line) {
  StringRef file = line.getFilename();
  return line.getColumn() != 0 || llvm::sys::path::is_absolute(file)
             ? llvm::sys::path::filename(file)
             : file;
}

std::string aten_aot::describeLine(Location loc) {
  // A line outside a name is one of the module, for an op that the importer
  // has added by itself.
  auto named = loc->findInstanceOf<NameLoc>();
  auto line = named ? Location(named)->findInstanceOf<FileLineColLoc>()
                    : FileLineColLoc();
  return line ? (getRecordedFile(line) + ":" + Twine(line.getLine())).str()
              : "";
}

static std::string getCallee(Operation *op) {
  auto call = dyn_cast<aten::CallOp>(op);
  return call ? call.getCallee().str()
              : aten::Invocation(op).getSchema().getCallee();
}

llvm::StringSet<> aten_aot::getOperatorNames(ModuleOp module) {
  llvm::StringSet<> names;
  auto add = [&](StringRef name) {
    names.insert(name);
    names.insert(name.rsplit('.').first);
  };
  module.walk([&](Operation *op) {
    if (isa<aten::Operator, aten::CallOp>(op))
      add(getCallee(op));
    if (auto origin = dyn_cast<NameLoc>(op->getLoc()))
      add(origin.getName());
  });
  return names;
}

static std::string asText(StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

/// As in an operator trace: "T([4, 8], f32)".
static std::string spell(Type type) {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor) {
    os << type;
    return text;
  }
  os << "T([";
  llvm::interleaveComma(tensor.getShape(), os, [&](int64_t size) {
    os << (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
  });
  os << "], " << tensor.getElementType() << ")";
  return text;
}

static std::string spell(Operation *op, Attribute value) {
  if (auto operand = dyn_cast<aten::OperandAttr>(value))
    return spell(op->getOperand(operand.getIndex()).getType());
  std::string text;
  llvm::raw_string_ostream os(text);
  if (auto items = dyn_cast<ArrayAttr>(value)) {
    os << "[";
    llvm::interleaveComma(items, os,
                          [&](Attribute item) { os << spell(op, item); });
    os << "]";
  } else if (auto integer = dyn_cast<IntegerAttr>(value);
             integer && !isa<BoolAttr>(value)) {
    os << integer.getValue();
  } else if (auto real = dyn_cast<FloatAttr>(value)) {
    os << llvm::format("%g", real.getValueAsDouble());
  } else {
    os << value;
  }
  return text;
}

static std::string spellArguments(Operation *op) {
  SmallVector<std::string> parts;
  if (auto arguments = op->getAttrOfType<DictionaryAttr>("arguments"))
    for (NamedAttribute argument : arguments)
      parts.push_back("'" + argument.getName().str() +
                      "': " + spell(op, argument.getValue()));
  return "((), {" + llvm::join(parts, ", ") + "})";
}

namespace {
/// Names the operators of a function, and of the bodies that it runs.
class GraphDescriber {
public:
  GraphDescriber(const SymbolTable &symbols, unsigned &count)
      : symbols(symbols), count(count) {}

  std::string describe(func::FuncOp function);

private:
  void addBody(func::FuncOp function, unsigned depth = 0);
  void addNode(Operation *op);
  json::Array getSources(ValueRange values) const;

  const SymbolTable &symbols;
  unsigned &count;
  DenseMap<Value, std::string> producers;
  DenseSet<Operation *> seen;
  json::Array nodes;
};
} // namespace

json::Array GraphDescriber::getSources(ValueRange values) const {
  json::Array sources;
  for (Value value : values)
    if (auto found = producers.find(value); found != producers.end())
      sources.push_back(found->second);
  return sources;
}

void GraphDescriber::addNode(Operation *op) {
  std::string callee = getCallee(op);
  Location place = op->getLoc();
  if (auto named = dyn_cast<NameLoc>(place))
    callee = named.getName().str();
  auto line = place->findInstanceOf<FileLineColLoc>();
  std::string id = "op_" + std::to_string(count++);
  MLIRContext *context = op->getContext();
  op->setLoc(NameLoc::get(
      StringAttr::get(context, callee),
      NameLoc::get(StringAttr::get(context, id),
                   line ? Location(line) : UnknownLoc::get(context))));

  auto results = llvm::map_range(op->getResultTypes(),
                                 [](Type type) { return spell(type); });
  nodes.push_back(
      json::Object{{"id", id},
                   {"operator", asText(callee)},
                   {"arguments", asText(spellArguments(op))},
                   {"results", llvm::join(results, ", ")},
                   {"file", line ? asText(getRecordedFile(line)) : ""},
                   {"line", line ? line.getLine() : 0},
                   {"sources", getSources(op->getOperands())}});
  for (Value result : op->getResults())
    producers[result] = id;
}

void GraphDescriber::addBody(func::FuncOp function, unsigned depth) {
  // The passes refuse what is nested deeper.
  if (!function || depth > aten::kMaxBodyDepth || !seen.insert(function).second)
    return;
  for (Operation &op : function.getOps()) {
    if (isa<aten::Operator, aten::CallOp>(op)) {
      addNode(&op);
    } else if (isa<aten::IfOp, aten::WhileOp>(op)) {
      op.getAttrDictionary().walk([&](FlatSymbolRefAttr body) {
        addBody(symbols.lookup<func::FuncOp>(body.getAttr()), depth + 1);
      });
    } else if (isa<aten::InputOp, aten::BindSizesOp, aten::AllocateOp,
                   aten::ShareOp>(op) &&
               producers.contains(op.getOperand(0))) {
      std::string producer = producers.lookup(op.getOperand(0));
      producers[op.getResult(0)] = producer;
    }
  }
}

std::string GraphDescriber::describe(func::FuncOp function) {
  json::Array inputs, outputs;
  for (BlockArgument argument : function.getArguments()) {
    unsigned number = argument.getArgNumber();
    std::string id = "input_" + std::to_string(number);
    inputs.push_back(
        json::Object{{"id", id},
                     {"name", asText(getInputName(function, number))},
                     {"type", spell(argument.getType())}});
    producers[argument] = id;
  }
  addBody(function);
  for (auto end : function.getOps<func::ReturnOp>())
    for (auto [number, value] : llvm::enumerate(end.getOperands()))
      outputs.push_back(
          json::Object{{"name", asText(getOutputName(function, number))},
                       {"sources", getSources(value)}});
  json::Value graph = json::Object{{"inputs", std::move(inputs)},
                                   {"nodes", std::move(nodes)},
                                   {"outputs", std::move(outputs)}};
  std::string text;
  llvm::raw_string_ostream(text) << graph;
  return text;
}

llvm::StringMap<std::string> aten_aot::takeGraphs(ModuleOp module) {
  llvm::StringMap<std::string> graphs;
  SymbolTable symbols(module);
  unsigned count = 0;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPrivate())
      continue;
    if (auto given = dyn_cast<FusedLocWith<StringAttr>>(function.getLoc())) {
      graphs[function.getSymName()] = given.getMetadata().str();
      function->setLoc(module.getLoc());
    } else {
      graphs[function.getSymName()] =
          GraphDescriber(symbols, count).describe(function);
    }
  }
  return graphs;
}
