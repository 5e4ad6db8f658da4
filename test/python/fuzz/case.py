"""A program as a function that can be tried, and what came of that."""

import linecache
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .eager import GLOBALS, Eager
from .program import Setting, Source


@dataclass
class Case:
    function: Callable
    sources: Sequence[Source]
    grades: str  # the initial of a Grade, for each result and then for each source
    call_count: int = 1
    setting: Setting = field(default_factory=Setting)

    @classmethod
    def of(cls, program):
        # With its source on record, a traceback of export shows the line.
        text, file, scope = program.function(), f"{program.name}.py", dict(GLOBALS)
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        exec(compile(text, file, "exec"), scope)
        eager = Eager.of(program)
        names = [*program.results, *(source.name for source in program.sources)]
        grades = "".join(eager.grade(name).name[0] for name in names)
        return cls(scope[program.name], program.sources, grades, program.call_count, program.setting)

    @property
    def name(self):
        return self.function.__name__

    @property
    def inputs(self):
        return [source for source in self.sources if not source.is_buffer]


@dataclass
class Outcome:
    """`error` concerns the whole module. Without one, `mismatches` tells which cases differ, and how."""

    error: str = ""
    is_exportable: bool = True
    mismatches: dict | None = None
    fallbacks: tuple = ()
    calls: int = 0  # with other sizes than the example's
