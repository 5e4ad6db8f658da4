"""Runs both sides and judges them, for `aten_aot.verify` and for the command."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from aten_aot import _arguments, _capture, _locks, _native
from aten_aot._compiled import CompiledModel
from aten_aot._inspect.accuracy import compare
from aten_aot._inspect.copies import duplicate
from aten_aot._inspect.inputs import read_inputs
from aten_aot._inspect.verify import storage
from aten_aot._inspect.verify.artifact import Artifact
from aten_aot._inspect.verify.diagnosis import Diagnosis, Options
from aten_aot._inspect.verify.reference import Reference
from aten_aot._inspect.verify.result import Comparison, Verification
from aten_aot._inspect.verify.subject import Outcome, Subject, same_conditions
from aten_aot._scratch import Scratch
from aten_aot._torch.recurrent import sequences_of_any_length
from aten_aot._torch.trees import tree_leaves


@dataclasses.dataclass(frozen=True)
class Request:
    """The options of the command, which are those of `verify` and two more."""

    artifact: CompiledModel | Path | None = None
    target: str | None = None
    entry_point: str | None = None
    force_fallback: Sequence[str] = ()
    inexact_rewrites: bool = True
    libraries: str = "auto"
    reproducer: Path | None = None
    inputs_file: Path | None = None
    imports: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.target is not None:
            _arguments.check_target(self.target)
        _arguments.check_libraries(self.libraries)
        chooses = self.target or self.force_fallback or not self.inexact_rewrites or self.libraries != "auto"
        if self.artifact is not None and chooses:
            raise ValueError(
                "an artifact is compiled already, so it takes no target or other compiler option"
            )
        if self.reproducer is not None and self.reproducer.exists() and not self.reproducer.is_dir():
            raise NotADirectoryError(f"cannot write a reproducer into {self.reproducer}: it is not a folder")


def check_module(
    model: torch.nn.Module, request: Request, args: Any, kwargs: Any, dynamic_shapes: Any, strict: bool
) -> Verification:
    examples = _arguments.examples_for(model, args, kwargs)
    own_results = _run_module(model, args or (), kwargs or {})
    with _locks.one_trace_at_a_time(), sequences_of_any_length():
        program = _capture.export_module(model, examples[0], examples[1], dynamic_shapes, strict)
    return check(program, request, args, kwargs, own_results)


def _run_module(module: torch.nn.Module, args: Any, kwargs: Any) -> list[Any] | None:
    """Return the flat results of a copy, or None if there can be no copy."""
    with same_conditions():
        try:
            module, (args, kwargs) = copy.deepcopy(module), duplicate((args, dict(kwargs)))
        except Exception:  # it holds a lock, a file or a tensor that is no leaf
            return None
    with same_conditions():
        return tree_leaves(module(*args, **kwargs))


def check(
    model: ExportedProgram | Mapping[str, ExportedProgram],
    request: Request,
    args: tuple[Any, ...] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    own_results: Sequence[Any] | None = None,
) -> Verification:
    """`own_results` are those of the module that was exported."""
    with Scratch() as scratch:
        path = request.artifact
        if isinstance(path, CompiledModel):
            path.new_instance().save(saved := scratch.new_file())
            path = saved
        subject = Subject(*_choose_entry(model, request.entry_point, path), scratch)
        if request.inputs_file is None:
            subject.inputs = subject.flatten(args, kwargs)
        if path is None:
            options = Options(
                request.target or subject.device.type,
                request.force_fallback,
                request.inexact_rewrites,
                request.libraries,
            )
            artifact = options.compile(subject)
        else:
            artifact = Artifact(path, subject)
            options = Options(artifact.plan.target, artifact.model.force_fallback)
        if request.inputs_file is not None:
            inputs = read_inputs(request.inputs_file, artifact.model, subject.entry, subject.device)
            subject.inputs = subject.in_example_layouts(inputs)
            artifact = Artifact(artifact.path, subject)  # the inputs may choose a variant
        return _judge(subject, artifact, options, request, own_results)


def _choose_entry(
    model: ExportedProgram | Mapping[str, ExportedProgram], entry: str | None, artifact: Path | None
) -> tuple[Mapping[str, ExportedProgram], str]:
    """A single program stands for whichever entry point of the artifact is meant."""
    programs = _arguments.entry_points(model)
    if artifact is not None:
        entry = _native.Model.load(artifact, defer=True).entry_point_name(entry)
        if isinstance(model, ExportedProgram):
            return {entry: model}, entry
    elif entry is None:
        entry = next(iter(programs)) if len(programs) == 1 else "main"
    if entry not in programs:
        raise ValueError(f"the model has no entry point '{entry}', only {', '.join(programs)}")
    return programs, entry


def _judge(
    subject: Subject,
    artifact: Artifact,
    options: Options,
    request: Request,
    own_results: Sequence[Any] | None,
) -> Verification:
    got = artifact.run()  # first, for its clear errors about inputs
    reference = Reference(subject)
    found = Verification(artifact.plan.target, artifact.is_simulated, reference.judge(got))
    if not found.ok and reference.may_have_ties:
        reference = Reference(subject, with_ties=True)
        found = dataclasses.replace(found, comparisons=reference.judge(got))
    notes = []
    if reference.wide_failure:
        notes.append(f"The run in f64 failed, so fixed tolerances decide: {reference.wide_failure}")
    if not found.ok:
        diagnosis = Diagnosis(subject, artifact, reference, options)
        fault = diagnosis.run(request.artifact is None, request.reproducer, request.imports)
        found, notes = dataclasses.replace(found, fault=fault), notes + diagnosis.notes
    elif own_results is not None and (lost := _lost_in_export(subject, own_results, reference.eager, got)):
        notes.append("The compiled model follows the exported program, but that differs from the module.")
        comparisons = [lost.get((each.kind, each.name), each) for each in found.comparisons]
        found = dataclasses.replace(found, comparisons=comparisons)
    comparisons = [_with_place(each, got, reference.eager) for each in found.comparisons]
    return dataclasses.replace(found, comparisons=comparisons, notes=notes)


def _with_place(comparison: Comparison, got: Outcome, eager: Outcome) -> Comparison:
    """The right elements in another place are a fault too, although no kernel is to blame for it."""
    name, difference = comparison.name, comparison.difference
    if comparison.kind != "result" or difference.verdict == "fault":
        return comparison
    if (
        name in got.places
        and name in eager.places
        and (reason := storage.explain(got.places[name], eager.places[name]))
    ):
        return Comparison("result", name, dataclasses.replace(difference, verdict="fault", reason=reason))
    return comparison


def _lost_in_export(
    subject: Subject, own_results: Sequence[Any], eager: Outcome, got: Outcome
) -> dict[tuple[str, str], Comparison]:
    """Export bakes in what Python computes, and misses a branch that only tracing takes."""
    return {
        ("result", name): Comparison("result", name, compare(got["result", name], own))
        for name, own in zip(subject.result_names, own_results, strict=False)
        if compare(eager["result", name], own).verdict == "fault"
    }
