//===- Contraction.cpp - Type rules for matmul and its kin ----------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

static void requireSameSize(TypeChecker &op, StringRef what, int64_t left,
                            int64_t right) {
  op.require(mayEqual(left, right), "expected equal {0}, got {1} and {2}", what,
             left, right);
}

void checkLinear(TypeChecker &op) {
  Shape shape = op.shape("input", 1);
  Shape weight = op.shape("weight", 1, 2);
  requireSameSize(op, "inner sizes", shape.pop_back_val(), weight.back());
  if (weight.size() == 2)
    shape.push_back(weight.front());
  op.requireBroadcastsTo("bias", shape);
  op.requireDType("weight", op["input"].getDType());
  op.result(shape, op["input"].getDType());
}

void checkMatmul(TypeChecker &op, int rank) {
  bool hasAddend = op.has("beta");
  ArrayRef<Parameter> factors =
      ArrayRef(op.getSchema().parameters).slice(hasAddend ? 1 : 0, 2);
  Shape shape = op.shape(factors[0].name, rank, rank);
  Shape right = op.shape(factors[1].name, rank, rank);
  if (rank == 3)
    requireSameSize(op, "batch sizes", shape[0], right[0]);
  requireSameSize(op, "inner sizes", shape.back(), right[rank - 2]);
  shape.back() = right.back();
  if (hasAddend)
    op.requireBroadcastsTo("self", shape);
  for (const Parameter &factor : factors)
    op.requireDType(factor.name, op["self"].getDType());
  op.result(shape, op["self"].getDType());
}

void checkIntegerMatmul(TypeChecker &op) {
  Shape left = op.shape("self", 2, 2), right = op.shape("mat2", 2, 2);
  requireSameSize(op, "inner sizes", left[1], right[0]);
  op.require(op["self"].getDType().isInteger(8),
             "expected 'self' to be int8 or uint8, got {0}",
             op["self"].getDType());
  op.requireDType("mat2", IntegerType::get(op.getContext(), 8));
  op.result({left[0], right[1]}, IntegerType::get(op.getContext(), 32));
}

/// Checks a convolution's arguments, and returns the shape of its output.
static Shape convolve(TypeChecker &op) {
  Shape weight = op.shape("weight", 3, 5);
  Shape shape = op.shape("input", std::ssize(weight), std::ssize(weight));
  size_t rank = weight.size() - 2;
  bool isTransposed = op["transposed"].getBool();
  int64_t groups = op["groups"].getInt();
  op.require(groups > 0 || !isStatic(groups),
             "expected a positive number of groups, got {0}", groups);
  int64_t grouped = op.multiply(weight[1], groups);
  requireSameSize(op, "numbers of input channels", shape[1],
                  isTransposed ? weight[0] : grouped);
  shape[1] = isTransposed ? grouped : weight[0];
  op.requireShape("bias", shape[1]);
  op.requireDType("weight", op["input"].getDType());

  auto getItem = [&](StringRef name, size_t dim, int64_t least) -> int64_t {
    SmallVector<int64_t> items = op[name].getInts(rank);
    return op.require(items.size() == rank &&
                          (items[dim] >= least || !isStatic(items[dim])),
                      "expected '{0}' to hold {1} value(s) of at least {2}, "
                      "got {3}",
                      name, rank, least, describe(items))
               ? items[dim]
               : 1;
  };
  for (size_t dim : llvm::seq(rank)) {
    int64_t &size = shape[dim + 2];
    int64_t stride = getItem("stride", dim, 1);
    // How far the dilated kernel reaches beyond one element and the padding.
    int64_t reach = op.add(
        op.multiply(getItem("dilation", dim, 1), op.add(weight[dim + 2], -1)),
        op.multiply(getItem("padding", dim, 0), -2));
    if (isTransposed) {
      size = op.add(op.add(op.multiply(op.add(size, -1), stride), reach),
                    op.add(getItem("output_padding", dim, 0), 1));
      continue;
    }
    int64_t room = op.add(op.add(size, -1), op.multiply(reach, -1));
    size = isStatic(room) && isStatic(stride)
               ? llvm::divideFloorSigned(room, stride) + 1
               : ShapedType::kDynamic;
  }
  return shape;
}

void checkConvolution(TypeChecker &op) {
  op.result(convolve(op), op["input"].getDType());
}

void checkConvolutionBackward(TypeChecker &op) {
  Shape output = convolve(op);
  op.requireGradient("grad_output", output, op["input"].getDType());
  op.layerGradients(op["weight"].getShape(), output[1], op["input"].getDType());
}

/// Checks an attention's arguments, and returns the shape of its output.
static Shape attend(TypeChecker &op, bool mayGroupHeads) {
  Shape query = op.shape("query", 2);
  Shape key = op.shape("key", 2);
  Shape value = op.shape("value", 2);
  op.require(op["dropout_p"].getNumber() == 0,
             "expected no dropout, which needs an effectful aten.call");
  requireSameSize(op, "query and key widths", query.back(), key.back());
  requireSameSize(op, "numbers of keys and values", key.end()[-2],
                  value.end()[-2]);

  Shape shape(ArrayRef(query).drop_back(2));
  for (Shape other : {key, value}) {
    other.pop_back_n(2);
    // Several heads of the query then share one head of the key.
    if (mayGroupHeads && !other.empty())
      other.back() = 1;
    shape = op.broadcast(shape, other);
  }
  shape.append({query.end()[-2], key.end()[-2]});
  op.requireBroadcastsTo("attn_mask", shape);
  shape.back() = value.back();
  op.requireDType("key", op["query"].getDType());
  op.requireDType("value", op["query"].getDType());
  return shape;
}

void checkAttention(TypeChecker &op) {
  op.result(attend(op, op["enable_gqa"].getBool()), op["query"].getDType());
}

static Shape attendFlash(TypeChecker &op) {
  Shape query = op.shape("query", 4, 4);
  for (StringRef name : {"key", "value"})
    requireSameSize(op, "batch sizes", query[0], op.shape(name, 4, 4)[0]);
  requireSameSize(op, "numbers of heads", op.shape("key", 4, 4)[1],
                  op.shape("value", 4, 4)[1]);
  op.requireFloat(op["query"].getDType());
  return attend(op, /*mayGroupHeads=*/true);
}

void checkFlashAttention(TypeChecker &op) {
  Shape shape = attendFlash(op);
  Type dtype = op["query"].getDType();
  op.result(shape, dtype);
  op.result(ArrayRef(shape).drop_back(),
            isa_and_present<Float64Type>(dtype)
                ? dtype
                : Float32Type::get(op.getContext()));
}

void checkFlashAttentionBackward(TypeChecker &op) {
  Shape shape = attendFlash(op);
  op.requireGradient("grad_out", shape, op["query"].getDType());
  op.requireShape("out", shape);
  op.requireShape("logsumexp", ArrayRef(shape).drop_back());
  for (StringRef name : {"query", "key", "value"})
    op.result(op.shape(name, 4, 4), op["query"].getDType());
}

} // namespace aten_aot::aten
