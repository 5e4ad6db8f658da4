"""The limits of docs/limits.md that can be checked before the slow work of an export or an import."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule

from aten_aot._errors import CompileError
from aten_aot._torch import trees

MAX_RANK = 64
MAX_OPS = 500_000
MAX_NESTING = 64


def check_nesting(depth: int, what: str) -> None:
    if depth > MAX_NESTING:
        raise CompileError(f"{what} may nest at most {MAX_NESTING} deep")


def check_examples(args: Iterable[Any] | None, kwargs: Mapping[str, Any] | None) -> None:
    """Goes level by level, since PyTorch's own traversals would exhaust Python's stack."""
    level, depth = [*(args or ()), *(kwargs or {}).values()], 0
    while containers := {id(value): value for value in level if not trees.tree_is_leaf(value)}:
        check_nesting(depth := depth + 1, "an argument")
        level = [child for value in containers.values() for child in trees.take_apart(value)[0]]


def check_programs(programs: Iterable[ExportedProgram]) -> None:
    modules = [module for program in programs for module in program.graph_module.modules()]
    nodes = [node for module in modules if isinstance(module, GraphModule) for node in module.graph.nodes]
    if len(nodes) > MAX_OPS:
        raise CompileError(f"a model may have at most {MAX_OPS:,} ops, but this one has {len(nodes):,}")
    for node in nodes:
        value = node.meta.get("val")
        if isinstance(value, torch.Tensor) and value.dim() > MAX_RANK:
            raise CompileError(
                f"a tensor may have rank at most {MAX_RANK}, but '{node.name}' has {value.dim()}"
            )
