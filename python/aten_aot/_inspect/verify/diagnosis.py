"""Goes from a wrong result to its kernel, a reproducer and a workaround."""

import dataclasses
import io
import itertools
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from aten_aot import _arguments, _artifact
from aten_aot._errors import CompileError
from aten_aot._inspect.plan import Node, Plan
from aten_aot._inspect.verify import provenance, transplant
from aten_aot._inspect.verify.artifact import Artifact, Launch
from aten_aot._inspect.verify.divergence import Divergence, find_divergence
from aten_aot._inspect.verify.reference import Reference
from aten_aot._inspect.verify.reproducer import cut_out
from aten_aot._inspect.verify.result import Fault, Kernel, Operator, Reproducer
from aten_aot._inspect.verify.store import Store
from aten_aot._inspect.verify.subject import Subject

REPRODUCER = "reproducer.pt2"


@dataclass(frozen=True)
class Options:
    """How to compile."""

    target: str
    force_fallback: Sequence[str] = ()
    inexact_rewrites: bool = True
    libraries: str = "auto"

    def compile(self, subject: Subject) -> Artifact:
        path = subject.compile(self.target, self.force_fallback, self.inexact_rewrites, self.libraries)
        return Artifact(path, subject)

    def as_arguments(self) -> list[str]:
        forced = [f"--force-fallback={','.join(self.force_fallback)}"] * bool(self.force_fallback)
        exact = ["--no-inexact-rewrites"] * (not self.inexact_rewrites)
        libraries = [f"--libraries={self.libraries}"] * (self.libraries != "auto")
        return [f"--target={self.target}", *forced, *exact, *libraries]


class Diagnosis:
    def __init__(self, subject: Subject, artifact: Artifact, reference: Reference, options: Options) -> None:
        self.notes: list[str] = []
        self._subject, self._artifact, self._reference, self._options = subject, artifact, reference, options

    def run(self, is_fresh: bool, folder: Path | None, imports: Sequence[str]) -> Fault | None:
        """`is_fresh` tells that the artifact has just been compiled from the subject."""
        culprit = None if is_fresh else self._hold_against_fresh_compile()
        found = self._blame_chain(culprit) if culprit else find_divergence(self._subject, self._artifact)
        if found is None:
            self.notes.append("No kernel diverges, so the fault is in what the runtime does between them.")
            return None
        plan = self._artifact.plan
        own = plan.nodes_of(found.launch.step.origins)
        launches = *found.unchecked, found.launch
        everything = plan.nodes_of(list({origin for each in launches for origin in each.step.origins}))
        return Fault(
            _describe(plan, found.launch),
            [_describe(plan, launch) for launch in found.unchecked],
            _evidence(found, culprit is not None),
            self._write_reproducer(everything, found.launch.turn, folder, imports),
            *self._find_workaround(own, everything),
        )

    def _hold_against_fresh_compile(self) -> Launch | None:
        try:
            fresh = self._compile_alike()
        except CompileError as error:
            self.notes.append(f"The model could not be compiled afresh, for comparison: {error}")
            return None
        if mismatches := provenance.find_mismatches(self._subject, self._artifact, fresh):
            self.notes.append(f"The artifact was not compiled from this model: {'; '.join(mismatches)}.")
            return None
        if not self._reference.is_right(fresh.run()):
            self.notes.append("A fresh compile of the model is wrong too.")
            return None
        self.notes.append("A fresh compile of the model is right, so the fault is in this artifact alone.")
        if not transplant.have_same_steps(self._artifact, fresh):
            return None
        return transplant.find_culprit(self._artifact, fresh, self._reference, Store(self._subject.scratch))

    def _compile_alike(self) -> Artifact:
        """An artifact does not record whether it was allowed inexact rewrites, or which libraries."""
        fresh = self._options.compile(self._subject)
        if transplant.have_same_steps(self._artifact, fresh):
            return fresh
        choices = _arguments.LIBRARIES if self._options.target.startswith("cuda") else ["auto"]
        for inexact, libraries in itertools.product((True, False), choices):
            options = dataclasses.replace(self._options, inexact_rewrites=inexact, libraries=libraries)
            if options == self._options:
                continue
            if transplant.have_same_steps(self._artifact, other := options.compile(self._subject)):
                self._options = options
                return other
        return fresh

    def _blame_chain(self, last: Launch) -> Divergence:
        """Only the last link of a chain has results that can be seen."""
        steps = self._artifact.plan.load_steps if last.at_load else self._artifact.plan.steps
        links = (s for s in steps[: last.step.number] if s.chain is not None and s.chain == last.step.chain)
        return Divergence(last, [dataclasses.replace(last, step=link) for link in links])

    def _write_reproducer(
        self, nodes: Sequence[Node], turn: int, folder: Path | None, imports: Sequence[str]
    ) -> Reproducer | None:
        """A failure here must not cost the user the rest of the diagnosis."""
        try:
            program = cut_out(self._subject, {node.id for node in nodes}, turn)
            folder = folder or Path(tempfile.mkdtemp(prefix="aten-aot-reproducer-"))
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / REPRODUCER
            torch.export.save(program, saved := io.BytesIO())
            with _artifact.AtomicFile(path) as file:
                file.write(saved.getbuffer())
            part = Subject({"main": torch.export.load(path)}, "main", self._subject.scratch)
            part.inputs = part.flatten(None, None)
            is_right = Reference(part, with_ties=True).is_right(self._options.compile(part).run())
        except Exception as error:
            self.notes.append(f"There is no reproducer: {error}")
            return None
        arguments = [*self._options.as_arguments(), *(f"--import={name}" for name in imports)]
        command = shlex.join(["aten-aot", "verify", str(path.absolute()), *arguments])
        return Reproducer(str(path), command, not is_right)

    def _find_workaround(self, own: Sequence[Node], everything: Sequence[Node]) -> tuple[list[str], bool]:
        """Try the kernel's operators, and then those of the suspects too."""
        forced: list[str] = []
        for names in filter(None, dict.fromkeys(map(_operator_names, (own, everything)))):
            forced = list(dict.fromkeys([*self._options.force_fallback, *names]))
            try:
                artifact = dataclasses.replace(self._options, force_fallback=forced).compile(self._subject)
            except CompileError as error:
                self.notes.append(f"With {', '.join(names)} left to eager, the compile fails: {error}")
                continue
            if self._reference.is_right(artifact.run()):
                return forced, True
        return forced, False


def _operator_names(nodes: Sequence[Node]) -> tuple[str, ...]:
    """Return them without overloads. Views only count for a kernel that does nothing else."""
    calls = [node for node in nodes if not node.operator.startswith("higher_order.")]
    working = [node for node in calls if not node.is_view] or calls
    return tuple(dict.fromkeys(".".join(node.operator.split(".")[:2]) for node in working))


def _describe(plan: Plan, launch: Launch) -> Kernel:
    step = launch.step
    namesakes = [s.number for s in (plan.load_steps if launch.at_load else plan.steps) if s.name == step.name]
    operators = [Operator(n.id, n.operator, n.module, n.location) for n in plan.nodes_of(step.origins)]
    place = namesakes.index(step.number) + 1, len(namesakes)
    return Kernel(step.name, *place, launch.at_load, step.schedule, operators)


def _evidence(found: Divergence, by_transplant: bool) -> str:
    turn = f" That is in turn {found.launch.turn + 1} of its loop." * (found.launch.turn > 0)
    if by_transplant:
        return f"Its result is the first that spoils a run of the fresh compile.{turn}"
    if found.difference is None:
        return "Every value that could be held against eager's is right. This is the last that could not."
    counts = f"{found.difference.mismatched} of {found.difference.count} elements mismatch"
    return f"The first wrong value is that of {found.node}: {counts}; {found.difference.reason}.{turn}"
