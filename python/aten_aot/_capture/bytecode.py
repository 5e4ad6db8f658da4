"""Looks in the model's code for what no hook can see: tests of identity, and methods of a generator."""

import dis
import functools
import inspect
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from aten_aot._capture import frames

_MAY_NAME_CALLEE = (FunctionType, ModuleType, staticmethod, classmethod)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def names_in(code: CodeType) -> list[str]:
    """Return its globals and attributes, and those of the functions that it defines."""
    return [name for each in _nested(code) for name in each.co_names]


def _callees(code: CodeType, scope: Mapping[str, Any], variables: Iterable[Any], owner: Any) -> Iterator[Any]:
    """Yield the functions that the code names: as a variable, a global, a module's member or a method."""
    names = names_in(code)
    found = [*variables, *(scope[name] for name in names if name in scope)]
    for holder in [owner, *(each for each in found if isinstance(each, ModuleType))]:
        found += [inspect.getattr_static(holder, name, None) for name in names]
    found = [each.__func__ if isinstance(each, staticmethod | classmethod) else each for each in found]
    return (each for each in found if isinstance(each, FunctionType))


def _callees_of(frame: FrameType) -> Iterator[FunctionType]:
    return _callees(frame.f_code, frame.f_globals, frame.f_locals.values(), frame.f_locals.get("self"))


@functools.lru_cache(maxsize=4096)
def compares_identities(code: CodeType) -> bool:
    """Tell whether it may ask if two tensors are one. `x is None` and `x is SENTINEL` do not."""
    for each in _nested(code):
        operand = ""  # how the last operand begins, before any attributes
        for instruction in dis.get_instructions(each):
            if instruction.opname == "IS_OP" and operand not in ("LOAD_CONST", "LOAD_GLOBAL"):
                return True
            if instruction.opname not in ("LOAD_ATTR", "EXTENDED_ARG"):
                operand = instruction.opname
    return not {"id", "is_", "is_not"}.isdisjoint(names_in(code))


class Comparers:
    """The running functions of the model that may compare identities, themselves or in a callee."""

    def __init__(self) -> None:
        self._known: dict[Hashable, bool] = {}

    def holding(self, ids: Set[int]) -> Iterator[set[int]]:
        """For each, yield those of the objects that it holds."""
        for frame in frames.own_frames():
            values = [*frame.f_locals.values()]
            for value in values[:]:
                if isinstance(value, dict | list | tuple):
                    values += value.values() if isinstance(value, dict) else value
            if (held := {id(value) for value in values if id(value) in ids}) and self._compares(frame):
                yield held

    def _compares(self, frame: FrameType) -> bool:
        """Finding the callees takes longer than tracing an operator, and only these things change them."""
        variables = frame.f_locals
        named = (each for each in variables.values() if isinstance(each, _MAY_NAME_CALLEE))
        if (key := (frame.f_code, id(variables.get("self")), *named)) not in self._known:
            callees = (each.__code__ for each in _callees_of(frame) if frames.is_own_function(each))
            self._known[key] = any(map(compares_identities, (frame.f_code, *callees)))
        return self._known[key]


class Names:
    """The names in the model's functions that have been seen running, and in all that those name."""

    def __init__(self) -> None:
        self.found: set[str] = set()
        self._running: set[CodeType] = set()
        self._read: set[CodeType] = set()

    def look(self) -> None:
        for frame in frames.own_frames():
            if frame.f_code in self._running:
                continue
            self._running.add(frame.f_code)
            self.found.update(names_in(frame.f_code))
            pending, owner = [*_callees_of(frame)], frame.f_locals.get("self")
            while pending:
                code = (function := pending.pop()).__code__
                self.found.add(code.co_name)  # it may have been imported under another name
                if code not in self._read and frames.is_own_function(function):
                    self._read.add(code)
                    self.found.update(names_in(code))
                    pending += _callees(code, function.__globals__, [inspect.unwrap(function)], owner)
