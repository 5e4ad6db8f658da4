"""An ahead-of-time compiler for PyTorch."""

from aten_aot._api import compile, export, export_training, load
from aten_aot._compiled import CompiledModel
from aten_aot._errors import CompileError
from aten_aot._inspect.replay import replay
from aten_aot._inspect.verify import verify
from aten_aot._transformers.model import LanguageModel
from aten_aot._transformers.pretrained import from_pretrained

__all__ = [
    "CompileError",
    "CompiledModel",
    "LanguageModel",
    "compile",
    "export",
    "export_training",
    "from_pretrained",
    "load",
    "replay",
    "verify",
]
