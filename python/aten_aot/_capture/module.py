"""Exports a module, with notes on all that the trace relied on."""

import itertools
import warnings
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from aten_aot import _extra_state
from aten_aot._capture import arguments, digest, inputs, variants, weight_views
from aten_aot._capture.effects import Exporter
from aten_aot._capture.originals import Originals
from aten_aot._capture.questions import LayoutQuestion, Questions
from aten_aot._capture.small_sizes import SmallSizes, excluding, symbols_of, user_inputs
from aten_aot._capture.snapshot import spell
from aten_aot._errors import CompileError
from aten_aot._importer import origins
from aten_aot._importer.meta import Hints, Meta, sample
from aten_aot._importer.notes import Assumption, Captured, Notes, Relation
from aten_aot._importer.tracer import Settings
from aten_aot._signature import Path
from aten_aot._torch import dynamo, modes
from aten_aot._torch.fakes import is_fake, quietly
from aten_aot._torch.recurrent import sequences_of_any_length
from aten_aot._torch.trees import tree_leaves

# Further traces that may be spent to show that some answers do not matter.
_MAX_TRIALS = 8

_notes: weakref.WeakKeyDictionary[ExportedProgram, Notes] = weakref.WeakKeyDictionary()


def _place(line: tuple[str, int]) -> str:
    return f"{origins.short_path(line[0])}:{line[1]}" if line[0] else "the model"


class _Inquiry:
    """One export of a module, and the further ones that tell which of its answers matter."""

    def __init__(
        self, originals: Originals, args: Any, kwargs: Any, dynamic_shapes: Any, strict: bool
    ) -> None:
        self._originals, self._model = originals, originals.model
        self._examples, self._strict = (args, kwargs, dynamic_shapes), strict
        self._questions = Questions()
        self._program = self._export_strictly() if strict else self._export_with_effects()
        self._sizes = SmallSizes(self._program)
        self._digest: Any = None

    def run(self) -> Captured:
        notes = Notes(self._size_assumptions(), settings=Settings.current())
        self._refuse_arrays_of_weights()
        self._note_layouts(notes)
        self._note_attributes(notes)
        self._note_identities(notes)
        dicts = arguments.dicts(self._model, self._program, *self._examples[:2])
        for count, (path, route, keys) in enumerate(dicts):
            if count >= _MAX_TRIALS or any(
                self._differs_for(route, order) for order in arguments.other_orders(keys)
            ):
                notes.orders[path] = keys
        return Captured(self._program, notes)

    def _export_with_effects(self) -> ExportedProgram:
        return Exporter(self._originals, *self._examples).export(self._questions)

    def _export_strictly(self) -> ExportedProgram:
        """Dynamo drops what a model assigns. It says so, and then the model's Python has to run after all."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", f".*{dynamo.SIDE_EFFECTS_WARNING}")
            program = self._export(self._questions)
        losses = [str(each.message) for each in caught if dynamo.SIDE_EFFECTS_WARNING in str(each.message)]
        if any(map(is_fake, program.constants.values())):
            losses.append("It has lost track of a tensor, as it does of one from .data")
        if not losses:
            for each in caught:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
            return program
        self._strict, self._questions = False, Questions()
        try:
            return self._export_with_effects()
        except CompileError:
            raise
        except Exception as error:
            raise CompileError(f"a strict export loses what the model assigns. {losses[0]}") from error

    def _export(self, questions: Questions) -> ExportedProgram:
        if not self._strict:
            return Exporter(self._originals, *self._examples).trace(questions)
        args, kwargs, dynamic_shapes = self._examples
        with self._originals.restored(), questions.listening():
            return torch.export.export(self._model, args, kwargs, dynamic_shapes=dynamic_shapes, strict=True)

    def _refuse_arrays_of_weights(self) -> None:
        """A number that NumPy reads is baked in, and would outlast a swap or a write."""
        for path, weight in weight_views.WeightViews(self._model).among(self._originals.arrays):
            with self._originals.restored() as state:
                weight_views.hide_array(state, path)
                if not self._is_same(frozenset()):
                    raise CompileError(
                        f"the model reads '{spell(path)}', a NumPy view of '{weight}', which a trace cannot "
                        "follow. Read the tensor, or a copy of the array"
                    )

    def _note_attributes(self, notes: Notes) -> None:
        examples = tree_leaves(self._examples[:2])
        for (position, name), line in self._questions.inputs.attributes.items():
            if hasattr(examples[position], name):
                raise CompileError(
                    f"{_place(line)}: the model reads the attribute '{name}' of an input tensor, which a "
                    "trace cannot follow. Pass it as an argument"
                )
            notes.absent.add((position, name))

    def _note_identities(self, notes: Notes) -> None:
        for count, group in enumerate(self._questions.inputs.groups(notes.distinct)):
            if count >= _MAX_TRIALS or self._digest_joined(group, True) != self._digest_joined(group, False):
                notes.distinct.add(group)

    def _digest_joined(self, group: Sequence[int], as_one_object: bool) -> Any:
        def join(module: nn.Module, args: Any, kwargs: Any) -> Any:
            return inputs.joined((args, kwargs), group, as_one_object=as_one_object)

        try:
            with quietly(), self._model.register_forward_pre_hook(join, prepend=True, with_kwargs=True):
                return digest.of_program(self._export(Questions()))
        except Exception:  # the model refuses these arguments, which equals nothing
            return object()

    def _differs_for(self, route: Path, order: list[Any]) -> bool:
        def reorder(module: nn.Module, args: Any, kwargs: Any) -> Any:
            return arguments.reordered((args, kwargs), route, order)

        with self._model.register_forward_pre_hook(reorder, prepend=True, with_kwargs=True):
            return not self._is_same(frozenset())

    def _is_same(self, opposed: frozenset[Hashable]) -> bool:
        """Tell whether other answers lead to no new question, and to the same program."""
        questions = Questions(opposed)
        try:
            with quietly():
                program = self._export(questions)
        except Exception:  # the model has taken a path that does not suit the example
            return False
        if opposed - {*questions.sizes, *(each.key for each in questions.layouts)}:
            return False
        if questions.decided(program).keys() - self._questions.sizes.keys():
            return False
        if {each.key for each in questions.layouts} - {each.key for each in self._questions.layouts}:
            return False
        self._digest = self._digest or digest.of_program(self._program)
        return bool(digest.of_program(program) == self._digest)

    def _size_assumptions(self) -> list[Assumption]:
        asked = self._questions.sizes
        decided = self._questions.decided(self._program)

        def broken_at(values: Hints) -> frozenset[Hashable]:
            return frozenset(
                k for k, r in decided.items() if not variants.holds_at([Assumption(((r,),), "")], values)
            )

        symbols = {symbol for relation in decided.values() for symbol in relation.symbols}
        outcomes = dict.fromkeys(broken_at({**self._sizes.hints, **f}) for f in self._sizes.trials(symbols))
        harmless: list[frozenset[Hashable]] = []
        harmful = [frozenset([key]) for key in decided if asked[key].is_choice]
        for keys in [keys for keys in outcomes if keys][:_MAX_TRIALS]:
            is_harmless = not any(known <= keys for known in harmful) and self._is_same(keys)
            (harmless if is_harmless else harmful).append(keys)

        # Answers that are harmless one at a time need not be so together, so they share one assumption.
        joint = [key for key in decided if any(key in keys for keys in harmless)]
        assumptions = [
            Assumption(((relation,),), _place(asked[key].line))
            for key, relation in decided.items()
            if key not in joint
        ]
        if joint:
            cases: list[tuple[Relation, ...]] = [
                tuple({decided[key].negated() if key in keys else decided[key]: None for key in joint})
                for keys in (frozenset(), *harmless)
            ]
            assumptions.append(Assumption(tuple(cases), _place(asked[joint[0]].line)))
        return list({each.cases: each for each in reversed(assumptions)}.values())[::-1]

    def _note_layouts(self, notes: Notes) -> None:
        given = user_inputs(self._program)

        def behind(question: LayoutQuestion) -> set[int]:
            ends = range(-len(given), 0) if question.inputs is None else question.inputs
            return {len(given) + end for end in ends if end >= -len(given) and isinstance(given[end], Meta)}

        asked = [question for question in self._questions.layouts if behind(question)]
        if not asked or self._are_harmless(asked):
            return
        for question in asked:
            is_offset = question.method.endswith("storage_offset")
            (notes.exact_offsets if is_offset else notes.exact_strides).update(behind(question))
            if question.method.endswith("is_contiguous") and not question.meta.opaque:
                same = _contiguity_check(question, self._sizes.hints)
                failing = self._sizes.failing(symbols_of(question.meta), same)
                notes.assumptions += [excluding(fixed, _place(question.line)) for fixed in failing]

    def _are_harmless(self, asked: Sequence[LayoutQuestion]) -> bool:
        """As in `if not x.is_contiguous(): x = x.contiguous()`."""
        keys = list({question.key: None for question in asked})
        if 2 ** len(keys) > _MAX_TRIALS or any(question.method != "is_contiguous" for question in asked):
            return False
        subsets = (itertools.combinations(keys, count + 1) for count in range(len(keys)))
        return all(self._is_same(frozenset(subset)) for subset in itertools.chain(*subsets))


def _contiguity_check(question: LayoutQuestion, hints: Hints) -> Callable[[Hints], bool]:
    def answer(values: Hints) -> bool:
        args, kwargs = question.arguments
        return sample(question.meta, values, "meta").is_contiguous(*args, **kwargs)

    return lambda values: answer(values) == answer(hints)


def export_module(
    model: nn.Module, args: Any, kwargs: Any, dynamic_shapes: Any, strict: bool
) -> ExportedProgram:
    """Run torch.export.export. `capture_program` finds the notes again, for as long as the program lives."""

    def trace(args: Any, kwargs: Any, dynamic_shapes: Any) -> Captured:
        return _Inquiry(originals, args, kwargs, dynamic_shapes, strict).run()

    with Originals(model) as originals:
        program, notes = general = trace(args, kwargs, dynamic_shapes)
        notes.required = arguments.required(model, program, args, kwargs)
        variants.add_variants(general, trace, has_python=True)
    notes.extra_state = _extra_state.digests_of(model)
    _notes[program] = notes
    return program


def capture_program(program: ExportedProgram) -> Captured:
    """Of a program that the user has exported, only the operators can be asked."""
    if program in _notes:
        return Captured(program, _notes[program])

    def trace(args: Any, kwargs: Any, dynamic_shapes: Any) -> Captured:
        module = program.module(check_guards=False)
        with torch.no_grad(), modes.without_autocast(), sequences_of_any_length():
            return Captured(torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes), Notes())

    variants.add_variants(general := Captured(program, Notes()), trace, has_python=False)
    return general
