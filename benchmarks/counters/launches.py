"""The launches of whole models, beside the ops that eager runs."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..case import Case
from .calls import Cell, Row, step_kinds

# These only allocate or describe memory, and are not marked as views.
NO_COMPUTE = {"_unsafe_view", "empty", "empty_like", "empty_strided", "new_empty", "_local_scalar_dense"}


def count_launches(case: Case) -> Row:
    import aten_aot

    compiled = aten_aot.compile(case.export(), target=case.settings.target)
    kinds = [kind for kind in step_kinds(compiled) if kind != "copy"]
    with torch.no_grad(), _ComputeCounter() as eager:
        case.module(*case.args)
    return {
        "kernels": Cell(str(kinds.count("kernel"))),
        "library calls": Cell(str(kinds.count("library"))),
        "fallbacks": Cell(str(kinds.count("fallback")), "fallback" not in kinds),
        "total": Cell(str(len(kinds))),
        "eager's compute ops": Cell(str(eager.count)),
    }


class _ComputeCounter(TorchDispatchMode):
    """Counts the ops that reach a back end and touch elements."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += not func.is_view and func.overloadpacket.__name__ not in NO_COMPUTE
        return func(*args, **(kwargs or {}))
