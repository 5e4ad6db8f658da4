"""Holds a compiled model against eager, and traces a fault to its kernel (docs/verify.md).

api.py, check.py  run artifact.py and reference.py on subject.py's inputs, and judge them
reference.py      runs the graph through eager.py, and keeps its values in store.py
storage.py        compares the strides of results, and the storage that they share
diagnosis.py      follows a fault, with:
provenance.py     whether the artifact is of this model at all
transplant.py     the launch at fault, if a fresh compile is right
divergence.py     the first launch that differs from eager, otherwise
reproducer.py     a program of that launch's operators
result.py         holds and renders what was found
"""

from aten_aot._inspect.verify.api import verify
from aten_aot._inspect.verify.result import Verification

__all__ = ["Verification", "verify"]
