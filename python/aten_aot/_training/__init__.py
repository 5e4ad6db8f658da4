"""Exports a whole training step as ordinary programs (docs/training-artifacts.md).

step.py        runs the model, autograd and the update inside one torch.export
backward.py    the gradients
optimizers.py  the state and the update rules of SGD, Adam and AdamW
"""

from aten_aot._training.step import export_programs

__all__ = ["export_programs"]
