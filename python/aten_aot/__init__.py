"""An ahead-of-time compiler for PyTorch."""

from aten_aot._api import compile, export, export_training, load
from aten_aot._compiled import CompiledModel
from aten_aot._errors import CompileError
from aten_aot._inspect.replay import replay
from aten_aot._inspect.verify import verify

__all__ = [
    "CompileError",
    "CompiledModel",
    "compile",
    "export",
    "export_training",
    "load",
    "replay",
    "verify",
]
