"""Tells whether an artifact was compiled from the model at hand."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from aten_aot import _artifact, _safetensors
from aten_aot._inspect.copies import is_plain
from aten_aot._inspect.plan import Plan
from aten_aot._inspect.verify.artifact import Artifact
from aten_aot._inspect.verify.subject import Subject

_SYMBOL = re.compile(r"\b[su]\d+\b")
_LISTED = 5


def digest(tensor: Tensor) -> bytes:
    return hashlib.sha256(_safetensors.content_of(tensor)).digest()


def find_mismatches(subject: Subject, artifact: Artifact, fresh: Artifact) -> list[str]:
    """Say how the artifact's source differs from the model, of which `fresh` is a compile."""
    found = []
    if nodes := _other_nodes(artifact.plan, fresh.plan):
        found.append(f"its graph differs at {_some(nodes)}")
    if lost := _blobs(fresh.path) - _blobs(artifact.path):
        weights = subject.program.weights.items()
        stored = ((name, x) for name, x in weights if isinstance(x, torch.Tensor) and is_plain(x))
        if names := [name for name, weight in stored if digest(weight) in lost]:
            found.append(f"it has other values for {_some(names)}")
    return found


def _some(items: Sequence[str]) -> str:
    more = len(items) - _LISTED
    return ", ".join(items[:_LISTED]) + f" and {more} more" * (more > 0)


def _other_nodes(given: Plan, wanted: Plan) -> list[str]:
    # An export with dynamic sizes spells the same calls otherwise, and has more that only handle sizes.
    is_static = not any(_SYMBOL.search(n.results) for plan in (given, wanted) for n in plan.nodes.values())
    has, wants = (
        {n.id: n.operator + n.arguments * is_static for n in plan.nodes.values() if "T(" in n.results}
        for plan in (given, wanted)
    )
    return [name for name in wants | has if has.get(name) != wants.get(name)]


def _blobs(path: Path) -> set[bytes]:
    """Return the digest of each weight and each piece of code."""
    with path.open("rb") as file:
        digests = set()
        for offset, size in _artifact.list_blobs(path):
            file.seek(offset)
            digests.add(hashlib.sha256(file.read(size)).digest())
        return digests
