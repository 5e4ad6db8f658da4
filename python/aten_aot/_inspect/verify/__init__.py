"""Holds a compiled model against eager, and traces a fault to its kernel (docs/verify.md)."""

from aten_aot._inspect.verify.api import verify
from aten_aot._inspect.verify.result import Verification

__all__ = ["Verification", "verify"]
