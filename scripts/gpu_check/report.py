"""Writes results as they come, as text and as JSON, so that a run that is cut off loses none."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from gpu_check.bench import INDUCTOR, OURS, Record, Setup

BANDWIDTH_AIM, CUBLAS_AIM = 0.85, 0.55


class Verdict(NamedTuple):
    measure: str
    value: float
    aim: float

    def __str__(self) -> str:
        outcome = "met" if self.value >= self.aim else "MISSED"
        return f"{self.value:.1%} of {self.measure} (aim {self.aim:.0%}: {outcome})"


def compute_figures(record: Record, setup: Setup) -> dict[str, dict[str, float]]:
    """Return those of each runner. Rates come from the time in a graph, where there is one."""
    figures: dict[str, dict[str, float]] = {}
    for runner in record.from_python:
        own = figures[runner] = {"from_python_us": median(record.from_python[runner])}
        rounds = record.in_graph.get(runner, record.from_python[runner])
        if runner in record.in_graph:
            own["in_graph_us"] = median(rounds)
        if not (seconds := median(rounds) / 1e6):
            continue
        own["spread"] = (max(rounds) - min(rounds)) / median(rounds)
        if record.flops:
            own["tflop_per_s"] = record.flops / seconds / 1e12
        if record.bytes:
            own["gb_per_s"] = record.bytes / seconds / 1e9
        if record.bytes and setup.bytes_per_second:
            own["of_bandwidth"] = record.bytes / seconds / setup.bytes_per_second
    return figures


def judge(record: Record, figures: dict[str, dict[str, float]]) -> Iterator[Verdict]:
    ours, peer = figures.get(OURS, {}), figures.get(record.aim or "", {})
    if record.aim == "bandwidth" and "of_bandwidth" in ours:
        yield Verdict("the bandwidth", ours["of_bandwidth"], BANDWIDTH_AIM)
    if record.aim == "cuBLAS" and ours.get("in_graph_us") and "in_graph_us" in peer:
        yield Verdict("cuBLAS's speed", peer["in_graph_us"] / ours["in_graph_us"], CUBLAS_AIM)
    if record.aim == INDUCTOR:
        for key, how in (("in_graph_us", "in a graph"), ("from_python_us", "from Python")):
            if ours.get(key) and key in peer:
                yield Verdict(f"torch.compile's speed {how}", peer[key] / ours[key], 1)


_COLUMNS = {
    "in_graph_us": ("in a graph, us", ",.1f"),
    "spread": ("spread", ".0%"),
    "tflop_per_s": ("TFLOP/s", ".1f"),
    "gb_per_s": ("GB/s", ".0f"),
    "of_bandwidth": ("of bandwidth", ".0%"),
    "from_python_us": ("from Python, us", ",.1f"),
}


def describe(record: Record, setup: Setup) -> Iterator[str]:
    figures = compute_figures(record, setup)
    facts = [record.error] if record.error else []
    if record.checks:
        facts.append(f"right {', '.join(record.checks)}")
    if record.steps:
        facts.append(f"steps: {', '.join(f'{count} {kind}' for kind, count in record.steps.items())}")
    if figures and record.sets > 1:
        facts.append(f"{record.sets} sets")
    yield f"{'ok  ' if record.status == 'ok' else 'FAIL'} {record.name}: {'; '.join(facts)}"
    for line in (*record.notes, *record.problems, *judge(record, figures)):
        yield f"     {line}"
    if figures:
        columns = {key: c for key, c in _COLUMNS.items() if any(key in own for own in figures.values())}
        yield f"{'':18}" + "".join(f"  {title}" for title, _ in columns.values())
        for runner, own in figures.items():
            cells = (
                (format(own[key], form) if key in own else "-").rjust(len(title) + 2)
                for key, (title, form) in columns.items()
            )
            yield f"     {runner:13}{''.join(cells)}"


class Report:
    def __init__(self, stem: Path, setup: Setup, names: Iterable[str], torch_version: str) -> None:
        self._text, self._json = stem.with_suffix(".txt"), stem.with_suffix(".json")
        self._setup, self._torch_version = setup, torch_version
        self.records = {name: Record(name) for name in names}
        self._text.write_text("")
        self._save()
        self.write(f"{setup.target} on {setup.gpu}, with PyTorch {torch_version}")
        if not setup.simulate:
            self.write(
                f"L2 has {setup.l2_bytes >> 20} MiB; a copy moves {setup.bytes_per_second / 1e9:.0f} GB/s"
            )
        if setup.small:
            self.write("this is a rehearsal at small sizes, whose times mean nothing")

    def write(self, *lines: str) -> None:
        print(*lines, sep="\n")
        with self._text.open("a") as file:
            print(*lines, sep="\n", file=file)

    def add(self, record: Record) -> None:
        self.records[record.name] = record
        self._save()
        if record.status != "unfinished":
            self.write(*describe(record, self._setup))

    def summarize(self, seconds: float) -> None:
        """Name all that wants attention, since the end may be the only part that is read."""
        records = self.records.values()
        verdicts: dict[tuple[str, float], dict[str, float]] = {}
        for record in records:
            for measure, value, aim in judge(record, compute_figures(record, self._setup)):
                verdicts.setdefault((measure, aim), {})[record.name] = value
        for (measure, aim), values in verdicts.items():
            missed = [f"{name} {value:.1%}" for name, value in values.items() if value < aim]
            line = f"aim of {aim:.0%} of {measure}: met by {len(values) - len(missed)} of {len(values)}"
            self.write(f"{line}; missed by {', '.join(missed)}" if missed else line)
        groups = {
            "failed": [r for r in records if r.status == "failed"],
            "lacking a figure": [r for r in records if r.status == "ok" and r.problems],
            "right so far, but unfinished": [r for r in records if r.status == "unfinished" and r.checks],
            "begun, but not checked": [r for r in records if r.status == "unfinished" and not r.checks],
            "not reached": [r for r in records if r.status == "not reached"],
        }
        for title, group in groups.items():
            if group:
                self.write(f"{title}: {', '.join(record.name for record in group)}")
        passed, failed = sum(r.status == "ok" for r in records), len(groups["failed"])
        self.write(
            f"{passed} passed, {failed} failed, {len(records) - passed - failed} left, in {seconds:.0f} s"
        )

    def _save(self) -> None:
        def as_json(record: Record) -> dict[str, Any]:
            figures = compute_figures(record, self._setup)
            verdicts = [verdict._asdict() for verdict in judge(record, figures)]
            return {**vars(record), "figures": figures, "verdicts": verdicts}

        cases = list(map(as_json, self.records.values()))
        document = {**dataclasses.asdict(self._setup), "torch": self._torch_version, "cases": cases}
        unfinished = self._json.with_suffix(".part")
        unfinished.write_text(json.dumps(document))
        unfinished.replace(self._json)
