"""Tensors that may have been one before their programs were saved and loaded, which gives each new memory.

Only storage makes two tensors one. Where it cannot tell, the user does, with `same_model`.
"""

import itertools
from collections.abc import Hashable, Iterator, Mapping

import torch

from aten_aot._errors import CompileError
from aten_aot._importer.meta import meta_of
from aten_aot._importer.overlaps import addresses_of, memory_of
from aten_aot._importer.program import Program
from aten_aot._importer.weights import Role, Weights, bytes_of, has_data, identity, role_of
from aten_aot._torch.tensors import bytes_in


def _same_content(left: torch.Tensor, right: torch.Tensor) -> bool:
    if identity(left) == identity(right):
        return True
    return (left.dtype, left.shape) == (right.dtype, right.shape) and torch.equal(
        bytes_of(left), bytes_of(right)
    )


def _weights_of(program: Program) -> dict[str, tuple[torch.Tensor, Role]]:
    roles = {str(spec.target): role_of(spec) for spec in program.inputs}
    named = program.weights.items()
    return {name: (tensor, roles.get(name, Role.CONSTANT)) for name, tensor in named if has_data(tensor)}


def _was_loaded(tensor: torch.Tensor) -> bool:
    """What torch.export.load makes is a window on a file's bytes, and so cannot be resized."""
    return not tensor.untyped_storage().resizable()


def _saved_views(program: Program) -> Iterator[tuple[torch.Tensor, str, torch.Tensor]]:
    """Yield each constant that was loaded with a copy of all of a weight's storage, and that weight."""
    weights = _weights_of(program)
    sources = {name: tensor for name, (tensor, role) in weights.items() if role >= Role.BUFFER}
    placeholders = zip(program.module.graph.find_nodes(op="placeholder"), program.inputs, strict=True)
    literals = {
        spec.target
        for node, spec in placeholders
        if all(user.target is torch.ops.aten.lift_fresh_copy.default for user in node.users)
    }
    for own_name, (constant, role) in weights.items():
        if role >= Role.BUFFER or own_name in literals or not _was_loaded(constant):
            continue
        content = bytes_in(constant.untyped_storage())
        is_whole = role == Role.CONSTANT and constant.nbytes == len(content)
        if is_whole and torch.equal(content[constant.itemsize :], content[: -constant.itemsize]):
            continue  # all zeros or all ones, as many unrelated tensors begin
        twins = [
            name for name, each in sources.items() if torch.equal(bytes_in(each.untyped_storage()), content)
        ]
        if twins and all(memory_of(sources[name]) != memory_of(constant) for name in twins):
            yield constant, twins[0], sources[twins[0]]


def _foreign_views(program: Program) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Yield each constant in a weight's memory that has another storage, as after NumPy, and a true view."""
    weights = _weights_of(program)
    sources = [
        (name, tensor, addresses_of(tensor))
        for name, (tensor, role) in weights.items()
        if role >= Role.BUFFER
    ]
    for own_name, (constant, role) in weights.items():
        span = addresses_of(constant)
        for name, weight, other in sources if role < Role.BUFFER else ():
            is_apart = max(span.start, other.start) >= min(span.stop, other.stop)
            if is_apart or memory_of(weight) == memory_of(constant):
                continue
            storage = weight.untyped_storage()
            offset, misalignment = divmod(span.start - storage.data_ptr(), constant.itemsize)
            if misalignment or offset < 0 or span.stop > storage.data_ptr() + storage.nbytes():
                raise CompileError(f"'{own_name}' overlaps '{name}' in memory. Make one a view of the other")
            yield constant, constant.new_empty(0).set_(storage, offset, constant.shape, constant.stride())


class Namesakes:
    def __init__(self, programs: Mapping[str, Program], same_model: bool | None) -> None:
        self._programs, self._same_model = programs, same_model
        self._replacements: dict[Hashable, torch.Tensor] = {}
        # The constants that a swap must not leave behind, and the weight that each may have been a view of.
        self.doubtful: dict[Hashable, str] = {}
        for program in programs.values():
            self._replacements |= {identity(constant): view for constant, view in _foreign_views(program)}
        if same_model:
            self._join_entry_points()
        for program in programs.values() if same_model is not False else ():
            for constant, name, weight in _saved_views(program):
                if same_model:
                    storage, meta = self.resolve(weight).untyped_storage(), meta_of(constant)
                    view = constant.new_empty(0).set_(storage, meta.offset, meta.sizes, meta.strides)
                    self._replacements[identity(constant)] = view
                else:
                    self.doubtful[identity(constant)] = name

    def resolve(self, tensor: torch.Tensor) -> torch.Tensor:
        return self._replacements.get(identity(tensor), tensor) if has_data(tensor) else tensor

    def refuse_doubtful_state(self, weights: Weights) -> None:
        """Whether two entry points share a buffer decides their answers, so it is never guessed."""
        if self._same_model is not None or len(self._programs) < 2:
            return
        described = {entry: _weights_of(program) for entry, program in self._programs.items()}
        for (first, ours), (second, theirs) in itertools.combinations(described.items(), 2):
            pairs = [(name, *ours[name], theirs[name][0]) for name in ours if name in theirs]
            doubtful = [
                name
                for name, left, _, right in pairs
                if identity(left) != identity(right)
                and (weights.is_written(left) or weights.is_written(right))
                and (_same_content(left, right) or (_was_loaded(left) and _was_loaded(right)))
            ]
            if doubtful and all(_same_content(a, b) for _, a, role, b in pairs if role == Role.PARAMETER):
                raise CompileError(
                    f"'{first}' and '{second}' each have a tensor '{doubtful[0]}' that is written. "
                    "Pass same_model=True if they are to share their weights and state, as "
                    "programs of one model that were saved apart do, or else same_model=False"
                )

    def _join_entry_points(self) -> None:
        earlier: dict[str, tuple[str, torch.Tensor]] = {}
        for entry, program in self._programs.items():
            for name, (tensor, role) in _weights_of(program).items():
                other, first = earlier.setdefault(name, (entry, tensor))
                if _same_content(first, tensor):
                    self._replacements[identity(tensor)] = first
                elif role != Role.LITERAL:
                    raise CompileError(
                        f"'{name}' differs between '{other}' and '{entry}', although same_model is True"
                    )
