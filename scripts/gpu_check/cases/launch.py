"""Each way in which a call can be made. These are exported on the CPU, and held against eager there."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

import aten_aot
from benchmarks import workloads
from benchmarks.workloads import Function
from gpu_check.bench import Bench, Case
from gpu_check.check import Answers, place, synchronize
from gpu_check.race import Program, compiling, load, race_program
from gpu_check.timing import Graph

CUDA_ERROR_ASSERT = 710


@torch.library.custom_op("gpu_check::on_host", mutates_args=(), device_types="cpu")
def on_host(x: Tensor) -> Tensor:
    return x.cumsum(0)


on_host.register_fake(torch.empty_like)


def _odd_sizes() -> Program:
    def function(x: Tensor) -> tuple[Tensor, ...]:
        return x.softmax(1), x.sum(0), x.abs().sum(), x.t().contiguous(), F.pad(x, (1, 2)) * 2

    shapes = [(33, 130), (2, 3), (257, 1031), (3, 70001), (4096, 8)]
    first, *others = ((torch.randn(shape),) for shape in shapes)
    dynamic = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    return Program(Function(function), first, dynamic_shapes=((dynamic,),), other_inputs=list(others))


def _indexing() -> Program:
    def function(index: Tensor, table: Tensor) -> tuple[Tensor, ...]:
        return F.embedding(index, table) + 1, table.index_put((index,), table[:50], accumulate=True)

    return Program(Function(function), (torch.randint(0, 99, (50,)), torch.randn(99, 40)))


def _attention() -> Program:
    def function(q: Tensor, mask: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q * 2, q, q + 1, mask[:, 1:] / 4).tanh()

    return Program(Function(function), (torch.randn(2, 3, 19, 32), torch.randn(19, 20)))


def _tensor_cores() -> Program:
    inputs = (torch.randn(shape).bfloat16() for shape in ((80, 128), (72, 128)))
    return Program(Function(lambda x, w: (F.linear(x, w), F.linear(x[:2], w))), tuple(inputs), "none")


def _lstm() -> Program:
    return Program(nn.LSTM(8, 16).eval(), (torch.randn(5, 3, 8),))


def _cpu_operator() -> Program:
    return Program(Function(lambda x: on_host(x * 2) + 1), (torch.randn(100),))


def _compile(bench: Bench, program: Program, **options: Any) -> aten_aot.CompiledModel:
    choices = {"dynamic_shapes": program.dynamic_shapes, "libraries": program.libraries}
    with compiling(bench, program.module, program.inputs, **choices) as artifact:
        return load(bench, artifact, **options)


def _misaligned(x: Tensor) -> Tensor:
    return x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x)


def _every_way(make: Callable[[], Program], bench: Bench, capturable: bool = True, **options: Any) -> None:
    program = make()
    compiled = _compile(bench, program, **options)
    for inputs in (*program.other_inputs, program.inputs):
        args, answers = place(inputs, bench.setup.device), Answers(bench, program.module, inputs, on_cpu=True)
        answers.check(partial(compiled, *args), f"for {list(inputs[0].shape)}")

    misaligned = list(map(_misaligned, args))
    with ThreadPoolExecutor(1) as thread:  # which has the default stream, and the first GPU
        answers.check(lambda: thread.submit(compiled, *misaligned).result(), "misaligned on a new thread")
    if bench.setup.simulate:
        return

    late = [torch.zeros_like(x) for x in args]

    def call_before_the_inputs_arrive() -> Any:
        """A launch on any other stream would read zeros."""
        torch.cuda._sleep(10**8)  # cycles, for which the copies below wait
        for destination, source in zip(late, args, strict=True):
            destination.copy_(source)
        return compiled(*late)

    answers.check(call_before_the_inputs_arrive, "on a busy stream")
    if capturable:
        answers.check(Graph(partial(compiled, *args)).replay_afresh, "in a graph")


def _results_outlast_replays(bench: Bench) -> None:
    """With `cuda_graphs`, sizes come back with other values, and all results are read at the end."""
    program = _odd_sizes()
    compiled = _compile(bench, program, cuda_graphs=True)
    inputs = [torch.randn(shape) for shape in [(33, 130), (5, 7)] * 4]
    answers = Answers(bench, program.module, inputs, lambda module, *xs: list(map(module, xs)), on_cpu=True)
    args = place(inputs, bench.setup.device)
    answers.check(lambda: list(map(compiled, args)), "after later calls")


def _refuse_index(bench: Bench) -> None:
    program = _indexing()
    compiled = _compile(bench, program)
    args = place((program.inputs[0] + 10**6, *program.inputs[1:]), bench.setup.device)
    bench.record.ends_process = True
    try:
        with bench.alone():
            try:
                compiled(*args)
            finally:  # a later launch may have failed first, but a lost context reports its cause each time
                synchronize(bench)
    except (IndexError, RuntimeError) as error:
        # The simulator, PyTorch and our own launches each have their way to say it.
        code = getattr(error, "error_code", 0)
        is_assertion = code == CUDA_ERROR_ASSERT or "CUDA_ERROR_ASSERT" in str(error)
        if not (is_assertion or isinstance(error, IndexError)):
            raise
        bench.passed("in refusing an index out of range")
    else:
        raise AssertionError("an index out of range gave no error")


def _overhead(bench: Bench) -> None:
    race_program(bench, Program(*workloads.build("one_op"), is_model=True))


CASES: dict[str, Case] = {
    "odd_sizes": partial(_every_way, _odd_sizes),
    "indexing": partial(_every_way, _indexing),
    "tensor_cores": partial(_every_way, _tensor_cores),
    "attention": partial(_every_way, _attention),
    "lstm": partial(_every_way, _lstm),
    "cpu_operator": partial(_every_way, _cpu_operator, capturable=False),
    "cuda_graphs": partial(_every_way, _indexing, cuda_graphs=True),
    "cuda_graphs_results": _results_outlast_replays,
    "bad_index": _refuse_index,
    "overhead": _overhead,
}
