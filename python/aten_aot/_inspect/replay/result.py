"""What a replay found, as data and as a document (docs/replay.md)."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aten_aot._inspect import document
from aten_aot._inspect.document import Block, Heading, Paragraph, Table, spell_time
from aten_aot._inspect.summary import OperatorSummary, summarize, summary_table, total

_STATUSES = ("compiled", "removed", "library", "fallback", "unavailable", "failed")
_ACCURACIES = ("exact", "rounding", "mismatch", "failed", "not run")


@dataclass(frozen=True)
class Outcome:
    status: str
    """As in a report, "unavailable" if PyTorch cannot make the call, or "failed" if the compiler cannot."""
    reason: str = ""
    accuracy: str = "not run"
    """Or "exact", "rounding", "mismatch", or "failed" if the compiled call raised an error or crashed."""
    note: str = ""
    """Why it did not run, or how it differs."""
    greatest_difference: float | None = None
    seconds: float | None = None
    eager_seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class ReplayedCall(Outcome):
    operator: str
    arguments: str
    count: int
    in_model: Mapping[str, int] = field(default_factory=dict)
    """For a model: how many of these calls have each status there."""
    locations: Sequence[str] = ()

    @property
    def weight(self) -> int:
        """A trace with counts of 0 still gets a score and a speed."""
        return max(self.count, 1)


@dataclass(frozen=True, repr=False)
class Replay:
    """What `aten_aot.replay` returns."""

    target: str
    mode: str
    """One of "compile-only", "simulated" and "run"."""
    calls: Sequence[ReplayedCall]

    @property
    def ok(self) -> bool:
        """Nothing differs from eager, and nothing failed in the compiler or in its code."""
        return not any(
            {call.status, call.accuracy, *call.in_model} & {"failed", "mismatch"} for call in self.calls
        )

    @property
    def operators(self) -> list[OperatorSummary]:
        return summarize((c.operator, c.arguments, c.status, c.weight) for c in self.calls)

    @property
    def speedup(self) -> float | None:
        """Eager's time over ours, for the calls that were timed, each weighted by its count."""
        return _speedup(self.calls)

    def __str__(self) -> str:
        return self.render("text")

    def __repr__(self) -> str:
        return f"<replay of {len(self.calls)} calls for {self.target}: {'ok' if self.ok else 'not ok'}>"

    def render(self, format: str = "text") -> str:
        """`format` is "text", "markdown", "json" or "html"."""
        if format == "json":
            return document.as_json(self._data())
        groups = self._by_operator()
        blocks: list[Block] = [
            *self._headlines(),
            Heading("Operators"),
            self._summary(groups),
            Heading("Calls"),
        ]
        for operator, calls in groups.items():
            blocks += [Heading(operator, 3), _call_table(calls, self.mode)]
        return document.render(f"Replay for {self.target}", blocks, format)

    def _by_operator(self) -> dict[str, list[ReplayedCall]]:
        groups = defaultdict(list)
        for call in self.calls:
            groups[call.operator].append(call)
        return {summary.operator: groups[summary.operator] for summary in self.operators}

    def _data(self) -> dict[str, Any]:
        groups = self._by_operator()
        return {
            "target": self.target,
            "mode": self.mode,
            "ok": self.ok,
            "score": total(self.operators).score,
            "speedup": self.speedup,
            "operators": [
                {**dataclasses.asdict(each), "speedup": _speedup(groups[each.operator])}
                for each in self.operators
            ],
            "calls": [
                {"operator": call.operator, "arguments": call.arguments, "count": call.count}
                | dataclasses.asdict(call)
                for call in self.calls
            ],
        }

    def _headlines(self) -> list[Paragraph]:
        statuses = _tally(Counter(call.status for call in self.calls), _STATUSES)
        lines = [f"Variations: {statuses or 'none'}."]
        if self.mode == "compile-only":
            lines.append("Nothing was run.")
        else:
            lines.append(
                f"Accuracy: {_tally(Counter(c.accuracy for c in self.calls), _ACCURACIES) or 'none'}."
            )
        if self.mode == "simulated":
            lines.append("The calls ran in the simulator, which says nothing of speed.")
        if self.speedup is not None:
            ours, eager = _totals(self.calls)
            times = f"{spell_time(ours)} against eager's {spell_time(eager)}"
            lines.append(f"Time, weighted by count: {times}, a speedup of {self.speedup:.2f}.")
        return [Paragraph(" ".join(lines))]

    def _summary(self, groups: Mapping[str, Sequence[ReplayedCall]]) -> Table:
        table = summary_table(self.operators)
        if self.mode == "compile-only":
            return table
        rows = [
            [*row, _worst(calls), _number(_speedup(calls), ".2f")]
            for row, calls in zip(table.rows, [*groups.values(), self.calls], strict=True)
        ]
        return Table([*table.columns, "Accuracy", "Speedup"], rows, [*table.numbers, "Speedup"])


def _totals(calls: Sequence[ReplayedCall]) -> tuple[float, float]:
    return (
        sum((call.seconds or 0) * call.weight for call in calls),
        sum((call.eager_seconds or 0) * call.weight for call in calls),
    )


def _speedup(calls: Sequence[ReplayedCall]) -> float | None:
    ours, eager = _totals(calls)
    return eager / ours if ours else None


def _worst(calls: Sequence[ReplayedCall]) -> str:
    ran = [call.accuracy for call in calls if call.accuracy != "not run"]
    return max(ran, key=_ACCURACIES.index, default="not run")


def _tally(counts: Mapping[str, int], order: Sequence[str]) -> str:
    return ", ".join(f"{counts[name]} {name}" for name in order if counts.get(name))


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _call_table(calls: Sequence[ReplayedCall], mode: str) -> Table:
    def cells(call: ReplayedCall) -> dict[str, str]:
        in_model = _tally(call.in_model, _STATUSES) if len(call.in_model) > 1 else "".join(call.in_model)
        return {
            "Count": str(call.count),
            "Alone" if call.in_model else "Status": call.status,
            "In model": in_model,
            "Accuracy": "" if mode == "compile-only" else call.accuracy,
            "Difference": _number(call.greatest_difference, ".2g"),
            "Time": "" if call.seconds is None else spell_time(call.seconds),
            "Eager": "" if call.eager_seconds is None else spell_time(call.eager_seconds),
            "Speedup": _number(_speedup([call]), ".2f"),
            "Arguments": call.arguments,
            "Source": "".join(call.locations[:1]) + " and others" * (len(call.locations) > 1),
            "Reason": "; ".join(filter(None, [call.reason, call.note])),
        }

    rows = list(map(cells, calls))
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    numbers = ["Count", "Difference", "Time", "Eager", "Speedup"]
    return Table(columns, [[row[name] for name in columns] for row in rows], numbers)
