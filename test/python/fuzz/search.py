"""Finds the programs that fail among many, and shrinks them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from .eager import Eager, Unsuitable
from .generate import generate
from .program import Kind, Source, names_in

BATCH = {
    Kind.STATIC: 24,
    Kind.DEFAULTS: 24,
    Kind.CONTROL: 8,
    Kind.DYNAMIC: 6,  # export takes more than linear time in the number of dynamic sizes
    Kind.EDGES: 1,  # another program's branch would have this one traced again too
    Kind.TRAINING: 1,  # programs would share the generator
}


@dataclass
class Failure:
    programs: list  # several, if they fail only in one module
    message: str


def batches(seeds):
    waiting = defaultdict(list)
    for program in map(generate, seeds):
        waiting[program.setting].append(program)
        if len(waiting[program.setting]) == BATCH[program.setting.kind]:
            yield waiting.pop(program.setting)
    yield from waiting.values()


class Search:
    def __init__(self, attempt):
        """`attempt` takes programs, and gives their case.Outcome."""
        self._attempt = attempt
        self.counts = Counter()
        self.fallbacks = Counter()

    def failures(self, programs):
        outcome = self._attempt(programs)
        if not outcome.error:
            self.counts["agree"] += len(programs) - len(outcome.mismatches)
            self.counts["calls with other sizes"] += outcome.calls
            self.fallbacks.update(outcome.fallbacks)
            return [
                Failure([p], outcome.mismatches[p.name]) for p in programs if p.name in outcome.mismatches
            ]
        if len(programs) == 1:
            self.counts["refused by export"] += not outcome.is_exportable
            return [Failure(programs, outcome.error)] * outcome.is_exportable
        blamed = set(re.findall(r"program_\d+", outcome.error))
        first = [program for program in programs if program.name in blamed]
        if not 0 < len(first) < len(programs):
            first = programs[: len(programs) // 2]
        found = self.failures(first) + self.failures([p for p in programs if p not in first])
        return found or [Failure(programs, outcome.error)] * outcome.is_exportable

    def shrink(self, failure):
        """Simplify for as long as the failure stays of its kind: an error, or a wrong answer."""
        if len(failure.programs) > 1:
            return failure
        program = failure.programs[0]
        is_error = not failure.message.startswith("call ")
        position = 0
        while candidates := list(_simpler(program))[position:]:
            position += 1
            if not _is_suitable(candidate := candidates[0].pruned()):
                continue
            outcome = self._attempt([candidate])
            message = outcome.error if is_error else (outcome.mismatches or {}).get(program.name)
            if message and outcome.is_exportable:
                program, failure, position = candidate, Failure([candidate], message), position - 1
        return failure


def _without(items, item):
    return tuple(other for other in items if other is not item)


def _simpler(program):
    for line in reversed(program.lines):
        if line.writes:
            yield replace(program, lines=_without(program.lines, line))
    for result in program.results:
        yield replace(program, results=_without(program.results, result))
    eager = Eager.of(program)
    for line in reversed(program.lines):
        if not line.defines:
            continue
        lines, name = _without(program.lines, line), line.defines
        if name in program.results:  # return its operands instead
            results = dict.fromkeys([*program.results, *names_in(line.code)])
            yield replace(program, lines=lines, results=tuple(results))
        tensors = [scope[name] for scope in eager.scopes]
        if len({tensor.dim() for tensor in tensors}) > 1:
            continue
        form = "noise(0, {})" if program.setting.kind == Kind.TRAINING else "sample(0, {}, {})"
        calls = tuple(form.format(list(tensor.shape), tensor.dtype) for tensor in tensors)
        dynamic = tuple(d for d in range(tensors[0].dim()) if len({tensor.size(d) for tensor in tensors}) > 1)
        yield replace(program, lines=lines, sources=(*program.sources, Source(name, calls, dynamic)))


def _is_suitable(program):
    try:
        Eager.of(program)
    except Unsuitable:
        return False
    return bool(program.lines) and (program.setting.kind != Kind.TRAINING or bool(program.results))
