"""All cases, the most valuable first."""

import re

from gpu_check.bench import Case
from gpu_check.cases import attention, decoder, launch, loops, models, products, training

_GROUPS: list[tuple[str, dict[str, Case]]] = [
    ("launch", launch.CASES),
    ("matmul", products.MATMULS),
    ("rows", products.FEW_ROWS),
    ("convolution", products.CONVOLUTIONS),
    ("attention", attention.CASES),
    ("pattern", loops.PATTERNS),
    ("model", models.FIRST),
    ("decoder", decoder.CASES),
    ("scatter", loops.SCATTERS),
    ("scan", loops.SCANS),
    ("backend", training.BACKEND),
    ("training", training.STEPS),
    ("model", models.OTHERS),
]
CASES = {f"{group}/{name}": case for group, cases in _GROUPS for name, case in cases.items()}


def select(only: re.Pattern[str]) -> dict[str, Case]:
    cases = {name: case for name, case in CASES.items() if only.search(name)}
    if not cases:
        raise RuntimeError(f"no case matches '{only.pattern}'; `gpu-check list` names them")
    return cases
