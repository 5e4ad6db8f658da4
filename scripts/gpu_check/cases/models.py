"""The benchmark's models in bf16, with the libraries and without."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch

from benchmarks import workloads
from gpu_check.bench import Bench, Case
from gpu_check.race import Program, race_program


def make_model(bench: Bench, name: str, batch: int = 1) -> Program:
    """`batch` multiplies that of the benchmark."""
    module, (x,) = workloads.build(name)
    if bench.setup.small:
        x = x[..., :32, :32] if x.dim() == 4 else x[:2] if x.is_floating_point() else x[:, :8]
        batch = min(batch, 2)
    x = torch.cat([x.roll(shift, -1) for shift in range(batch)])
    inputs = (x.bfloat16() if x.is_floating_point() else x,)
    return Program(module.bfloat16(), inputs, aim="torch.compile", is_model=True)


def _model(name: str, batch: int, libraries: str, bench: Bench, **options: Any) -> None:
    program = make_model(bench, name, batch)
    program.libraries = libraries
    race_program(bench, program, **options)


def _both_ways(names: Iterable[str], batch: int = 1) -> dict[str, Case]:
    return {
        f"{name}{f'_x{batch}' * (batch > 1)}_{libraries}": partial(_model, name, batch, libraries)
        for name in names
        for libraries in ("auto", "none")
    }


_FIRST = ("bert_base", "resnet18", "gpt2", "mobilenet_v2")
FIRST = _both_ways(_FIRST) | _both_ways(_FIRST[:2], batch=32)
OTHERS: dict[str, Case] = {
    **{f"{name}_cuda_graphs": partial(_model, name, 1, "auto", cuda_graphs=True) for name in _FIRST[:2]},
    **_both_ways(name for name in workloads.MODELS if name not in _FIRST),
}
