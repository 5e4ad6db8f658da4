"""Random matmuls, layers, convolutions and attentions. `CONTRACTION_SEEDS=100` runs more of them."""

import os
import random

import pytest

from support import runnable

from .contractions import AMX, DOT_LEVELS, LEVELS
from .random_contractions import KINDS, draw_model
from .random_quantized import QUANTIZED_KINDS, draw_quantized_model

GPUS = ["cuda:sm_90", "cuda:sm_80", "cuda:sm_90", "cuda:sm_75"]
SEEDS = int(os.environ.get("CONTRACTION_SEEDS", len(LEVELS)))
DRAWS = [
    *((seed, LEVELS[seed % len(LEVELS)]) for seed in range(SEEDS)),
    *((seed, AMX) for seed in range(SEEDS // 2)),
    *((seed, GPUS[seed % len(GPUS)]) for seed in range(SEEDS // 2)),
]


@pytest.mark.parametrize(("seed", "target"), DRAWS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_cases_match_eager(kind, seed, target):
    model = draw_model(kind, random.Random(seed).choice, target)
    options = {"dynamic_shapes": model.dynamic_shapes, "fallback": False, "libraries": "none"}
    model.assert_computed_by(runnable(model.module, model.calls[0], target=target, **options))


@pytest.mark.parametrize("seed", range(max(SEEDS // len(LEVELS), 1)))
@pytest.mark.parametrize("target", [*LEVELS, AMX, *DOT_LEVELS, "cuda:sm_90", "cuda:sm_75"])
@pytest.mark.parametrize("kind", QUANTIZED_KINDS)
def test_random_quantized_cases_match_eager(kind, target, seed):
    model = draw_quantized_model(kind, random.Random(f"{target} {seed}").choice, target not in DOT_LEVELS)
    options = {"dynamic_shapes": model.dynamic_shapes, "fallback": False, "libraries": "none"}
    model.assert_computed_by(runnable(model.module, model.calls[0], target=target, **options))
