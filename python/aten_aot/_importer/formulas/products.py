"""Products of several matrices, and distances between rows."""

import math
import string
from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, computes
from aten_aot._torch.operators import decomposition


@computes(aten.addmv.default)
def addmv(self: Tensor, mat: Tensor, vec: Tensor, beta: Any, alpha: Any) -> Any:
    if alpha == 0 and self.dtype in (torch.float32, torch.float64):
        mat, vec = torch.zeros_like(mat), torch.zeros_like(vec)  # eager's BLAS does not read them
    return decomposition(aten.addmv.default)(self, mat, vec, beta, alpha)


@computes(aten.addbmm.default)
def addbmm(self: Tensor, batch1: Tensor, batch2: Tensor, beta: Any, alpha: Any) -> Tensor:
    return torch.addmm(self, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta=beta, alpha=alpha)


@computes(aten._trilinear.default)
def trilinear(*arguments: Any) -> Tensor:
    factors, (*missing, summed, _) = arguments[:3], arguments[3:]
    rank = factors[0].dim() + len(missing[0])

    def letters_without(dims: list[int]) -> str:
        left_out = {dim % rank for dim in dims}
        return "".join(string.ascii_letters[dim] for dim in range(rank) if dim not in left_out)

    first, second, third, result = map(letters_without, (*missing, summed))
    # In two steps, since einsum would choose their order by the sizes.
    kept = "".join(sorted(set(first + second) & set(third + result)))
    partial = torch.einsum(f"{first},{second}->{kept}", factors[0], factors[1])
    return torch.einsum(f"{kept},{third}->{result}", partial, factors[2])


def _measure(differences: Tensor, p: float) -> Tensor:
    if p == 0:
        return differences.abs().ceil().clamp_max(1).sum(-1)
    norm: Tensor = torch.linalg.vector_norm(differences, p, dim=-1)
    return norm


@computes(aten._cdist_forward.default)
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    differences = x1.unsqueeze(-2) - x2.unsqueeze(-3)
    if math.isinf(p):
        # Eager starts from 0 and takes what is greater, which no NaN is.
        differences = aten.constant_pad_nd(differences.masked_fill(differences.isnan(), 0), [0, 1])
    return _measure(differences, p)


@computes(aten._pdist_forward.default)
def pdist(self: Tensor, p: float) -> Tensor:
    count = self.shape[0]
    # Counted from the end, the pairs of the last rows come first: 1 of them, then 2, and so on.
    remaining = torch.arange(count * (count - 1) // 2, device=self.device).flip(0)
    back = (((8 * remaining + 1).double().sqrt() - 1) / 2).long()
    first, second = count - 2 - back, count - 1 - (remaining - back * (back + 1) // 2)
    differences = self.index_select(0, first) - self.index_select(0, second)
    return _measure(aten.constant_pad_nd(differences, [0, 1]) if math.isinf(p) else differences, p)
