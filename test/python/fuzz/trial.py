"""Compiles many programs as one module, and holds each against eager."""

import traceback
import warnings
from unittest import mock

import sympy
import torch
from torch import nn
from torch.export import Dim

from support import assert_matches, runnable
from support.compare import sharing

from .case import Case, Outcome
from .program import Grade, Kind, default_dtype
from .training import attempt_training

_IMPORTS = """import torch
import torch.nn.functional as F

from fuzz.case import Case
from fuzz.prelude import assigned, cond, dense, while_loop
from fuzz.program import Kind, Setting, Source
from fuzz.trial import replay"""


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
    """The cases have one setting."""
    setting = cases[0].setting
    if setting.kind == Kind.TRAINING:
        return attempt_training(*cases, target)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), default_dtype(setting.dtype):
        torch._dynamo.reset()  # it keeps the bodies of branches and loops
        # An exported program has lost its Python branches.
        exported = None if setting.kind == Kind.EDGES else _export(cases)
        if isinstance(exported, Outcome):
            return exported
        try:
            if exported is None:
                module, args, shapes = _arguments(cases)
                return _compare(cases, None, build(module, args, dynamic_shapes=shapes, target=target))
            return _compare(cases, exported, build(exported, target=target))
        except Exception as error:
            if exported is None and isinstance(refusal := _export(cases), Outcome):
                return refusal
            is_clear = type(error).__name__ in ("CompileError", "RuntimeError", "IndexError", "ValueError")
            return Outcome(f"{type(error).__name__}: {error}" if is_clear else traceback.format_exc())


def replay(target, cases):
    """The last line of a printed failure."""
    outcome = attempt(cases, target)
    assert not outcome.error and not outcome.mismatches, outcome.error or outcome.mismatches


def script(programs, target):
    """Python that fails as these programs do."""
    rows = []
    for program in programs:
        rows.append(f"    Case({program.name}, [")
        for s in program.sources:
            options = f", dynamic={s.dynamic}" * bool(s.dynamic) + ", is_buffer=True" * s.is_buffer
            rows.append(f"        Source({s.name!r}, {list(s.calls)}{options}),")
        rows.append(f"    ], {Case.of(program).grades!r}, {program.call_count}, {program.setting}),")
    call = "\n".join([f"replay({target!r}, [", *rows, "])\n"])
    return "\n\n\n".join([_IMPORTS, *(program.function() for program in programs), call])


def _inputs(cases, calls):
    return {c.name: {s.name: s.make(call) for s in c.inputs} for c, call in zip(cases, calls, strict=True)}


def _arguments(cases):
    """Return the module, its example and its dynamic sizes."""
    named = {}

    def size(case, source, dim):
        if case.setting.kind != Kind.EDGES:
            return Dim.AUTO
        sizes = tuple(source.make(call).size(dim) for call in range(case.call_count))
        return named.setdefault(sizes, Dim(f"size{len(named)}"))

    shapes = {
        c.name: {s.name: {d: size(c, s, d) for d in s.dynamic} or None for s in c.inputs} for c in cases
    }
    is_dynamic = any(source.dynamic for case in cases for source in case.sources)
    return Module(cases), (_inputs(cases, [0] * len(cases)),), (shapes,) if is_dynamic else None


def _export(cases):
    """Return the program, or the Outcome if export refuses it."""
    module, args, shapes = _arguments(cases)
    # These would double the time of an export, as few calls repeat.
    with (
        torch._dynamo.config.patch(fake_tensor_cache_enabled=False),
        mock.patch.object(torch.fx.config, "do_not_emit_stack_traces", True),
    ):
        try:
            return torch.export.export(module, args, dynamic_shapes=shapes)
        except Exception:
            return Outcome(traceback.format_exc(), is_exportable=False)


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


def _rounds(cases, exported):
    """Yield a call for each case, in turn. One that export does not admit gives way to the example."""
    if exported is None:
        yield from ([call] * len(cases) for call in range(cases[0].call_count))
        return
    names = set(exported.graph_signature.user_inputs)
    placeholders = (n.meta["val"] for n in exported.graph.find_nodes(op="placeholder") if n.name in names)
    examples = [[next(placeholders) for _ in case.inputs] for case in cases]
    for call in range(max(case.call_count for case in cases)):
        yield [
            call if 0 < call < c.call_count and _admits(example, [s.make(call) for s in c.inputs]) else 0
            for c, example in zip(cases, examples, strict=True)
        ]


def _compare(cases, exported, compiled):
    outcome = Outcome(mismatches={}, fallbacks=tuple(f.operator for f in compiled.report().fallbacks))
    rounds = list(_rounds(cases, exported))
    for calls in rounds:
        inputs, instance = _inputs(cases, calls), compiled.new_instance()
        try:
            with default_dtype(cases[0].setting.call_dtype):
                results, state = instance(inputs), instance.state()
        except (ValueError, RuntimeError) as error:
            # Eager takes every call, so this is no agreement. Find the case that it is due to.
            changed = [number for number, call in enumerate(calls) if call]
            if not changed:
                raise
            name = cases[changed[0]].name
            if len(changed) > 1:
                rounds += ([call * (n == only) for n, call in enumerate(calls)] for only in changed)
            else:
                outcome.mismatches.setdefault(name, f"call {max(calls)}: refused: {error}")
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
