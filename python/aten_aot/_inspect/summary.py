"""How much of each operator stays out of eager PyTorch (docs/report.md)."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from aten_aot._inspect.document import Table


@dataclass(frozen=True)
class OperatorSummary:
    operator: str
    variations: int
    """Distinct lists of arguments. The other numbers count calls."""
    calls: int
    compiled: int
    removed: int
    library: int
    fallback: int
    score: float
    """The share of the calls that are compiled, removed or library calls."""


def summarize(calls: Iterable[tuple[str, Hashable, str, int]]) -> list[OperatorSummary]:
    """Take (operator, arguments, status, count), and put the lowest scores first.

    Any other status than the four counts against the score.
    """
    variations: dict[str, set[Hashable]] = defaultdict(set)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for operator, arguments, status, count in calls:
        variations[operator].add(arguments)
        counts[operator][status] += count
    summaries = [_summary(operator, len(variations[operator]), counts[operator]) for operator in counts]
    return sorted(summaries, key=lambda summary: (summary.score, summary.operator))


def total(summaries: Sequence[OperatorSummary]) -> OperatorSummary:
    def add(field: str) -> int:
        return sum(getattr(summary, field) for summary in summaries)

    counts = Counter({status: add(status) for status in ("compiled", "removed", "library", "fallback")})
    counts["other"] = add("calls") - counts.total()
    return _summary("total", add("variations"), counts)


def summary_table(summaries: Sequence[OperatorSummary]) -> Table:
    columns = [field.name.capitalize() for field in dataclasses.fields(OperatorSummary)]
    rows = [
        (*dataclasses.astuple(each)[:-1], spell_score(each.score)) for each in (*summaries, total(summaries))
    ]
    return Table(columns, rows, numbers=columns[1:])


def spell_score(score: float) -> str:
    """One fallback among thousands of calls must not round to 1."""
    return f"{score if score == 1 else min(score, 0.99):.2f}"


def _summary(operator: str, variations: int, counts: Counter[str]) -> OperatorSummary:
    handled = counts["compiled"], counts["removed"], counts["library"]
    score = sum(handled) / counts.total() if counts.total() else 1.0
    return OperatorSummary(operator, variations, counts.total(), *handled, counts["fallback"], score)
