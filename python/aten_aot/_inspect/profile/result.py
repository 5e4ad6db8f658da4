"""A profile's data, and its forms as a document and as a trace."""

import dataclasses
import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from aten_aot import _artifact
from aten_aot._inspect import document
from aten_aot._inspect.document import Block, Heading, Paragraph, Table, spell_figure, spell_time
from aten_aot._inspect.layers import any_layer

_SECTOR_BYTES = 32


class Span(NamedTuple):
    name: str
    category: str
    start: int  # in nanoseconds, as the duration is
    duration: int
    details: Mapping[str, Any]


@dataclass(frozen=True)
class Counters:
    """What the simulator counted (docs/simulator.md)."""

    blocks: int
    threads_per_block: int
    shared_bytes: int
    warp_instructions: int
    bytes_read: int
    bytes_written: int
    sectors: int
    sector_bytes_used: int
    bank_conflicts: int


@dataclass(frozen=True)
class StepProfile:
    """A launch, an eager call or a copy. Its figures are for all of its `runs` in one call."""

    number: int
    kind: str
    name: str
    operators: Sequence[str]
    locations: Sequence[str]
    schedule: str
    runs: int
    operations: int | None  # in floating point
    bytes: int | None
    seconds: float | None = None
    first_seconds: float | None = None
    share: float | None = None
    counters: Counters | None = None
    operator: str = ""  # the one that does most of its work
    module: str = ""  # where that one is called

    @property
    def gb_per_second(self) -> float | None:
        return self._rate(self.bytes)

    @property
    def gflop_per_second(self) -> float | None:
        return self._rate(self.operations)

    def _rate(self, count: int | None) -> float | None:
        return count / self.seconds / 1e9 if count is not None and self.seconds else None


@dataclass(frozen=True)
class Profile:
    """Where the time of a call goes. A simulated call has counters, and no times."""

    entry_point: str
    target: str
    simulated: bool = False
    threads: int | None = None
    load_seconds: float | None = None
    first_call_seconds: float | None = None
    call_seconds: float | None = None  # the median of the later calls
    later_calls: int = 0
    outside_seconds: float | None = None
    steps: Sequence[StepProfile] = ()  # those that ran, in the plan's order
    _spans: Sequence[Span] = field(default=(), repr=False)

    @property
    def by_operator(self) -> dict[str, float]:
        """The seconds of the steps, by the operator that does most of each one's work, largest first."""
        return _sum_by(self.steps, lambda step: step.operator)

    @property
    def by_module(self) -> dict[str, float]:
        """The same by module. The layers of a list count as one, such as "layers.*.mlp"."""
        return _sum_by(self.steps, lambda step: any_layer(step.module))

    def __str__(self) -> str:
        return self.render("text").rstrip("\n")

    def render(self, format: str = "text") -> str:
        """Return the profile as "text", "markdown", "json" or "html"."""
        if format == "json":
            return document.as_json(self._as_data())
        blocks = _counter_blocks(self) if self.simulated else _time_blocks(self)
        return document.render(f"Profile of {self.entry_point} for {self.target}", blocks, format)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the load, the first call and a typical later one, in the JSON format that Perfetto opens."""
        if self.simulated:
            raise ValueError("a simulated call has no trace, since its time says nothing about a GPU's")
        process = {"name": f"aten-aot {self.entry_point} ({self.target})"}
        events: list[dict[str, Any]] = [{"ph": "M", "name": "process_name", "pid": 1, "args": process}]
        # Calls that the trace leaves out would be long gaps.
        shift, end = 0, 0
        for span in self._spans:
            if span.category == "call":
                shift, end = end - span.start, end + span.duration + 1000
            place = {"pid": 1, "tid": 1, "ts": (span.start + shift) / 1000, "dur": span.duration / 1000}
            events.append({"ph": "X", "name": span.name, "cat": span.category, **place, "args": span.details})
        with _artifact.AtomicFile(Path(path)) as file:
            file.write(json.dumps({"traceEvents": events, "displayTimeUnit": "ns"}).encode())

    def _as_data(self) -> dict[str, Any]:
        data = {each.name: getattr(self, each.name) for each in dataclasses.fields(self) if each.repr}
        data["steps"] = [
            dataclasses.asdict(step)
            | {"gb_per_second": step.gb_per_second, "gflop_per_second": step.gflop_per_second}
            for step in self.steps
        ]
        return data | {"by_operator": self.by_operator, "by_module": self.by_module}


def _sum_by(steps: Sequence[StepProfile], key: Callable[[StepProfile], str]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for step in steps:
        if step.seconds is not None:
            sums[key(step)] += step.seconds
    return dict(sorted(sums.items(), key=lambda item: -item[1]))


def _count(value: int | None) -> str:
    return "-" if value is None else f"{value:,}"


def _operators(step: StepProfile) -> str:
    """ "aten.add.Tensor" twice is "add x2"."""
    return document.counted(name.removeprefix("aten.").rpartition(".")[0] or name for name in step.operators)


def _step_table(steps: Sequence[StepProfile], figures: Sequence[Mapping[str, str]]) -> Table:
    has_loops = any(step.runs != 1 for step in steps)
    rows = [
        {"Step": step.number, "Kind": step.kind, "Name": step.name}
        | ({"Runs": step.runs} if has_loops else {})
        | dict(own)
        | {"Operators": _operators(step)}
        for step, own in zip(steps, figures, strict=True)
    ]
    return Table(list(rows[0]), [list(row.values()) for row in rows], ["Step", "Runs", *figures[0]])


def _time_blocks(profile: Profile) -> list[Block]:
    calls = [["load", spell_time(profile.load_seconds)]] if profile.load_seconds is not None else []
    calls += [
        ["first call", spell_time(profile.first_call_seconds)],
        [f"later calls (median of {profile.later_calls})", spell_time(profile.call_seconds)],
    ]
    kinds: dict[str, float] = defaultdict(float)
    for step in profile.steps:
        kinds[step.kind] += step.seconds or 0
    kinds["outside steps"] = profile.outside_seconds or 0
    whole = sum(kinds.values()) or 1
    shares = [[kind, spell_time(seconds), f"{seconds / whole:.1%}"] for kind, seconds in kinds.items()]
    blocks: list[Block] = [
        Table([f"CPU threads: {profile.threads}", "Time"], calls, ["Time"]),
        Table(["In a later call", "Time", "Share"], shares, ["Time", "Share"]),
    ]
    for title, sums in ("Operator", profile.by_operator), ("Module", profile.by_module):
        rows = [
            [name or "-", spell_time(seconds), f"{seconds / whole:.1%}"] for name, seconds in sums.items()
        ]
        if len(rows) > 1:
            blocks += [
                Heading(f"By {title.lower()}"),
                Table([title, "Time", "Share"], rows, ["Time", "Share"]),
            ]
    steps = sorted(profile.steps, key=lambda step: -(step.seconds or 0))
    figures = [
        {
            "Time": spell_time(step.seconds),
            "Share": f"{step.share:.1%}",
            "First": spell_time(step.first_seconds),
            "GB/s": spell_figure(step.gb_per_second),
            "GFLOP/s": spell_figure(step.gflop_per_second or None),
        }
        for step in steps
    ]
    return [*blocks, Heading("Steps, slowest first"), _step_table(steps, figures)] if steps else blocks


def _counter_blocks(profile: Profile) -> list[Block]:
    blocks: list[Block] = [Paragraph("One call in the simulator. These are counts, not times.")]
    launches = [step for step in profile.steps if step.counters]
    if launches:
        figures = [_counter_figures(step.counters) for step in launches if step.counters]
        blocks += [Heading("Kernels"), _step_table(launches, figures)]
    if calls := [step for step in profile.steps if not step.counters]:
        figures = [{"Bytes": _count(step.bytes), "FLOPs": _count(step.operations)} for step in calls]
        blocks += [Heading("Eager calls"), _step_table(calls, figures)]
    return blocks


def _counter_figures(counters: Counters) -> dict[str, str]:
    fetched = counters.sectors * _SECTOR_BYTES
    return {
        "Blocks": _count(counters.blocks),
        "Threads": _count(counters.threads_per_block),
        "Shared": _count(counters.shared_bytes),
        "Instructions": _count(counters.warp_instructions),
        "Read": _count(counters.bytes_read),
        "Written": _count(counters.bytes_written),
        "Sector use": f"{counters.sector_bytes_used / fetched:.0%}" if fetched else "-",
        "Conflicts": _count(counters.bank_conflicts),
    }
