"""Decompositions that repeat a step on the host, which a formula could only unroll.

Each takes an interpreter and every argument of the schema, by name. It raises a CompileError to leave the
call to eager.
"""

from collections.abc import Callable
from typing import Any

from aten_aot._importer.loops import grouped, recurrent

DECOMPOSITIONS: dict[str, Callable[..., Any]] = grouped.DECOMPOSITIONS | recurrent.DECOMPOSITIONS
