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
from .measure import Measurement, Plan
from .runners import BASELINE, OURS, RUNNERS

Results = dict[str, dict[str, Measurement]]  # by workload, then by runner
GROUPS: dict[str, Collection[str]] = {
    "patterns": workloads.PATTERNS,
    "models": workloads.MODELS,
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

    def against_baseline(self) -> "Quantity":
        return replace(self, peer=BASELINE)

    def ratio(self, row: dict[str, Measurement]) -> float | None:
        """The peer's cost over ours, so that above 1 we are ahead."""
        costs = {name: cost for name, measurement in row.items() if (cost := self.of(measurement))}
        ours = costs.pop(OURS, None)
        names = [self.peer] if self.peer else costs.keys() - {BASELINE}
        peers = [costs[name] for name in names if name in costs]
        return min(peers) / ours if ours and peers else None

    def means(self, results: Results) -> dict[str, float | None]:
        """The geometric mean of each group. A group with a gap has none, or a failure would flatter it."""
        means = {}
        for group, members in GROUPS.items():
            ratios = [self.ratio(row) for name, row in results.items() if name in members]
            known = [ratio for ratio in ratios if ratio is not None]
            if len(ratios) > 1:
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
    if plan.baseline:
        document["baseline"] = {
            q.attribute: {
                "ratios": {workload: q.ratio(row) for workload, row in results.items()},
                "geometric_means": q.means(results),
            }
            for q in map(Quantity.against_baseline, QUANTITIES)
        }
    return json.dumps(document, indent=2) + "\n"


def _table(quantity: Quantity, results: Results, plan: Plan) -> str:
    def cost(cell: Measurement) -> str:
        value = quantity.of(cell)
        return "failed" if cell.failure else "-" if value is None else significant(value / quantity.unit)

    def times(ratio: float | None) -> str:
        return "-" if ratio is None else f"{ratio:.2f}x"

    names = [name for name in plan.runners if any(quantity.of(row[name]) for row in results.values())]
    ratios = [quantity, quantity.against_baseline()] if plan.baseline else [quantity]
    peers = (RUNNERS[each.peer].title if each.peer else "fastest peer" for each in ratios)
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
        **{package: _version(package) for package in ("torch", "onnxruntime", "aten-aot")},
    }


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
