"""Presents measurements as Markdown and as JSON."""

import json
import os
import platform
import re
import statistics
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from . import workloads
from .architectures import ARCHITECTURES
from .case import INT8
from .measure import Measurement, Plan
from .runners import BASELINE, OUR_RUNNERS, OURS, OURS_F32, RUNNERS

Results = dict[str, dict[str, Measurement]]  # by workload, then by runner
GROUPS: dict[str, Collection[str]] = {
    "patterns": workloads.PATTERNS,
    "models": workloads.MODELS,
    "int8_models": workloads.INT8_MODELS,
    "architectures": ARCHITECTURES,
}


@dataclass(frozen=True)
class Quantity:
    """A cost that runners are compared on."""

    attribute: str
    heading: str
    unit: float
    peer: str | None  # whom the ratio is taken against; None for the best peer on each workload

    def of(self, measurement: Measurement) -> float | None:
        return getattr(measurement, self.attribute)

    def against(self, runner: str) -> "Quantity":
        return replace(self, peer=runner)

    def peer_title(self, results: Results) -> str:
        """A peer that ran alone is not called the fastest."""
        ran = {name for row in results.values() for name, cell in row.items() if self.of(cell)} - OUR_RUNNERS
        peer = self.peer or (ran.pop() if len(ran) == 1 else None)
        return RUNNERS[peer].title if peer else "fastest peer"

    def ratio(self, row: dict[str, Measurement]) -> float | None:
        """The peer's cost over ours, so that above 1 we are ahead."""
        costs = {name: cost for name, measurement in row.items() if (cost := self.of(measurement))}
        ours = costs.pop(OURS, None)
        names = [self.peer] if self.peer else costs.keys() - OUR_RUNNERS
        peers = [costs[name] for name in names if name in costs]
        return min(peers) / ours if ours and peers else None

    def means(self, results: Results) -> dict[str, float | None]:
        """The geometric mean of each group. A group with a gap has none, or a failure would flatter it."""
        means = {}
        rows = {group: [name for name in results if name in members] for group, members in GROUPS.items()}
        for group, names in rows.items():
            # Groups overlap. One whose workloads came only as a part of another has no mean.
            if len(names) < 2 or any(set(names) < set(others) for others in rows.values()):
                continue
            ratios = [self.ratio(results[name]) for name in names]
            known = [ratio for ratio in ratios if ratio is not None]
            means[group] = statistics.geometric_mean(known) if known == ratios else None
        return means


TIME = Quantity("seconds", "Time for one call, in ms", 1e-3, None)
QUANTITIES = (
    TIME,
    Quantity("compile_seconds", "Time from ExportedProgram to loaded model, in s", 1, "aotinductor"),
    Quantity("peak_bytes", "Peak memory, in MiB", 2**20, "aotinductor"),
)


def markdown(results: Results, plan: Plan) -> str:
    conditions = {**environment(), **asdict(plan.settings), "rounds": plan.rounds, "baseline": plan.baseline}
    sections = [", ".join(f"{key}: {value}" for key, value in conditions.items() if value)]
    cells = [(workload, name, cell) for workload, row in results.items() for name, cell in row.items()]
    sections += [_table(q, results, plan) for q in QUANTITIES if any(q.of(cell) for _, _, cell in cells)]
    notes = [
        f"- {RUNNERS[name].title} on {workload}: {note}"
        for workload, name, cell in cells
        if (note := _note(cell, plan))
    ]
    if notes:
        sections.append("\n".join(["Notes:", "", *notes]))
    failures = [
        f"- {RUNNERS[name].title} on {workload}: `{cell.failure.replace('`', chr(39))}`"
        for workload, name, cell in cells
        if cell.failure
    ]
    sections.append("\n".join(["Failures:", "", *failures]) if failures else "Every result was right.")
    return "\n\n".join(sections)


def as_json(results: Results, plan: Plan) -> str:
    document: dict[str, Any] = {
        "environment": environment(),
        "settings": asdict(plan.settings),
        "workloads": {
            workload: {
                "runners": {name: asdict(cell) for name, cell in row.items()},
                "ratios": {q.attribute: q.ratio(row) for q in QUANTITIES},
            }
            for workload, row in results.items()
        },
        "geometric_means": {q.attribute: q.means(results) for q in QUANTITIES},
    }
    for runner in _other_builds(plan):
        document[runner] = {
            q.attribute: {
                "ratios": {workload: q.ratio(row) for workload, row in results.items()},
                "geometric_means": q.means(results),
            }
            for q in (each.against(runner) for each in QUANTITIES)
        }
    return json.dumps(document, indent=2) + "\n"


def _note(cell: Measurement, plan: Plan) -> str:
    parts = [cell.note]
    if plan.settings.dtype == INT8 and cell.error is not None:
        parts.append(f"relative error {cell.error:.1e}")
    if cell.seconds and cell.seconds == cell.checked_call_seconds:
        parts.append("timed once, being far behind another peer")
    return ", ".join(filter(None, parts))


def _other_builds(plan: Plan) -> list[str]:
    """The runners of our own that each have a ratio."""
    return [name for name in (OURS_F32, BASELINE) if name in plan.runners]


def _table(quantity: Quantity, results: Results, plan: Plan) -> str:
    def cost(cell: Measurement) -> str:
        value = quantity.of(cell)
        return "failed" if cell.failure else "-" if value is None else significant(value / quantity.unit)

    def times(ratio: float | None) -> str:
        return "-" if ratio is None else f"{ratio:.2f}x"

    names = [name for name in plan.runners if any(quantity.of(row[name]) for row in results.values())]
    ratios = [quantity, *map(quantity.against, _other_builds(plan))]
    peers = (each.peer_title(results) for each in ratios)
    titles = [
        *(RUNNERS[name].title for name in names),
        *(f"{peer} / {RUNNERS[OURS].title}" for peer in peers),
    ]
    rows = [["workload", *titles]]
    for workload, row in results.items():
        rows.append([workload, *(cost(row[name]) for name in names), *(times(q.ratio(row)) for q in ratios)])
    for group in quantity.means(results):
        means = (times(each.means(results)[group]) for each in ratios)
        rows.append([f"{group}, geometric mean", *[""] * len(names), *means])
    return format_table(quantity.heading, rows)


def format_table(heading: str, rows: list[list[str]]) -> str:
    """Markdown in aligned columns. The first row names them."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    rows = [rows[0], ["-" * first, *("-" * (width - 1) + ":" for width in others)], *rows[1:]]
    lines = [" | ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]
    return "\n".join([f"{heading}:", "", *(f"| {line} |" for line in lines)])


def significant(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def environment() -> dict[str, Any]:
    cpus = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "cpu": cpus[0] if cpus else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        **{package: _version(package) for package in ("torch", "onnxruntime", "openvino", "aten-aot")},
    }


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
