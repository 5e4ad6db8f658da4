//===- IndexExpr.cpp - Polynomial arithmetic on indices -------------------===//
//
// Atoms are shared: each reshape or slice in a chain uses the one before it
// twice. So a traversal remembers the compounds that it has met, or it would
// take exponential time.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Dialect/Kernel/IndexExpr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;

using Term = IndexExpr::Term;

static bool isOlder(const Atom *lhs, const Atom *rhs) {
  return lhs->id < rhs->id;
}

/// Orders terms by their atoms, with the constant last.
static bool comesBefore(const Term &lhs, const Term &rhs) {
  if (lhs.factors.empty() || rhs.factors.empty())
    return !lhs.factors.empty();
  return std::ranges::lexicographical_compare(lhs.factors, rhs.factors,
                                              isOlder);
}

/// Null if both are numbers.
static IndexContext *findContext(const IndexExpr &lhs, const IndexExpr &rhs) {
  for (const IndexExpr *expr : {&lhs, &rhs})
    if (!expr->getConstant())
      return expr->getTerms().front().factors.front()->context;
  return nullptr;
}

/// `term` as an atom, for where its coefficient would overflow. A coefficient
/// that wrapped could change its sign or vanish, and so mislead every proof.
/// Numbers alone have no context to hold an atom: they wrap as int64 does, and
/// a rewrite must check its own.
static IndexExpr seal(IndexContext &context, const Term &term) {
  return context.getCompound(Atom::Max, IndexExpr(term), IndexExpr(term));
}

IndexExpr::IndexExpr(int64_t constant) : IndexExpr(Term{constant, {}}) {}
IndexExpr::IndexExpr(const Atom *atom) : IndexExpr(Term{1, {atom}}) {}
IndexExpr::IndexExpr(Term term) {
  if (term.coefficient == 0)
    return;
  llvm::sort(term.factors, isOlder);
  terms.push_back(std::move(term));
}

namespace aten_aot {

IndexExpr operator+(const IndexExpr &lhs, const IndexExpr &rhs) {
  IndexExpr sum = lhs;
  for (const Term &term : rhs.terms) {
    Term *place = llvm::lower_bound(sum.terms, term, comesBefore);
    if (place == sum.terms.end() || place->factors != term.factors) {
      sum.terms.insert(place, term);
      continue;
    }
    int64_t coefficient = 0;
    if (llvm::AddOverflow(place->coefficient, term.coefficient, coefficient))
      if (IndexContext *context = findContext(lhs, rhs)) {
        sum = sum + seal(*context, term);
        continue;
      }
    place->coefficient = coefficient;
    if (coefficient == 0)
      sum.terms.erase(place);
  }
  return sum;
}

IndexExpr operator*(const IndexExpr &lhs, const IndexExpr &rhs) {
  IndexExpr result;
  for (const Term &left : lhs.terms) {
    for (const Term &right : rhs.terms) {
      Term term{0, left.factors};
      if (llvm::MulOverflow(left.coefficient, right.coefficient,
                            term.coefficient))
        if (IndexContext *context = findContext(lhs, rhs)) {
          result = result + (right.factors.empty()
                                 ? seal(*context, left) * IndexExpr(right)
                                 : IndexExpr(left) * seal(*context, right));
          continue;
        }
      term.factors.append(right.factors);
      result = result + IndexExpr(std::move(term));
    }
  }
  return result;
}

} // namespace aten_aot

std::optional<int64_t> IndexExpr::getConstant() const {
  if (terms.empty())
    return 0;
  if (terms.front().factors.empty())
    return terms.front().coefficient;
  return std::nullopt;
}

const Atom *IndexExpr::getAtom() const {
  if (terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].factors.size() != 1)
    return nullptr;
  return terms[0].factors[0];
}

static bool isCompound(const Atom *atom) {
  return atom->kind != Atom::Loop && atom->kind != Atom::Symbol;
}

bool IndexExpr::isVarying() const {
  return llvm::any_of(terms, [](const Term &term) {
    return llvm::any_of(term.factors,
                        [](const Atom *atom) { return atom->varying; });
  });
}

static void walkUnseen(const IndexExpr &expr,
                       function_ref<void(const Atom *)> visit,
                       SmallPtrSetImpl<const Atom *> &seen) {
  for (const Term &term : expr.getTerms()) {
    for (const Atom *atom : term.factors) {
      if (isCompound(atom)) {
        if (!seen.insert(atom).second)
          continue;
        walkUnseen(atom->lhs, visit, seen);
        walkUnseen(atom->rhs, visit, seen);
      }
      visit(atom);
    }
  }
}

void IndexExpr::walk(function_ref<void(const Atom *)> visit) const {
  SmallPtrSet<const Atom *, 8> seen;
  walkUnseen(*this, visit, seen);
}

bool IndexExpr::dependsOn(const Atom *atom) const {
  bool found = false;
  walk([&](const Atom *used) { found |= used == atom; });
  return found;
}

std::optional<IndexExpr> IndexExpr::getCoefficient(const Atom *loop) const {
  IndexExpr coefficient;
  for (Term term : terms) {
    const Atom **place = llvm::find(term.factors, loop);
    bool isMultiple = place != term.factors.end();
    if (isMultiple)
      term.factors.erase(place);
    IndexExpr rest(std::move(term));
    if (rest.dependsOn(loop))
      return std::nullopt;
    if (isMultiple)
      coefficient = coefficient + rest;
  }
  return coefficient;
}

namespace {
struct Substituter {
  IndexExpr apply(const IndexExpr &expr) {
    IndexExpr sum;
    for (const Term &term : expr.getTerms()) {
      IndexExpr replaced = term.coefficient;
      for (const Atom *atom : term.factors)
        replaced = replaced * apply(atom);
      sum = sum + replaced;
    }
    return sum;
  }

  IndexExpr apply(const Atom *atom) {
    if (auto found = known.find(atom); found != known.end())
      return found->second;
    if (!isCompound(atom))
      return IndexExpr(atom);
    IndexExpr replaced = rebuild(atom);
    return known[atom] = replaced;
  }

  IndexExpr rebuild(const Atom *atom) {
    IndexExpr lhs = apply(atom->lhs);
    IndexExpr rhs = apply(atom->rhs);
    if (lhs == atom->lhs && rhs == atom->rhs)
      return IndexExpr(atom);
    if (atom->kind == Atom::FloorDiv)
      return floorDiv(lhs, rhs);
    return atom->kind == Atom::Min ? minOf(lhs, rhs) : maxOf(lhs, rhs);
  }

  Substitution known;
};

struct Estimator {
  double estimate(const IndexExpr &expr) {
    double sum = 0;
    for (const Term &term : expr.getTerms()) {
      auto value = static_cast<double>(term.coefficient);
      for (const Atom *atom : term.factors) {
        if (!known.contains(atom))
          known.try_emplace(atom, estimate(atom));
        value *= known.at(atom);
      }
      sum += value;
    }
    return sum;
  }

  double estimate(const Atom *atom) {
    switch (atom->kind) {
    case Atom::Loop:
      return estimate(atom->lhs) / 2;
    case Atom::Symbol:
      return atom->estimate;
    case Atom::FloorDiv:
      return std::max(1.0,
                      estimate(atom->lhs) / std::max(1.0, estimate(atom->rhs)));
    case Atom::Min:
      return std::min(estimate(atom->lhs), estimate(atom->rhs));
    case Atom::Max:
      return std::max({1.0, estimate(atom->lhs), estimate(atom->rhs)});
    }
    llvm_unreachable("unknown atom");
  }

  llvm::SmallDenseMap<const Atom *, double, 8> known;
};
} // namespace

IndexExpr IndexExpr::substitute(const Substitution &replacements) const {
  return Substituter{replacements}.apply(*this);
}

double IndexExpr::estimate() const { return Estimator().estimate(*this); }

IndexExpr aten_aot::product(ArrayRef<IndexExpr> factors) {
  IndexExpr result = 1;
  for (const IndexExpr &factor : factors)
    result = result * factor;
  return result;
}

Piece aten_aot::getPiece(
    const IndexExpr &size, const IndexExpr &tile, const IndexExpr &piece,
    int64_t step,
    function_ref<IndexExpr(const IndexExpr &, const IndexExpr &)>
        makeVariable) {
  IndexExpr begin = piece * tile;
  if (exactDiv(size, tile))
    return {begin, tile};
  if (!exactDiv(size, step) || !exactDiv(tile, step))
    step = 1;
  IndexExpr steps = *exactDiv(tile, step);
  IndexExpr left = minOf(steps, *exactDiv(size, step) - piece * steps);
  return {begin, makeVariable(left, steps + 1) * step};
}

IndexExpr aten_aot::dot(ArrayRef<IndexExpr> lhs, ArrayRef<IndexExpr> rhs) {
  IndexExpr sum;
  for (auto [left, right] : llvm::zip_equal(lhs, rhs))
    sum = sum + left * right;
  return sum;
}

IndexExpr aten_aot::linearize(ArrayRef<IndexExpr> indices,
                              ArrayRef<IndexExpr> shape) {
  IndexExpr position;
  for (auto [index, size] : llvm::zip_equal(indices, shape))
    position = position * size + index;
  return position;
}

Indices aten_aot::substitute(ArrayRef<IndexExpr> exprs,
                             const Substitution &replacements) {
  return llvm::map_to_vector<4>(exprs, [&](const IndexExpr &expr) {
    return expr.substitute(replacements);
  });
}

Substitution aten_aot::pairLoops(ArrayRef<IndexExpr> loops,
                                 ArrayRef<IndexExpr> values) {
  Substitution point;
  for (auto [loop, value] : llvm::zip_equal(loops, values))
    if (const Atom *atom = loop.getAtom())
      point[atom] = value;
  return point;
}

Indices aten_aot::delinearize(const IndexExpr &position,
                              ArrayRef<IndexExpr> shape) {
  Indices indices;
  IndexExpr outer = 0;
  for (auto [dim, size] : llvm::enumerate(shape)) {
    // Leading unit dimensions stay 0 even if the range of `position` is
    // unknown.
    if (size == 1) {
      indices.push_back(0);
      continue;
    }
    IndexExpr quotient = floorDiv(position, product(shape.drop_front(dim + 1)));
    indices.push_back(quotient - outer * size);
    outer = quotient;
  }
  return indices;
}

static void printAtom(llvm::raw_ostream &os, const Atom *atom) {
  if (!isCompound(atom)) {
    os << (atom->kind == Atom::Loop ? 'i' : 's') << atom->id;
    return;
  }
  if (atom->kind == Atom::FloorDiv)
    os << "div";
  else
    os << (atom->kind == Atom::Min ? "min" : "max");
  os << '(' << atom->lhs << ", " << atom->rhs << ')';
}

llvm::raw_ostream &aten_aot::operator<<(llvm::raw_ostream &os,
                                        const IndexExpr &expr) {
  if (expr.getTerms().empty())
    return os << 0;
  auto printTerm = [&](const Term &term) {
    os << term.coefficient;
    for (const Atom *atom : term.factors)
      printAtom(os << '*', atom);
  };
  llvm::interleave(expr.getTerms(), os, printTerm, " + ");
  return os;
}
