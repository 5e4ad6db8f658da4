"""Finds the declared ops whose verifiers refuse a call that the model makes.

A verifier describes the calls that we can lower, and eager may take more. The importer then writes that
operator as an aten.call. The compiler declares each call that fits, and leaves the others to eager.
"""

import itertools
import re
from collections.abc import Mapping

from aten_aot import _compiler

_VALUE = re.compile(r"%\w+")
_STATEMENT = re.compile(r"^ +(?:%.*? = )?(aten\.\w+) (.*? : \((.*?)\) -> .*?)(?: loc\(.*)?$", re.MULTILINE)


def _as_module(op: str, rest: str, operand_types: str) -> str:
    numbers = itertools.count()
    rest = re.sub("%", lambda _: f"%{next(numbers)}", rest)
    types = operand_types.split(", ") if operand_types else []
    parameters = ", ".join(f"%{number}: {type}" for number, type in enumerate(types))
    return f"func.func @f({parameters}) {{ {op} {rest} return }}"


def accepted(declared: Mapping[str, str], text: str) -> Mapping[str, str]:
    """Return the overloads of those declared ops that take all of their calls in a module's text."""
    ops = set(declared.values())
    calls = [call for call in dict.fromkeys(_STATEMENT.findall(_VALUE.sub("%", text))) if call[0] in ops]
    refused = {calls[index][0] for index in _compiler.refused_modules([_as_module(*call) for call in calls])}
    return {overload: op for overload, op in declared.items() if op not in refused}
