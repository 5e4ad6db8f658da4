"""Race training steps under torch.compile with aten-aot against eager PyTorch and Inductor.

A step is zero_grad, forward, backward and eager's SGD update. Each runner's loss, gradients and buffers are
first judged against a run in f64. Inductor draws its own random numbers, so with dropout its results need
only be finite. A cold step starts with empty caches, apart from Inductor's precompiled headers. Run it on an
idle machine. It exits with 1 if aten-aot is wrong, or leaves anything but random numbers to eager.

To check without timing: --rounds 0 --runners aten_aot. With a CUDA target, the small models are checked in
the simulator, and the whole ones are compiled but not run.
"""

import argparse
import json
import os
import re
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from .. import report, timing
from ..arguments import at_least, some_of
from ..measure import describe
from ..runners import OURS
from ..worker import Worker
from .measure import RUNNERS, Measurement, Plan, measure
from .workloads import MODELS

Results = dict[str, dict[str, Measurement]]  # by workload, then by runner
# The attribute, its heading and its unit.
COSTS = (
    ("seconds", "Time for one step, in ms", 1e-3),
    ("cold_seconds", "Time for a cold first step, in s", 1),
    ("peak_bytes", "Peak memory, in MiB", 2**20),
)


def main() -> int:
    options = _parse_arguments()
    plan = Plan(options.runners, options.rounds, options.threads, options.small, options.target)
    timing.use_default_threading()
    conditions = {**report.environment(), **asdict(plan), "runners": None}
    print(", ".join(f"{key}: {value}" for key, value in conditions.items() if value), end="\n\n", flush=True)

    results: Results = {}
    for name in dict.fromkeys(options.workloads or MODELS):
        with Worker({"KINETO_LOG_LEVEL": "6"}) as worker:  # the profiler logs each start and stop
            try:
                results[name] = worker.run(measure, name, plan)
            except ChildProcessError as error:
                results[name] = {runner: Measurement(failure=describe(error)) for runner in plan.runners}
        for runner, cell in results[name].items():
            print(f"- {name}, {RUNNERS[runner]}: {_summary(cell, plan)}", flush=True)
        if options.json:
            rows = {key: {runner: asdict(c) for runner, c in row.items()} for key, row in results.items()}
            document = {"environment": report.environment(), "plan": asdict(plan), "workloads": rows}
            options.json.write_text(json.dumps(document, indent=2) + "\n")

    if plan.rounds:
        print("", *tables(results), sep="\n")
    return int(any(row[OURS].failure or row[OURS].fallbacks for row in results.values() if OURS in row))


def _summary(cell: Measurement, plan: Plan) -> str:
    verdict = "compiled, not run" if plan.only_compiles else "finite" if cell.error is None else "right"
    facts = [f"FAILED `{cell.failure}`" if cell.failure else verdict]
    if cell.error is not None:
        facts.append(f"gradient error {cell.error:.1e}")
    if cell.fallbacks is not None:
        facts.append(f"fallbacks: {' '.join(cell.fallbacks) or 'none'}")
    if cell.seconds:
        facts.append(f"step {report.significant(cell.seconds * 1e3)} ms")
    if cell.cold_seconds:
        facts.append(f"cold {report.significant(cell.cold_seconds)} s")
    if cell.peak_bytes:
        facts.append(f"peak {report.significant(cell.peak_bytes / 2**20)} MiB")
    return ", ".join(facts)


def tables(results: Results) -> list[str]:
    """A table for each cost that was measured. Above 1, a ratio favours aten-aot."""
    costs = [(_reader(attribute, unit), heading) for attribute, heading, unit in COSTS]
    cells = [cell for row in results.values() for cell in row.values()]
    return [_table(results, heading, cost) + "\n" for cost, heading in costs if any(map(cost, cells))]


def _reader(attribute: str, unit: float) -> Callable[[Measurement], float | None]:
    """A wrong result has no cost, or a failure could flatter a ratio."""
    return lambda cell: (
        None if cell.failure or not getattr(cell, attribute) else getattr(cell, attribute) / unit
    )


def _table(results: Results, heading: str, cost: Callable[[Measurement], float | None]) -> str:
    def ratio(row: dict[str, float | None], peer: str) -> float | None:
        theirs, ours = row.get(peer), row.get(OURS)
        return theirs / ours if theirs and ours else None

    def times(value: float | None) -> str:
        return "-" if value is None else f"{value:.2f}x"

    costs = {workload: {name: cost(cell) for name, cell in row.items()} for workload, row in results.items()}
    peers = [name for name in RUNNERS if name != OURS and any(row.get(name) for row in costs.values())]
    names = [*peers, OURS]
    rows = [
        ["workload", *map(RUNNERS.__getitem__, names), *(f"{RUNNERS[p]} / {RUNNERS[OURS]}" for p in peers)]
    ]
    for workload, row in costs.items():
        values = [report.significant(value) if (value := row.get(name)) else "-" for name in names]
        rows.append([workload, *values, *(times(ratio(row, peer)) for peer in peers)])
    if len(costs) > 1 and peers:
        known = [[r for row in costs.values() if (r := ratio(row, peer))] for peer in peers]
        means = [statistics.geometric_mean(rs) if len(rs) == len(costs) else None for rs in known]
        rows.append(["geometric mean", *[""] * len(names), *map(times, means)])
    return report.format_table(heading, rows)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark training", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"some of {', '.join(MODELS)} (default: all)")
    add("--runners", type=some_of(RUNNERS), help=f"a comma-separated choice of {', '.join(RUNNERS)}")
    add("--rounds", type=at_least(0), help="0 only compiles and checks (default: 3)")
    add("--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--small", action="store_true", help="use the sizes of the tests")
    add("--target", default="cpu", help="for aten-aot: cpu, cpu:LEVEL or cuda:ARCH")
    add("--json", type=Path, metavar="FILE", help="also write every measurement to this file")
    options = parser.parse_args()
    for name in options.workloads:
        if name not in MODELS:
            parser.error(f"argument WORKLOAD: expected one of {', '.join(MODELS)}, got '{name}'")
    if not re.fullmatch(r"cpu(:.+)?|cuda:sm_\d+", options.target):
        parser.error(f"argument --target: expected cpu, cpu:LEVEL or cuda:ARCH, got '{options.target}'")
    if options.target.startswith("cuda"):
        if options.rounds or options.runners not in (None, (OURS,)):
            parser.error(f"argument --target: with CUDA nothing is timed, and the only runner is {OURS}")
        options.rounds, options.runners = 0, (OURS,)
    options.rounds = 3 if options.rounds is None else options.rounds
    options.runners = options.runners or tuple(RUNNERS)
    if options.json and not options.json.parent.is_dir():
        parser.error(f"argument --json: there is no folder '{options.json.parent}'")
    return options


if __name__ == "__main__":
    sys.exit(main())
