"""Race aten-aot against eager PyTorch, AOTInductor, ONNX Runtime and OpenVINO, and print Markdown tables.

Every runner's results are checked before it is timed. Runners take turns, with the same threads, and a
time is the median over the rounds. Run it on an idle machine. It exits with 1 if aten-aot fails a workload.

With --dtype int8, torchao's PT2E quantizes each model statically, and a peer fails unless it runs int8
kernels. One whose sums saturate, as they can without VNNI, gets weights of 7 bits. The group int8_models is
meant for this race. In any dtype below 32 bits, aten-aot also runs the f32 model.

With --counters nothing is timed. The patterns run in the CUDA simulator, and a table gives their memory
traffic; it exits with 1 if one misses a limit. Another table gives the launches of each model. The
workloads tensor_cores, few_rows and budgets exist only with --counters.

With --baseline, the aten-aot of another checkout races too. The tables of run time and compile time then also
have its cost over this build's.

`scripts/benchmark training` measures training steps, and `scripts/benchmark scale` large models and loading.
Each has its own --help.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from . import baseline, cache, counters, memory, report, timing, workloads
from .architectures import ARCHITECTURES
from .arguments import at_least, some_of
from .case import DTYPES, INT8, Settings
from .measure import Measurement, Plan, describe, measure
from .runners import BASELINE, OURS, OURS_F32, RUNNERS
from .worker import Worker

NAMES = [
    *workloads.PATTERNS,
    *(workloads.MODELS | workloads.INT8_MODELS),
    *ARCHITECTURES,
    *workloads.OVERHEAD,
]
DEFAULT_RUNNERS = ("eager", "aotinductor", "onnxruntime", "openvino", OURS, OURS_F32)


def main() -> int:
    options = _parse_arguments()
    settings = Settings(options.threads, options.batch, options.dynamic, options.dtype, options.target)
    plan = Plan(
        settings,
        options.runners,
        options.rounds,
        options.cache,
        options.fresh,
        options.baseline,
        options.compiles,
    )
    names = _expand(options.workloads)
    if options.counters:
        return counters.main(names, settings)
    timing.use_default_threading()

    results: report.Results = {}
    with Worker(memory.KEEP_FREED_MEMORY) as worker:
        for position, name in enumerate(names, 1):
            print(f"[{position}/{len(names)}] {name}", file=sys.stderr, flush=True)
            results[name] = _measure(worker, name, plan, options.memory)

    print(report.markdown(results, plan))
    if options.json:
        options.json.write_text(report.as_json(results, plan))
    return int(any(OURS in row and row[OURS].failure for row in results.values()))


def _expand(words: list[str]) -> list[str]:
    return list(dict.fromkeys(name for word in words for name in report.GROUPS.get(word, [word])))


def _default_runners(settings: Settings) -> tuple[str, ...]:
    unsuited = {
        "eager": settings.dtype == INT8,
        "openvino": settings.dtype == "float64",
        OURS_F32: not settings.is_narrow,
    }
    return tuple(name for name in DEFAULT_RUNNERS if not unsuited.get(name))


def _measure(worker: Worker, workload: str, plan: Plan, with_memory: bool) -> dict[str, Measurement]:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            row, folders = worker.run(measure, workload, plan, Path(scratch))
        except Exception as error:  # a crash, or a model that cannot be quantized
            return {name: Measurement(failure=describe(error)) for name in plan.runners}
        for name, cell in row.items():
            if with_memory and not cell.failure:
                with Worker(memory.RETURN_FREED_MEMORY) as alone:
                    if plan.baseline and name == BASELINE:
                        alone.run(baseline.import_from, plan.baseline)
                    cell.peak_bytes = alone.run(
                        memory.peak_bytes, name, folders[name], workload, plan.settings
                    )
    return row


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    add = parser.add_argument
    runners = [name for name in RUNNERS if name != BASELINE]
    add(
        "workloads",
        nargs="+",
        choices=[*report.GROUPS, *counters.GROUPS, *NAMES],
        metavar="WORKLOAD",
        help="one of: %(choices)s",
    )
    add(
        "--runners",
        type=some_of(runners),
        help=f"a comma-separated choice of {', '.join(runners)} (default: all that suit the dtype, untuned)",
    )
    add("--baseline", type=Path, metavar="PATH", help="also race another checkout, which has been set up")
    add("--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--batch", type=at_least(1), help="the batch size of the models; patterns keep their sizes")
    add("--dynamic", action="store_true", help="compile for any batch and length, or any size of a pattern")
    add("--dtype", choices=DTYPES, default="float32", help="of weights and inputs (default: %(default)s)")
    add("--counters", action="store_true", help="count traffic and launches for CUDA, instead of timing")
    add("--target", help="for aten-aot, such as cpu:x86-64-v3; peers always use the whole CPU")
    add("--rounds", type=at_least(0), default=7, help="0 only compiles and checks (default: %(default)s)")
    add("--fresh", action="store_true", help="compile for the peers again, to compare compile times")
    add("--compiles", type=at_least(1), default=1, help="take the fastest of so many (default: %(default)s)")
    add("--memory", action="store_true", help="also measure peak memory, in one process for each runner")
    add("--json", type=Path, metavar="FILE", help="also write every measurement to this file")
    add("--cache", type=Path, default=cache.DEFAULT_FOLDER, metavar="DIR", help="for the peers' files")
    options = parser.parse_args()
    options.target = options.target or ("cuda:sm_90" if options.counters else "cpu")
    options.runners = options.runners or _default_runners(Settings(options.threads, dtype=options.dtype))
    if options.dtype == INT8 and (
        others := [n for n in _expand(options.workloads) if not workloads.is_model(n)]
    ):
        parser.error(f"argument --dtype: int8 is for the groups models and int8_models, got '{others[0]}'")
    if options.counters:
        if not re.fullmatch(r"cuda:sm_\d+", options.target):
            parser.error(f"argument --target: --counters expects cuda:ARCH, got '{options.target}'")
        if options.json:
            parser.error("argument --json: not allowed with --counters")
    elif counted := [name for name in options.workloads if name in counters.GROUPS]:
        parser.error(f"argument WORKLOAD: '{counted[0]}' needs --counters")
    elif options.target.partition(":")[0] != "cpu":
        parser.error(f"argument --target: expected cpu or cpu:LEVEL, got '{options.target}'")
    if options.baseline:
        if options.counters or OURS not in options.runners:
            parser.error(f"argument --baseline: needs the runner {OURS}, and is not allowed with --counters")
        if not baseline.is_set_up(options.baseline):
            parser.error(
                f"argument --baseline: '{options.baseline}' is no checkout that scripts/setup has built"
            )
        options.baseline = options.baseline.resolve()
        options.runners = (*options.runners, BASELINE)
    if options.json and not options.json.parent.is_dir():
        parser.error(f"argument --json: there is no folder '{options.json.parent}'")
    return options


if __name__ == "__main__":
    sys.exit(main())
