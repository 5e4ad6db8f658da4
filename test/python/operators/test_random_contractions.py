"""Random matmuls, convolutions and attentions. `CONTRACTION_SEEDS=100` runs more of them."""

import os
import random

import pytest

from support import runnable

from .contractions import LEVELS
from .random_contractions import KINDS, draw_model

TARGETS = [*LEVELS, "cuda:sm_90"]
SEEDS = range(int(os.environ.get("CONTRACTION_SEEDS", len(TARGETS))))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_cases_match_eager(kind, seed):
    target = TARGETS[seed % len(TARGETS)]
    model = draw_model(kind, random.Random(seed).choice, target)
    options = {"dynamic_shapes": model.dynamic_shapes, "fallback": False, "libraries": "none"}
    model.assert_computed_by(runnable(model.module, model.calls[0], target=target, **options))
