"""What a model may ask of its inputs as Python objects: whether two are one, and their attributes."""

import pytest
import torch
from torch import nn
from torch.export import Dim

import aten_aot
from benchmarks.workloads import Function

A, B, C = torch.arange(18.0).view(3, 2, 3).clone().unbind()


def same(a, b):
    return a is b


def reloaded(compiled, folder):
    compiled.save(folder / "model.aot")
    return aten_aot.load(folder / "model.aot")


@pytest.mark.parametrize(
    "fn",
    [
        lambda a, b: a + 1 if a is b else a - b,
        lambda a, b: a + 1 if same(a, b) else a - b,
        lambda a, b: a * len({id(a), id(b)}),
        lambda a, b: a * len({a, b}),
        lambda a, b: a * {a: 2}.get(b, 3),
    ],
)
def test_one_tensor_is_refused_where_identity_matters(fn, tmp_path):
    compiled = reloaded(aten_aot.compile(Function(fn), (A, B)), tmp_path)
    torch.testing.assert_close(compiled(B, C), fn(B, C))
    with pytest.raises(ValueError, match="are one tensor"):
        compiled(A, A)


def test_only_the_set_that_matters_is_refused():
    def fn(a, rest):
        return a + 1 if a is rest["b"] and a is rest["c"] else a - rest["b"] * rest["c"]

    compiled = aten_aot.compile(Function(fn), (A, {"b": B, "c": C}))
    torch.testing.assert_close(compiled(A, {"b": A, "c": C}), fn(A, {"b": A, "c": C}))
    with pytest.raises(ValueError, match="are one tensor"):
        compiled(A, {"c": A, "b": A})


def test_a_harmless_test_of_identity_is_allowed():
    def fn(a, b):
        return a.sin() + (a if a is b else b).sum(0)

    sizes = (({0: Dim.DYNAMIC}, {0: Dim.DYNAMIC}),)
    compiled = aten_aot.compile(Function(fn), (A, torch.cat([B, C])), dynamic_shapes=sizes)
    torch.testing.assert_close(compiled(A, A), fn(A, A))


@torch.no_grad()
def test_attention_takes_one_tensor_thrice():
    layer = nn.MultiheadAttention(3, 1).eval()
    torch.testing.assert_close(aten_aot.compile(layer, (A, B, C))(A, A, A), layer(A, A, A))


@pytest.mark.parametrize(
    "fn", [lambda x: x * getattr(x, "scale", 1), lambda x: x * x.scale if hasattr(x, "scale") else x + 0]
)
def test_an_attribute_of_an_input_is_never_ignored(fn, tmp_path):
    marked, other = A.clone(), A.clone()
    marked.scale, other.label = 5, "unread"
    with pytest.raises(aten_aot.CompileError, match=r"test_inputs.py:\d+: .*'scale'"):
        aten_aot.compile(Function(fn), (marked,))
    compiled = reloaded(aten_aot.compile(Function(fn), (A,)), tmp_path)
    torch.testing.assert_close(compiled(other), A)
    with pytest.raises(ValueError, match="'scale'"):
        compiled(marked)
