"""Measures the GPU, and runs cases on it until they end or the time is up."""

import argparse
import dataclasses
import gc
import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

import torch

from gpu_check import timing
from gpu_check.bench import Bench, Case, Setup
from gpu_check.install import install_bundle
from gpu_check.pool import Pool
from gpu_check.report import Report

GPU_BYTES_PER_JOB = 5 << 30  # a context, the operands, and a reference in f64
SECONDS_ALONE = 30


def _describe_gpu(small: bool) -> Setup:
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch sees no GPU; rehearse with --simulate")
    device = f"cuda:{torch.cuda.device_count() - 1}"  # with several, this is not the default one
    gpu = torch.cuda.get_device_properties(device)
    with torch.cuda.device(device):
        bandwidth = timing.measure_bandwidth(1 << (20 if small else 30))
        torch.cuda.empty_cache()
    target = f"cuda:sm_{gpu.major}{gpu.minor}"
    return Setup(gpu.name, device, target, gpu.L2_cache_size, gpu.total_memory, bandwidth, small)


def _count_jobs(setup: Setup) -> int:
    cores = len(os.sched_getaffinity(0))
    return cores if setup.simulate else max(min(cores, setup.memory_bytes // GPU_BYTES_PER_JOB), 1)


def run_case(case: Case, bench: Bench) -> None:
    """Give a case the same start, whatever its process has run before."""
    torch.compiler.reset()
    gc.collect()
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # or a library in f32 would round more than our kernels
    with torch.no_grad(), ExitStack() as stack:
        if not bench.setup.simulate:
            torch.cuda.empty_cache()
            # Only a side stream can be captured, and autograd remembers where a weight was first used.
            stack.enter_context(torch.cuda.stream(torch.cuda.Stream(bench.setup.device)))
        case(bench)


def run(cases: Mapping[str, Case], options: argparse.Namespace, start: float) -> int:
    """Return 1 if a case failed, and otherwise 3 if the time ran out."""
    options.folder.mkdir(parents=True, exist_ok=True)
    setup = Setup() if options.simulate else _describe_gpu(options.small)
    setup = dataclasses.replace(setup, peers=options.peers)
    jobs, stem = options.jobs or _count_jobs(setup), options.folder / options.command
    report = Report(stem, setup, cases, torch.__version__)
    try:
        install_bundle()
        report.write(f"ready after {time.monotonic() - start:.0f} s; {len(cases)} cases, {jobs} at a time")
        with stem.with_suffix(".log").open("w") as log:
            pool = Pool(setup, jobs, log, report.add, SECONDS_ALONE)
            pool.run({name: partial(run_case, case) for name, case in cases.items()}, start + options.seconds)
    finally:
        report.summarize(time.monotonic() - start)
    statuses = {record.status for record in report.records.values()}
    return 1 if "failed" in statuses else 0 if statuses == {"ok"} else 3
