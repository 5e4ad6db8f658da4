//===- IndexContext.cpp - Create and unique atoms -------------------------===//

#include "aten-aot/Dialect/Kernel/IndexExpr.h"

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"

using namespace aten_aot;
using namespace mlir;
using Term = IndexExpr::Term;

Atom &IndexContext::create(Atom::Kind kind) {
  Atom &atom = atoms.emplace_back();
  atom.kind = kind;
  atom.id = atoms.size();
  atom.context = this;
  return atom;
}

IndexExpr IndexContext::createLoop(const IndexExpr &size) {
  if (size == 1)
    return 0;
  Atom &loop = create(Atom::Loop);
  loop.lhs = size;
  loop.varying = loop.nonNegative = true;
  loop.lower = 0;
  loop.upper = getUpperBound(size - 1);
  return IndexExpr(&loop);
}

Indices IndexContext::createLoops(ArrayRef<IndexExpr> sizes) {
  return llvm::map_to_vector<4>(
      sizes, [&](const IndexExpr &size) { return createLoop(size); });
}

IndexExpr IndexContext::getSymbol(Value value, bool nonNegative,
                                  double estimate) {
  const Atom *&known = symbols[value];
  if (!known) {
    Atom &symbol = create(Atom::Symbol);
    symbol.value = value;
    symbol.nonNegative = nonNegative;
    symbol.estimate = estimate;
    known = &symbol;
  }
  return IndexExpr(known);
}

IndexExpr IndexContext::getDataDependent(Value value) {
  // Not uniqued: bodies are erased, and another value may get this address.
  Atom &symbol = create(Atom::Symbol);
  symbol.value = value;
  symbol.varying = true;
  return IndexExpr(&symbol);
}

static llvm::hash_code hashOf(const IndexExpr &expr) {
  llvm::hash_code hash = 0;
  for (const Term &term : expr.getTerms())
    hash = llvm::hash_combine(hash, term.coefficient,
                              llvm::hash_combine_range(term.factors));
  return hash;
}

/// A bound of `atom` from those of its operands.
static std::optional<IndexExpr> getCompoundBound(const Atom &atom, bool upper) {
  auto *bound = upper ? getUpperBound : getLowerBound;
  std::optional<IndexExpr> lhs = bound(atom.lhs);
  std::optional<IndexExpr> rhs = bound(atom.rhs);
  if (atom.kind == Atom::FloorDiv) {
    if (!lhs || atom.rhs.isVarying() || !isKnownNonNegative(atom.rhs))
      return std::nullopt;
    return floorDiv(*lhs, atom.rhs);
  }
  bool isMin = atom.kind == Atom::Min;
  if (lhs && rhs)
    return isMin ? minOf(*lhs, *rhs) : maxOf(*lhs, *rhs);
  if (isMin == upper)
    return lhs ? lhs : rhs;
  return std::nullopt;
}

IndexExpr IndexContext::getCompound(Atom::Kind kind, const IndexExpr &lhs,
                                    const IndexExpr &rhs) {
  size_t hash = llvm::hash_combine(kind, hashOf(lhs), hashOf(rhs));
  for (auto [_, atom] : llvm::make_range(compounds.equal_range(hash)))
    if (atom->kind == kind && atom->lhs == lhs && atom->rhs == rhs)
      return IndexExpr(atom);

  Atom &atom = create(kind);
  atom.lhs = lhs;
  atom.rhs = rhs;
  atom.varying = lhs.isVarying() || rhs.isVarying();
  atom.nonNegative = kind == Atom::Max
                         ? isKnownNonNegative(lhs) || isKnownNonNegative(rhs)
                         : isKnownNonNegative(lhs) && isKnownNonNegative(rhs);
  if (atom.varying) {
    atom.lower = getCompoundBound(atom, /*upper=*/false);
    atom.upper = getCompoundBound(atom, /*upper=*/true);
    if (atom.nonNegative && !(atom.lower && isKnownNonNegative(*atom.lower)))
      atom.lower = 0;
  }
  compounds.emplace(hash, &atom);
  return IndexExpr(&atom);
}
