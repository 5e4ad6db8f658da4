"""Calls that eager accepts, although a declared op's verifier or fake tensors see them otherwise."""

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import aten_aot
from support import Function

aten = torch.ops.aten
LABELS = torch.tensor([0, 3, 1, 1, 2])


def loss_gradient(grad, scores, labels):
    return aten.nll_loss_backward(grad, scores, labels, None, 1, -100, torch.tensor(5.0))


def test_only_the_call_that_a_verifier_refuses_falls_back(check):
    def function(grad, scores, labels):
        return loss_gradient(grad, scores, labels), loss_gradient(grad[0], scores, labels)

    compiled = check(function, (torch.ones(1), torch.randn(5, 4), LABELS), may_fall_back=True)
    (fallback,) = compiled.report().fallbacks
    assert "expected 'grad_output' to be a tensor of shape []" in fallback.reason


def test_exported_module_holds_such_a_call_as_a_call(imported):
    text = imported(loss_gradient, torch.ones(1), torch.randn(5, 4), LABELS)
    assert 'aten.call "aten.nll_loss_backward.default"' in text


def test_such_a_call_is_listed_without_fallbacks():
    with pytest.raises(aten_aot.CompileError, match="default would fall back: expected"):
        aten_aot.compile(Function(loss_gradient), (torch.ones(1), torch.randn(5, 4), LABELS), fallback=False)


@pytest.mark.parametrize(("classes", "size"), [(4, None), (4, Dim("classes")), (70_000, None)])
def test_rank_is_eagers(imported, classes, size):
    args = torch.randn(classes), torch.zeros(classes, dtype=torch.int64)
    shapes = [size and {0: size}] * 2
    text = imported(
        lambda x, y: F.multilabel_margin_loss(x, y, reduction="none") * 2, *args, dynamic_shapes=tuple(shapes)
    )
    assert "-> (tensor<f32> {aten.name" in text


def test_dtype_of_mixed_operands_is_eagers(check):
    def function(x, wide, narrow):
        return (
            F.huber_loss(x, wide) * 2,
            F.soft_margin_loss(narrow, x) * 2,
            torch.addr(wide, x[0], x[1]) * 2,
            torch.normal(x, wide.abs()) * 2,
            aten._softmax_backward_data(narrow, narrow, 0, torch.float32),
        )

    args = torch.randn(3, 3), torch.randn(3, 3, dtype=torch.float64), torch.ones(3, 3, dtype=torch.bfloat16)
    check(function, args, may_fall_back=True)


def test_losses_of_one_sample_compile(check):
    def function(x, labels):
        return F.multilabel_margin_loss(x, labels, reduction="none"), F.multi_margin_loss(
            x, labels[0], reduction="none"
        )

    check(function, (torch.randn(4), torch.tensor([2, 0, -1, 1])))


def test_asking_eager_draws_nothing_and_runs_no_custom_operator():
    calls = []
    with torch.library._scoped_library("asked", "FRAGMENT") as library:
        library.define("note(Tensor x) -> Tensor")
        library.impl("note", lambda x: calls.append(x) or x.clone(), "CPU")
        torch.library.register_fake("asked::note", torch.empty_like, lib=library)
        x = torch.ones(3)
        state = torch.get_rng_state()
        aten_aot.compile(Function(lambda x: torch.ops.asked.note(x.bernoulli())), (x,))
    assert not calls and torch.equal(state, torch.get_rng_state())
