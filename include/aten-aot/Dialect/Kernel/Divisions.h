//===- Divisions.h - How tangled an index may become ------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_DIVISIONS_H
#define ATEN_AOT_DIALECT_KERNEL_DIVISIONS_H

#include "aten-aot/Dialect/Kernel/Generic.h"

namespace aten_aot {

/// Each reshape that does not cancel nests one more division, and multiplies
/// the coefficients by a stride. Any deeper, they could overflow.
inline constexpr unsigned kMaxDivisionDepth = 2;

/// How deeply divisions of loops are nested in the indices.
inline unsigned getDivisionDepth(IndexRange indices) {
  llvm::SmallDenseMap<const Atom *, unsigned> depths;
  unsigned deepest = 0;
  for (const IndexExpr &index : indices) {
    index.walk([&](const Atom *atom) {
      if (!atom->varying || atom->kind == Atom::Loop)
        return;
      unsigned depth = 0;
      for (const IndexExpr *operand : {&atom->lhs, &atom->rhs})
        for (const IndexExpr::Term &term : operand->getTerms())
          for (const Atom *factor : term.factors)
            depth = std::max(depth, depths.lookup(factor));
      depths[atom] = depth + (atom->kind == Atom::FloorDiv);
      deepest = std::max(deepest, depths[atom]);
    });
  }
  return deepest;
}

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_DIVISIONS_H
