//===- Stencil.cpp - Folds over a window around each element --------------===//

#include "Stencil.h"

using namespace mlir;

namespace aten_aot::lowering {

/// Up to this size a window is straight-line code, which leaves the loops over
/// the result free to be vectorised.
static constexpr int64_t kMaxUnrolledWindow = 27;

Value foldWindows(Lowering &op, const Windows &windows, Fold fold, Type dtype,
                  WindowTerm term) {
  auto getTerm = [&](Body &body, IndexRange at, IndexRange offsets) {
    Indices source(at);
    Value isInside = body.boolean(true);
    for (auto [dim, index] :
         llvm::enumerate(MutableArrayRef(source).take_back(offsets.size()))) {
      Windows::Span span = windows.getSpan(dim, index);
      index = span.begin + offsets[dim] * span.step;
      isInside = body.both(isInside, body.within(index, 0, span.end));
    }
    return ifElse(
        body, isInside, dtype, [&] { return term(body, at, source).to(dtype); },
        [&] { return getIdentity(body, fold, dtype); });
  };
  double count = 1;
  for (const IndexExpr &size : windows.extent)
    count *= static_cast<double>(size.getConstant().value_or(0));
  if (count < 1 || count > kMaxUnrolledWindow)
    return op.reduce(windows.shape, windows.extent, fold, dtype, getTerm);
  return op.map(windows.shape, dtype, [&](Body &body, IndexRange at) {
    Element total = getTerm(body, at, delinearize(0, windows.extent));
    for (int64_t position : llvm::seq<int64_t>(1, static_cast<int64_t>(count)))
      total = combine(fold, total,
                      getTerm(body, at, delinearize(position, windows.extent)));
    return total;
  });
}

} // namespace aten_aot::lowering
