"""Exports a module so that each effect of a call is either carried or refused.

A trace keeps operators only. If the call has also changed Python state, a second call tells whether that
matters: it must compute the same, from nothing that the first call has left, and change nothing further.
So a cache that is filled once passes, as does an attribute that is only written. A counter does not.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.fx import Node
from torch.overrides import TorchFunctionMode

from aten_aot._capture import assignments, frames, snapshot
from aten_aot._capture.digest import Digest
from aten_aot._capture.questions import LAYOUT_METHODS, Questions
from aten_aot._capture.seeds import Seeds
from aten_aot._capture.snapshot import Snapshot
from aten_aot._errors import CompileError
from aten_aot._importer.weights import bytes_of
from aten_aot._torch import dynamo, export, modules
from aten_aot._torch.numbers import Symbolic, hint_of
from aten_aot._torch.trees import tree_leaves, tree_map_only

_GET_DATA, _SET_DATA = Tensor.data.__get__, Tensor.data.__set__  # type: ignore[attr-defined]
_LAYOUT_FUNCTIONS = {getattr(Tensor, name): name for name in LAYOUT_METHODS}


class _Watcher(TorchFunctionMode):
    """It lies above export's modes, and so sees each call as the model makes it."""

    def __init__(self, questions: Questions, seeds: Seeds) -> None:
        super().__init__()
        self._questions, self._seeds = questions, seeds
        self._default_dtype = torch.get_default_dtype()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling() or not frames.is_called_by_model():
            return func(*args, **kwargs)
        self._seeds.check(kwargs.get("generator"))
        if torch.get_default_dtype() != self._default_dtype:
            file, line = frames.current_line()
            raise CompileError(
                f"{file}:{line}: the model has changed the default dtype. Set it before the call"
            )
        if func == _GET_DATA:  # a trace would not see where the result comes from
            return args[0].detach()
        if func == _SET_DATA:
            return assignments.assign_data(*args)
        answer = func(*args, **kwargs)
        if method := _LAYOUT_FUNCTIONS.get(func):
            return self._questions.ask_layout(method, args[0], args[1:], kwargs, answer)
        return answer


class _Finished(Exception):
    """Ends an export whose program is of no use."""


@dataclass
class _Call:
    """One call of the model in a trace, with a node in place of each tensor that has one."""

    inputs: dict[Node, str]
    nodes: list[Node]
    results: list[Any]
    state: dict[snapshot.Path, Any]

    def digest(self, digest: Digest) -> tuple[Any, dict[snapshot.Path, Any]]:
        digest.add(self.nodes)
        return digest.summary(self.results), {path: digest.key(value) for path, value in self.state.items()}


def _traced(value: Any) -> Any:
    if isinstance(value, Symbolic):
        return str(value) if hint_of(value) is not None else "a number from data"
    return (export.node_of(value) or value) if isinstance(value, Tensor) else value


def _holds_new_tensors(arguments: Any, known: list[Any]) -> bool:
    return bool(
        {id(leaf) for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)} - set(map(id, known))
    )


class Exporter:
    def __init__(self, model: nn.Module, args: Any, kwargs: Any, dynamic_shapes: Any) -> None:
        self._model, self._examples, self._dynamic_shapes = model, (args, kwargs), dynamic_shapes
        self._seeds = Seeds()
        self._changes: list[snapshot.Path] = []
        self._fills_argument = False

    def export(self, questions: Questions) -> ExportedProgram:
        def call(run: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            before, given = Snapshot(self._model), tree_leaves((args, kwargs))
            results = run(*args, **kwargs)
            self._fills_argument = _holds_new_tensors((args, kwargs), [*given, *tree_leaves(results)])
            self._changes = before.differences(Snapshot(self._model))
            return results

        return self._export(call, questions)

    def refuse_lost_effects(self) -> None:
        """Judge the call that `export` has traced."""
        if self._fills_argument:
            self._refuse(
                lambda before, fills_argument: fills_argument(),
                "the model puts a tensor into one of its arguments, which an artifact cannot. "
                "Return it, or work on a copy of the list or dict",
            )
        path = None
        if not self._seeds.was_disturbed and (self._changes or self._seeds.has_others):
            path = self._find_carried_state()
        if self._seeds.was_disturbed:
            self._refuse(
                lambda *_: self._seeds.is_disturbed(),
                "the model sets the state of a generator, which an artifact cannot. Seed it before the call",
            )
        if path == ():
            raise CompileError(
                "the model draws from a generator that it makes in each call. Keep one in an attribute, "
                "or use the default one"
            )
        if path is not None:
            self._refuse(
                lambda before, _: before.has_changed(path),
                f"the model changes '{snapshot.spell(path)}' from call to call, which an artifact cannot. "
                "Keep such state in a buffer, with the same shape and dtype after a call as before it",
            )

    def _find_carried_state(self) -> snapshot.Path | None:
        """Return what makes a second call differ from the first, or () if that is no Python state."""
        calls: list[_Call] = []
        context: list[Any] = []
        shifted: dict[snapshot.Path, Any] = {}

        def call_twice(run: Callable[..., Any], args: Any, kwargs: Any) -> NoReturn:
            graph, root = export.current_graph()
            for _ in range(2):
                given = tree_map_only(Tensor, Tensor.clone, (args, kwargs))
                tensors = (leaf for leaf in tree_leaves(given) if isinstance(leaf, Tensor))
                inputs = {_traced(tensor): f"input {index}" for index, tensor in enumerate(tensors)}
                results = tree_leaves(run(*given[0], **given[1]))
                after = Snapshot(self._model)
                state = {
                    path: _traced(value) for path, value in after.values.items() if not after.is_log(path)
                }
                calls.append(_Call(inputs, [*graph.nodes], [*map(_traced, results)], state))
                # The next call may have other sizes, so one that it finds must not count.
                for path in self._changes:
                    if isinstance(size := after.values.get(path), torch.SymInt) and len(calls) == 1:
                        after.replace(path, size + 1)
                        shifted[path] = _traced(size + 1)
            context.append(root)
            raise _Finished

        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            self._export(call_twice, Questions())
        likeliest = next(iter(self._changes), ())
        if not context:  # the second call has failed
            return likeliest
        first, second = calls
        weights = {node: node.name for node in first.nodes if node.op == "placeholder"}
        alone = Digest(context[0], weights | first.inputs)
        outcome, state = first.digest(alone)
        stale = {node: f"earlier {node.name}" for node in (*first.inputs, *alone.written)}
        repeated = Digest(context[0], weights | stale, "earlier")
        repeated.add(first.nodes)
        repeated.begin_call(weights | second.inputs)
        later_outcome, later_state = second.digest(repeated)
        unsettled = [
            path
            for path in state | later_state
            if later_state.get(path) not in (state.get(path), shifted.get(path, state.get(path)))
        ]
        return next(iter(unsettled), None if outcome == later_outcome else likeliest)

    def _refuse(self, has_happened: Callable[[Snapshot, Callable[[], bool]], bool], problem: str) -> NoReturn:
        file, line = "", 0

        def search(run: Callable[..., Any], args: Any, kwargs: Any) -> NoReturn:
            nonlocal file, line
            before = Snapshot(self._model)
            fills = functools.partial(_holds_new_tensors, (args, kwargs), tree_leaves((args, kwargs)))
            file, line = frames.find_line(lambda: run(*args, **kwargs), lambda: has_happened(before, fills))
            raise _Finished

        with warnings.catch_warnings(action="ignore"), contextlib.suppress(_Finished):
            self._export(search, Questions())
        raise CompileError(f"{file}:{line}: {problem}" if file else problem)

    def _export(self, caller: modules.Caller, questions: Questions) -> ExportedProgram:
        model = self._model

        def call(original: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            slots = assignments.slots_of(model)

            def run(*args: Any, **kwargs: Any) -> Any:
                with _Watcher(questions, self._seeds):
                    results = original(*args, **kwargs)
                self._seeds.check()
                return assignments.carry(slots, results)

            return caller(run, args, kwargs)

        with (
            left_unchanged(model),
            self._seeds.marked(),
            questions.listening(),
            modules.intercepted(model, call),
            export.ignoring_assignments(),
            dynamo.with_true_builtins(),
        ):
            return torch.export.export(model, *self._examples, dynamic_shapes=self._dynamic_shapes)


@contextlib.contextmanager
def left_unchanged(model: nn.Module) -> Iterator[None]:
    """Export leaves fake tensors in new attributes, writes plain tensors, and keeps changes to globals."""
    before, default_dtype = Snapshot(model), torch.get_default_dtype()
    contents = [(tensor, tensor.clone()) for tensor in before.loose_tensors()]
    try:
        yield
    finally:
        before.restore()
        torch.set_default_dtype(default_dtype)
        for tensor, content in contents:
            if tensor.shape == content.shape and not torch.equal(bytes_of(tensor), bytes_of(content)):
                tensor.copy_(content)
