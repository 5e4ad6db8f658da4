"""Random matmuls, layers, convolutions and attentions. `CONTRACTION_SEEDS=100` runs more of them."""

import os
import random

import pytest

from support import runnable

from .contractions import LEVELS
from .random_contractions import KINDS, draw_model

GPUS = ["cuda:sm_90", "cuda:sm_80", "cuda:sm_90", "cuda:sm_75"]
SEEDS = int(os.environ.get("CONTRACTION_SEEDS", len(LEVELS)))
DRAWS = [
    *((seed, LEVELS[seed % len(LEVELS)]) for seed in range(SEEDS)),
    *((seed, GPUS[seed % len(GPUS)]) for seed in range(SEEDS // 2)),
]


@pytest.mark.parametrize(("seed", "target"), DRAWS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_cases_match_eager(kind, seed, target):
    model = draw_model(kind, random.Random(seed).choice, target)
    options = {"dynamic_shapes": model.dynamic_shapes, "fallback": False, "libraries": "none"}
    model.assert_computed_by(runnable(model.module, model.calls[0], target=target, **options))
