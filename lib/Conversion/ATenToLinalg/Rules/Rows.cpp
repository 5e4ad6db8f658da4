//===- Rows.cpp - A tensor, seen as rows that are reduced -----------------===//

#include "Rows.h"

using namespace mlir;

namespace aten_aot::lowering {

Indices Rows::pick(IndexRange at, bool wanted) const {
  Indices picked;
  for (auto [index, flag] : llvm::zip_equal(at, isReduced))
    if (flag == wanted)
      picked.push_back(index);
  return picked;
}

Indices Rows::join(IndexRange row, IndexRange column) const {
  Indices at;
  for (bool flag : isReduced)
    at.push_back((flag ? column : row).consume_front());
  return at;
}

Value Rows::reduce(Lowering &op, Fold fold, Type dtype,
                   Lowering::ElementFn term) const {
  return op.reduce(kept, reduced, fold, dtype,
                   [&](Body &body, IndexRange row, IndexRange column) {
                     return term(body, join(row, column));
                   });
}

TensorBuilder::Moments Rows::moments(Lowering &op, Type dtype,
                                     Lowering::ElementFn term) const {
  return op.moments(kept, reduced, dtype,
                    [&](Body &body, IndexRange row, IndexRange column) {
                      return term(body, join(row, column));
                    });
}

} // namespace aten_aot::lowering
