//===- Scans.cpp - Running sums, products and extremes --------------------===//

#include "LinearScan.h"
#include "Rows.h"
#include "Scanner.h"
#include "aten-aot/Dialect/Kernel/Target.h"

#include <numbers>

using namespace mlir;

namespace aten_aot::lowering {

namespace {
/// The op that is being lowered, as a scan of `self` along `dim`.
struct Scan {
  explicit Scan(Lowering &op)
      : op(op), shape(op.shapeOf("self")),
        dim(wrapDim(op["dim"].getInt(), shape.size())) {}

  /// Gives the results if there is nothing to fold.
  bool lowerIfTrivial() const {
    if (!shape.empty() && !llvm::is_contained(shape, 0))
      return false;
    op.result(shape, [&](Body &body, IndexRange at) { return self(body, at); });
    if (op.needsMoreResults())
      op.result(shape, [&](Body &body, IndexRange) {
        return Element::constant(body, 0, op.getDType());
      });
    return true;
  }

  Element self(Body &body, IndexRange at) const {
    return read(body, op["self"], at).to(op.getResultType().getElementType());
  }
  Element getPosition(Body &body, IndexRange at) const {
    return {body, body.integer(at[dim])};
  }
  bool isForGPU() const { return !!Target::of(op.getOp()).getCUDA(); }
  Value run(Fold fold, Type dtype, Lowering::ElementFn term) const {
    if (!Scanner::isSerial(shape[dim]))
      return scanLinearly(op, shape, dim, fold, dtype, term);
    return Scanner(op, dim, fold, dtype).scan(shape, term);
  }
  Value runOnSelf(Fold fold, Type dtype) const {
    return run(fold, dtype,
               [&](Body &body, IndexRange at) { return self(body, at); });
  }
  void result(Value scanned) const {
    op.result(shape, [&](Body &body, IndexRange at) {
      return read(body, scanned, at);
    });
  }

  Lowering &op;
  Shape shape;
  size_t dim;
};

/// Folds with log(exp(a) + exp(b)), whose identity is that of a maximum.
class LogSumScanner : public Scanner {
public:
  LogSumScanner(Lowering &op, size_t dim, Type dtype)
      : Scanner(op, dim, Fold::Max, dtype) {}

private:
  /// Subtracting an infinite peak would give NaN.
  static Element getShift(Element peak) {
    return select(isInfinite(peak), 0, peak);
  }

  Value reduce(IndexRange kept, const IndexExpr &length,
               Lowering::TermFn term) const override {
    Value peaks = Scanner::reduce(kept, length, term);
    Value sums = op.reduce(kept, length, Fold::Sum, dtype,
                           [&](Body &body, IndexRange at, IndexRange place) {
                             Element x = term(body, at, place);
                             return exp(x - getShift(read(body, peaks, at)));
                           });
    return op.map(kept, dtype, [&](Body &body, IndexRange at) {
      Element logarithm = log(read(body, sums, at));
      return logarithm + getShift(read(body, peaks, at));
    });
  }

  Element combineAll(ArrayRef<Element> terms) const override {
    Element shift = getShift(Scanner::combineAll(terms));
    Element sum = exp(terms.front() - shift);
    for (const Element &term : terms.drop_front())
      sum = sum + exp(term - shift);
    return log(sum) + shift;
  }
};
} // namespace

static void lowerRunningSum(const Scan &scan) {
  // Eager's CPU kernel accumulates f32 in f64. A GPU's scan stays in f32, and
  // keeps the errors of its additions instead.
  Type dtype = scan.op.getDType();
  scan.result(
      scan.runOnSelf(Fold::Sum, dtype.isF32() && !scan.isForGPU()
                                    ? Float64Type::get(dtype.getContext())
                                    : getAccumulator(dtype)));
}

/// For each row, the first position at which the running product, as an f64, is
/// 0 or not finite. `logarithms` are those of its size.
static Value findSaturation(const Scan &scan, const Rows &rows,
                            Value logarithms) {
  Type i64 = IntegerType::get(scan.op.getContext(), 64);
  return rows.reduce(scan.op, Fold::Min, i64, [&](Body &body, IndexRange at) {
    Element size = read(body, logarithms, at);
    // An f64 rounds to 0 at 2^-1075, and overflows at 2^1024.
    Element isInRange =
        (size > -1075 * std::numbers::ln2) & (size < 1024 * std::numbers::ln2);
    return select(isInRange, INFINITY, scan.getPosition(body, at));
  });
}

/// An f64 times 2 to an i64 power, which may be up to three times its range.
static Element timesPowerOfTwo(Element x, Element power) {
  Type f64 = x.getDType();
  Element third = (power.to(f64) / 3).to(power.getDType());
  // The biased exponent, shifted past the mantissa, is the f64 2^part.
  for (Element part : {third, third, power - third * 2})
    x = x * ((part + 1023) * 0x1p52).bitcast(f64);
  return x;
}

/// A running product that has become 0 or infinite stays so, but the product of
/// a later block could overflow the other way, and make a NaN of it. So finite
/// factors count only for their signs from there on. Before that, powers of two
/// keep each running product near 1, and with it that of any run of factors.
static void lowerRunningProduct(const Scan &scan) {
  Type dtype = scan.op.getDType();
  if (!aten::isFloat(dtype))
    return scan.result(scan.runOnSelf(Fold::Product, getAccumulator(dtype)));
  Type f64 = Float64Type::get(dtype.getContext());
  // These multiply in order.
  if (!scan.isForGPU() || Scanner::isSerial(scan.shape[scan.dim]))
    return scan.result(scan.runOnSelf(Fold::Product, f64));

  Value sizes = scan.op.map(scan.shape, getWidened(dtype),
                            [&](Body &body, IndexRange at) {
                              return log(abs(scan.self(body, at).widen()));
                            });
  Value logarithms = scan.run(Fold::Sum, f64, [&](Body &body, IndexRange at) {
    return read(body, sizes, at);
  });
  SmallVector<bool> isScanned(scan.shape.size());
  isScanned[scan.dim] = true;
  Rows rows(scan.shape, isScanned);
  Value ends = findSaturation(scan, rows, logarithms);
  auto getExponent = [&](Body &body, IndexRange at) {
    Element isInRange =
        scan.getPosition(body, at) < read(body, ends, rows.getRow(at));
    Element size = read(body, logarithms, at) * std::numbers::log2e;
    return select(isInRange, size, 0).to(body.getI64Type());
  };
  Value factors = scan.op.map(
      scan.shape, getWidened(dtype), [&](Body &body, IndexRange at) {
        Element x = scan.self(body, at).widen();
        Element end = read(body, ends, rows.getRow(at));
        Element position = scan.getPosition(body, at);
        Element last =
            select(read(body, logarithms, at) > 0, x * INFINITY, x * 0);
        Element sign = select((x == 0) | isInfinite(x), x, x / abs(x));
        const IndexExpr &index = at[scan.dim];
        Element before = select(
            position > 0,
            getExponent(body, withIndex(at, scan.dim, maxOf(index - 1, 0))), 0);
        Element scaled =
            timesPowerOfTwo(x.to(f64), before - getExponent(body, at));
        return select(position < end, scaled.to(x.getDType()),
                      select(position == end, last, sign));
      });
  Value products = scan.run(Fold::Product, f64, [&](Body &body, IndexRange at) {
    return read(body, factors, at);
  });
  scan.op.result(scan.shape, [&](Body &body, IndexRange at) {
    return timesPowerOfTwo(read(body, products, at), getExponent(body, at));
  });
}

/// Eager moves on to each element that equals the extreme, and to each NaN.
template <Fold fold>
static void lowerRunningExtreme(const Scan &scan) {
  Lowering &op = scan.op;
  Type i64 = IntegerType::get(op.getContext(), 64);
  Value extremes = scan.runOnSelf(fold, getAccumulator(op.getDType()));
  Value marks = op.map(scan.shape, i64, [&](Body &body, IndexRange at) {
    Element best = read(body, extremes, at);
    Element x = scan.self(body, at).to(best.getDType());
    return select((x == best) | isNan(x), scan.getPosition(body, at), 0);
  });
  Value positions = scan.run(Fold::Max, i64, [&](Body &body, IndexRange at) {
    return read(body, marks, at);
  });
  scan.result(extremes);
  scan.result(positions);
}

static void lowerRunningLogSum(const Scan &scan) {
  LogSumScanner scanner(scan.op, scan.dim, getWidened(scan.op.getDType()));
  scan.result(scanner.scan(scan.shape, [&](Body &body, IndexRange at) {
    return scan.self(body, at);
  }));
}

void addScanRules(RuleTable &rules) {
  auto add = [&](StringRef name, void (*lower)(const Scan &)) {
    rules[name] = {[lower](Lowering &op) {
      if (Scan scan(op); !scan.lowerIfTrivial())
        lower(scan);
    }};
  };
  add("cumsum", lowerRunningSum);
  add("cumprod", lowerRunningProduct);
  add("cummax", lowerRunningExtreme<Fold::Max>);
  add("cummin", lowerRunningExtreme<Fold::Min>);
  add("logcumsumexp", lowerRunningLogSum);
}

} // namespace aten_aot::lowering
