"""An ahead-of-time compiler for PyTorch."""

from aten_aot._api import compile, export, load
from aten_aot._compiled import CompiledModel
from aten_aot._errors import CompileError

__all__ = ["CompileError", "CompiledModel", "compile", "export", "load"]
