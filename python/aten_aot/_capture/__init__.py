"""Runs torch.export, and finds out what its trace assumed or lost (docs/architecture.md).

    module.py       exports a module, and exports it again to learn whether a doubt matters
    questions.py    what the model's Python asked about sizes and layouts
    arguments.py    defaults of arguments, and the order of dicts
    inputs.py       attributes of the input tensors, and whether two are one
    effects.py      what a call changes besides tensors' contents: assignments.py, seeds.py, snapshot.py
    second_call.py  whether such a change reaches the next call, at other sizes too (caches.py)
    weight_views.py views of weights that the model keeps elsewhere
    originals.py    leaves the model as it was
    frames.py       tells the model's code from PyTorch's, and bytecode.py reads it
    operators.py    the operators that act otherwise at a size of 0 or 1
    variants.py     traces for such sizes (small_sizes.py)
    digest.py       tells whether two traces compute the same

The findings are Notes, which the importer turns into checks and further functions.
"""

from aten_aot._capture.module import capture_program, export_module

__all__ = ["capture_program", "export_module"]
