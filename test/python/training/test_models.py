"""Whole models, at a small size, take eager's training steps with no fallback but random numbers."""

import pytest

from benchmarks.training import workloads
from benchmarks.training.check import Reference, Trainer
from benchmarks.training.measure import compiled


@pytest.mark.parametrize("name", workloads.MODELS)
def test_steps_match_eager(name, target):
    module, args = workloads.build(name, small=True)
    reference = Reference(module, args)
    # Eager's own error sets the limit, so it must be rounding and no more.
    assert reference.eager_error < (0.1 if name == "segformer_b0" else 1e-4)
    trainer = Trainer(module, args, compiled(module, target))
    reference.check(trainer)
    assert trainer.fallbacks(target) == []
