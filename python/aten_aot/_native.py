"""Replaces itself with the extension that was built for this PyTorch. _native.pyi documents that."""

import importlib.util
import sys

import torch

from _aten_aot_tools import require_extension

_spec = importlib.util.spec_from_file_location(__name__, require_extension(torch.__version__))
assert _spec is not None and _spec.loader is not None
sys.modules[__name__] = _extension = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_extension)
