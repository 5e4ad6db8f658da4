"""Losses whose decompositions in PyTorch miss an error, a NaN or an overflow of eager's."""

from typing import Any

import torch
from torch import Tensor

from aten_aot._importer.formulas.common import aten, checked, computes
from aten_aot._torch.operators import decomposition

_NONE, _MEAN, _SUM = range(3)


def _reduce(losses: Tensor, reduction: int) -> Tensor:
    return losses if reduction == _NONE else losses.mean() if reduction == _MEAN else losses.sum()


def _hinge(excess: Tensor) -> Tensor:
    """Unlike relu, this takes a NaN for 0."""
    return torch.where(excess > 0, excess, 0)


@computes(aten.soft_margin_loss.default)
def soft_margin_loss(self: Tensor, target: Tensor, reduction: int) -> Tensor:
    """Eager rounds after each step, so the exponential of an f16 overflows early."""
    return _reduce((-self * target).to(self.dtype).exp().log1p(), reduction)


@computes(aten.binary_cross_entropy.default)
def binary_cross_entropy(self: Tensor, target: Tensor, weight: Tensor | None, reduction: int) -> Any:
    is_valid = ((self >= 0) & (self <= 1)).all() & ((target >= 0) & (target <= 1)).all()
    loss = decomposition(aten.binary_cross_entropy.default)(self, target, weight, reduction)
    return checked(loss, is_valid, "aten.binary_cross_entropy: expected elements between 0 and 1")


@computes(aten.multi_margin_loss.default)
def multi_margin_loss(
    self: Tensor, target: Tensor, p: int, margin: float, weight: Tensor | None, reduction: int
) -> Tensor:
    scores, labels = torch.atleast_2d(self), target.reshape(-1, 1)
    terms = _hinge(margin - scores.gather(1, labels) + scores) ** p
    if weight is not None:
        terms = torch.where(terms > 0, terms * weight[labels], 0)
    is_label = torch.arange(scores.shape[1], device=self.device) == labels
    losses = terms.masked_fill(is_label, 0).mean(1)
    return _reduce(losses if target.dim() else losses.squeeze(0), reduction)


@computes(aten.multilabel_margin_loss_forward.default)
def multilabel_margin_loss(self: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    """A row's labels end at its first -1."""
    scores, labels = torch.atleast_2d(self), torch.atleast_2d(target)
    classes = scores.shape[1]
    message = "aten.multilabel_margin_loss: expected labels from -1 to the last class"
    labels = checked(labels, (labels >= -1) & (labels < classes), message)
    is_before_end = (labels < 0).cumsum(1) == 0
    labels = labels.clamp(0, classes - 1)
    is_label = torch.zeros_like(scores).scatter_add(1, labels, is_before_end.to(self.dtype)) > 0
    terms = _hinge(1 - scores.gather(1, labels).unsqueeze(2) + scores.unsqueeze(1))
    losses = torch.where(is_before_end.unsqueeze(2) & ~is_label.unsqueeze(1), terms, 0).sum((1, 2)) / classes
    losses = losses if self.dim() == 2 else losses.squeeze(0)
    return _reduce(losses, reduction), is_label.to(self.dtype).reshape(target.shape)
