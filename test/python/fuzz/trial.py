"""Compiles many programs as one module, and holds each against eager."""

import linecache
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from unittest import mock

import sympy
import torch
from torch import nn
from torch.export import Dim

from support import assert_matches, runnable
from support.compare import sharing

from .eager import GLOBALS, Eager
from .program import Grade, Source


@dataclass
class Case:
    function: Callable
    sources: Sequence[Source]
    grades: str  # the initial of a Grade, for each result and then for each source
    call_count: int = 1

    @classmethod
    def of(cls, program):
        # With its source on record, a traceback of export shows the line.
        text, file, scope = program.function(), f"{program.name}.py", dict(GLOBALS)
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        exec(compile(text, file, "exec"), scope)
        eager = Eager(program.call_count, program.sources, program.lines)
        names = [*program.results, *(source.name for source in program.sources)]
        grades = "".join(eager.grade(name).name[0] for name in names)
        return cls(scope[program.name], program.sources, grades, program.call_count)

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


class Module(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        for case in cases:
            for source in case.sources:
                if source.is_buffer:
                    self.register_buffer(f"{case.name}_{source.name}", source.make(0))

    def forward(self, inputs):
        results = {}
        for case in self.cases:
            given = inputs[case.name]
            arguments = [
                given[s.name] if s.name in given else getattr(self, f"{case.name}_{s.name}")
                for s in case.sources
            ]
            results[case.name] = case.function(*arguments)
        return results


def attempt(cases, target, build=runnable):
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        try:
            exported = _export(cases)
        except Exception:
            return Outcome(traceback.format_exc(), is_exportable=False)
        try:
            return _compare(cases, exported, build(exported, target=target))
        except Exception as error:
            is_clear = type(error).__name__ in ("CompileError", "RuntimeError", "IndexError", "ValueError")
            return Outcome(f"{type(error).__name__}: {error}" if is_clear else traceback.format_exc())


def replay(target, cases):
    """The last line of a printed failure."""
    outcome = attempt(cases, target)
    assert not outcome.error and not outcome.mismatches, outcome.error or outcome.mismatches


def script(programs, target):
    """Python that fails as these programs do."""
    imports = "import torch\nimport torch.nn.functional as F\n\n"
    imports += "from fuzz.program import Source\nfrom fuzz.trial import Case, replay"
    rows = []
    for program in programs:
        rows.append(f"    Case({program.name}, [")
        for s in program.sources:
            options = f", dynamic={s.dynamic}" * bool(s.dynamic) + ", is_buffer=True" * s.is_buffer
            rows.append(f"        Source({s.name!r}, {list(s.calls)}{options}),")
        rows.append(f"    ], grades={Case.of(program).grades!r}, call_count={program.call_count}),")
    call = "\n".join([f"replay({target!r}, [", *rows, "])\n"])
    return "\n\n\n".join([imports, *(program.function() for program in programs), call])


def _inputs(cases, calls):
    return {c.name: {s.name: s.make(call) for s in c.inputs} for c, call in zip(cases, calls, strict=True)}


def _export(cases):
    shapes = {c.name: {s.name: dict.fromkeys(s.dynamic, Dim.AUTO) or None for s in c.inputs} for c in cases}
    is_dynamic = any(source.dynamic for case in cases for source in case.sources)
    example = _inputs(cases, [0] * len(cases))
    # These would double the time of an export, as few calls repeat.
    with (
        torch._dynamo.config.patch(fake_tensor_cache_enabled=False),
        mock.patch.object(torch.fx.config, "do_not_emit_stack_traces", True),
    ):
        return torch.export.export(
            Module(cases), (example,), dynamic_shapes=(shapes,) if is_dynamic else None
        )


def _admits(examples, tensors):
    """Whether export's assumptions hold for these inputs. A range from 2 admits 0 and 1."""
    pairs = [
        pair for e, t in zip(examples, tensors, strict=True) for pair in zip(e.shape, t.shape, strict=True)
    ]
    nodes = [(size.node, actual) for size, actual in pairs if isinstance(size, torch.SymInt)]
    if any(isinstance(size, int) and size != actual for size, actual in pairs):
        return False
    if not nodes:
        return True
    environment = nodes[0][0].shape_env
    values = {node._expr: sympy.Integer(actual) for node, actual in nodes if node._expr.is_Symbol}
    conditions = [sympy.Eq(node.expr, actual) for node, actual in nodes]
    conditions += [guard.expr for guard in environment.guards]
    conditions += [check.expr for checks in environment.deferred_runtime_asserts.values() for check in checks]
    for symbol in values:
        bounds = environment.var_to_range[symbol]
        conditions += [symbol <= bounds.upper, bounds.lower <= 2 or symbol >= bounds.lower]
    try:
        return all(sympy.sympify(condition).xreplace(values) != sympy.false for condition in conditions)
    except (ZeroDivisionError, AssertionError):
        return False


def _has_exported_sizes(exported, inputs):
    """With no guard, export gives x[:2] two elements. If x has fewer, a refusal is the right answer."""
    module = exported.module(check_guards=False)
    interpreter = torch.fx.Interpreter(module, garbage_collect_values=False)
    interpreter.run(inputs)
    pairs = [
        (size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size), actual)
        for node, value in interpreter.env.items()
        if isinstance(value, torch.Tensor) and "val" in node.meta
        for size, actual in zip(node.meta["val"].shape, value.shape, strict=True)
    ]
    values = {size: sympy.Integer(actual) for size, actual in reversed(pairs) if size.is_Symbol}
    return all(max(size.xreplace(values), 0) == actual for size, actual in pairs)


def _compare(cases, exported, compiled):
    outcome = Outcome(mismatches={}, fallbacks=tuple(f.operator for f in compiled.report().fallbacks))
    names = set(exported.graph_signature.user_inputs)
    placeholders = (n.meta["val"] for n in exported.graph.find_nodes(op="placeholder") if n.name in names)
    examples = [[next(placeholders) for _ in case.inputs] for case in cases]
    for call in range(max(case.call_count for case in cases)):
        calls = [
            call if 0 < call < c.call_count and _admits(example, [s.make(call) for s in c.inputs]) else 0
            for c, example in zip(cases, examples, strict=True)
        ]
        inputs, instance = _inputs(cases, calls), compiled.new_instance()
        try:
            results, state = instance(inputs), instance.state()
        except (ValueError, RuntimeError):
            if _has_exported_sizes(exported, _inputs(cases, calls)):
                raise
            continue
        outcome.calls += sum(map(bool, calls))
        for case, own in zip(cases, calls, strict=True):
            try:
                _check(case, own, results[case.name], inputs[case.name], state)
            except AssertionError as error:
                outcome.mismatches.setdefault(case.name, f"call {own}: {' '.join(str(error).split())}")
    return outcome


def _check(case, call, results, inputs, state):
    arguments = [source.make(call) for source in case.sources]
    expected = case.function(*arguments)
    # A buffer that is missing from the state is one that the compiler takes for constant.
    after = [inputs.get(s.name, state.get(f"{case.name}_{s.name}", s.make(call))) for s in case.sources]
    labels = [f"result {i}" for i in range(len(expected))] + [source.name for source in case.sources]
    buffers = {source.name for source in case.sources if source.is_buffer}
    for label, grade, got, want in zip(
        labels, case.grades, results + after, expected + arguments, strict=True
    ):
        if label in buffers:  # state() gives contiguous copies
            got, want = got.contiguous(), want.contiguous()
        try:
            _assert_matches(got, want, grade)
        except AssertionError as error:
            raise AssertionError(f"{label}: {error}") from None
    given = [a for a, source in zip(arguments, case.sources, strict=True) if not source.is_buffer]
    got, want = sharing([*inputs.values(), *results]), sharing(given + expected)
    assert got == want, f"storage is shared as in {got} instead of {want}"


def _assert_matches(got, want, grade):
    if grade == Grade.BITS.name[0]:
        assert_matches(got, want, exact=True)
    else:
        assert_matches(got, want, relative=True)
        assert grade == Grade.CLOSE.name[0] or torch.equal(got, want), "the values are close, but not equal"
