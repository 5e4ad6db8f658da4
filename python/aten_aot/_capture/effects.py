"""Exports a module so that each effect of a call is either carried or refused.

A trace keeps operators only. If the call has also changed Python state, a second call tells whether that
matters (second_call.py).
"""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.overrides import TorchFunctionMode

from aten_aot._capture import assignments, bytecode, caches, frames, seeds, snapshot
from aten_aot._capture.originals import Originals
from aten_aot._capture.questions import LAYOUT_METHODS, Questions
from aten_aot._capture.second_call import TwoCalls
from aten_aot._capture.seeds import Seeds
from aten_aot._capture.snapshot import Snapshot, tensors_in
from aten_aot._capture.weight_views import WeightViews
from aten_aot._errors import CompileError
from aten_aot._torch import dynamo, export, tensors
from aten_aot._torch.export import Caller
from aten_aot._torch.trees import tree_leaves

_GET_DATA, _SET_DATA = Tensor.data.__get__, Tensor.data.__set__  # type: ignore[attr-defined]
_LAYOUT_FUNCTIONS = {getattr(Tensor, name): name for name in LAYOUT_METHODS} | dict.fromkeys(
    tensors.VIEW_TESTS, "is_view"
)

_USES_STATE = "the model uses a generator's state as data, which an artifact cannot. Pass it in"

# It is given the model's arguments before a call, and returns a test of whether something has happened since.
_Observer = Callable[[Any], Callable[[], bool]]


def _refusal(problem: str, line: tuple[str, int]) -> CompileError:
    return CompileError(f"{line[0]}:{line[1]}: {problem}" if line[0] else problem)


class _Watcher(TorchFunctionMode):
    """It lies above export's modes, and so sees each call as the model makes it."""

    def __init__(self, questions: Questions, seeds: Seeds, views: WeightViews, names: bytecode.Names) -> None:
        super().__init__()
        self._questions, self._seeds, self._views, self._names = questions, seeds, views, names
        self._default_dtype = torch.get_default_dtype()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling() or not frames.is_called_by_model():
            return func(*args, **kwargs)
        self._seeds.check(kwargs.get("generator"))
        self._names.look()
        self._questions.inputs.look()
        if any(map(self._seeds.is_state, tree_leaves((args, kwargs)))):
            raise _refusal(_USES_STATE, frames.current_line())
        if torch.get_default_dtype() != self._default_dtype:
            problem = "the model has changed the default dtype. Set it before the call"
            raise _refusal(problem, frames.current_line())
        if func == _GET_DATA:  # a trace would not see where the result comes from
            return args[0].detach()
        if func == _SET_DATA:
            return assignments.assign_data(*args)
        if func in (torch.is_same_size, Tensor.is_same_size):  # C++ would compare the sizes unseen
            left, right = itertools.chain(args, kwargs.values())
            return left.dim() == right.dim() and left.shape == right.shape
        if func == Tensor.is_set_to:
            problem = "a trace cannot answer is_set_to, which depends on where the inputs lie in memory"
            raise _refusal(problem, frames.current_line())
        operands = self._views.traced(func, args)
        if func == Tensor.tolist and operands[0] is not args[0]:  # a fake tensor has a method of its own
            return operands[0].tolist()
        answer = func(*operands, **kwargs)
        if method := _LAYOUT_FUNCTIONS.get(func):
            return self._questions.ask_layout(method, args[0], args[1:], kwargs, answer)
        if func == Tensor.contiguous or (func == Tensor.to and "memory_format" in kwargs):
            self._questions.ask_identity(args[0], kwargs.get("memory_format", torch.contiguous_format))
        return answer


class _Finished(Exception):
    """Ends an export whose program is of no use."""


def _new_tensors(arguments: Any, known: list[Any]) -> set[int]:
    return set(map(id, tensors_in(arguments))) - set(map(id, known))


def _filling(arguments: Any) -> Callable[[], bool]:
    given = tree_leaves(arguments)
    return lambda: bool(_new_tensors(arguments, given))


class Exporter:
    def __init__(self, originals: Originals, args: Any, kwargs: Any, dynamic_shapes: Any) -> None:
        self._originals, self._model = originals, originals.model
        self._examples, self._dynamic_shapes = (args, kwargs), dynamic_shapes
        self._seeds, self._views, self._names = Seeds(), WeightViews(self._model), bytecode.Names()
        self._changes: list[snapshot.Path] = []
        self._fills_argument = False

    def trace(self, questions: Questions) -> ExportedProgram:
        """Export the model, whatever is lost."""
        return self._export(lambda run, args, kwargs: run(*args, **kwargs), questions)

    def export(self, questions: Questions) -> ExportedProgram:
        """Export the model, or refuse it."""

        def call(run: Callable[..., Any], *arguments: Any) -> Any:
            given = tensors_in(arguments)
            before = Snapshot(self._model, given)
            results = run(*arguments[0], **arguments[1])
            self._fills_argument = bool(_new_tensors(arguments, [*given, *tree_leaves(results)]))
            self._changes = before.differences(Snapshot(self._model, given))
            return results

        program = self._export(call, questions)
        self._refuse_lost_effects()
        return program

    def _refuse_lost_effects(self) -> None:
        if self._fills_argument:
            self._refuse(
                _filling,
                "the model puts a tensor into one of its arguments, which an artifact cannot. "
                "Return it, or work on a copy of the list or dict",
            )
        path = None
        if not self._seeds.was_disturbed and (self._changes or self._seeds.has_others):
            path = self._find_carried_state()
        if self._seeds.was_disturbed:
            self._refuse(
                lambda _: self._seeds.is_disturbed,
                "the model sets the state of a generator, which an artifact cannot. Seed it before the call",
            )
        if seeds.READER in self._names.found and (line := self._run(seeds.find_read)):
            raise _refusal("the model reads a generator's seed, which an artifact cannot. Pass it in", line)
        if path == ():
            raise CompileError(
                "the model draws from a generator that it makes in each call. Keep one in an attribute, "
                "or use the default one"
            )
        if path is not None:
            self._refuse(
                lambda arguments: functools.partial(Snapshot(self._model, arguments).has_changed, path),
                f"the model changes '{snapshot.spell(path)}' from call to call, which an artifact cannot. "
                "Keep such state in a buffer, with the same shape and dtype after a call as before it",
            )

    def _find_carried_state(self) -> snapshot.Path | None:
        for resize in (caches.as_after_larger, caches.as_after_smaller):
            calls = TwoCalls(self._model, self._changes, resize)
            with contextlib.suppress(Exception):  # then the second call has failed
                self._run(calls.trace)
            if (path := calls.carried_state()) is not None or not calls.resized:
                break
        return path

    def _refuse(self, observe: _Observer, problem: str) -> NoReturn:
        def search(run: Callable[..., Any], args: Any, kwargs: Any) -> tuple[str, int]:
            return frames.find_line(lambda: run(*args, **kwargs), observe((args, kwargs)))

        raise _refusal(problem, self._run(search))

    def _run(self, caller: Caller) -> Any:
        """Return what `caller` does in a trace, and end the trace there."""

        def call(*arguments: Any) -> NoReturn:
            outcome.append(caller(*arguments))
            raise _Finished

        outcome: list[Any] = []
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(_Finished):
            self._export(call, Questions())
        return outcome[0]

    def _export(self, caller: Caller, questions: Questions) -> ExportedProgram:
        model = self._model
        real = {name: tensor for name, _, _, tensor, _ in assignments.slots_of(model) if tensor is not None}

        def call(original: Callable[..., Any], args: Any, kwargs: Any) -> Any:
            slots = assignments.slots_of(model)
            for name, _, _, fake, _ in slots:  # export's stand-ins lack what the model keeps on its weights
                if name in real and fake is not None:
                    tensors.copy_attributes(real[name], fake)

            def run(*args: Any, **kwargs: Any) -> Any:
                with (
                    questions.inputs.watching((args, kwargs)),
                    _Watcher(questions, self._seeds, self._views, self._names),
                ):
                    results = original(*args, **kwargs)
                if any(map(self._seeds.is_state, tree_leaves(results))):
                    raise CompileError(_USES_STATE)
                self._seeds.check()
                return assignments.carry(slots, results)

            return caller(run, args, kwargs)

        with (
            self._originals.restored(),
            self._seeds.marked(),
            questions.listening(),
            export.intercepted(model, [*(self._examples[1] or {})], call),
            export.ignoring_assignments(),
            dynamo.with_true_builtins(),
        ):
            return torch.export.export(model, *self._examples, dynamic_shapes=self._dynamic_shapes)
