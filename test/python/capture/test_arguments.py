"""What a model may read from its arguments besides their values: defaults, order and layout."""

import pytest
import torch
from torch import nn

import aten_aot
from benchmarks.workloads import Function

X = torch.arange(6.0).view(2, 3)


class Scale(nn.Module):
    def forward(self, x, scale=1.0, shift=0, **options):
        return (x * scale + shift) * options.get("sign", 1)


def test_only_a_default_may_be_left_out():
    compiled = aten_aot.compile(Scale(), (X, 2.0), {"shift": 0, "sign": -1})
    torch.testing.assert_close(compiled(X, 2.0, sign=-1), X * -2)
    with pytest.raises(TypeError, match="'scale'"):
        compiled(X, sign=-1)
    with pytest.raises(TypeError, match="'sign'"):
        compiled(X, 2.0)


@pytest.mark.parametrize("strict", [False, True])
def test_order_of_a_dict_is_checked_where_it_matters(strict):
    def fn(walked, named):
        return torch.cat(list(walked[0].values())) + sum(named[key].sum() for key in sorted(named))

    ours, other = {"a": X + 1, "b": X + 2}, {"b": X, "a": -X}
    compiled = aten_aot.compile(Function(fn), ([ours], {"a": X + 3, "b": X + 4}), strict=strict)
    torch.testing.assert_close(compiled([ours], other), fn([ours], other))
    with pytest.raises(
        TypeError, match=r"order of the keys of argument 'args_0.0', which must be \['a', 'b'\]"
    ):
        compiled([other], ours)


def test_order_of_the_later_items_of_a_dict():
    model = Function(lambda d: torch.cat([value for key, value in d.items() if key != "label"]))
    compiled = aten_aot.compile(model, ({"label": X + 1, "b": X + 2, "c": X + 3},))
    with pytest.raises(TypeError, match="order"):
        compiled({"label": X, "c": X, "b": X})


def test_dict_that_is_mapped_may_have_any_order():
    model = Function(lambda d: {key: value * 2 for key, value in d.items()})
    compiled = aten_aot.compile(model, ({"a": X + 1, "b": X + 2},))
    torch.testing.assert_close(compiled({"b": X, "a": -X}), {"b": X * 2, "a": X * -2})


def test_order_of_keyword_arguments(tmp_path):
    class Join(nn.Module):
        def forward(self, gain, **parts):
            return torch.cat(list(parts.values())) * gain

    aten_aot.compile(Join(), (), {"a": X + 1, "gain": X[0] + 1, "b": X + 2}).save(tmp_path / "model.aot")
    compiled = aten_aot.load(tmp_path / "model.aot")
    torch.testing.assert_close(compiled(gain=X[0], a=X, b=-X), Join()(gain=X[0], a=X, b=-X))
    with pytest.raises(TypeError, match="order of the keyword arguments"):
        compiled(gain=X[0], b=X, a=X)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "ask", [lambda x: x.is_contiguous(), lambda x: x.sin().is_contiguous(), lambda x: x.stride(1) == 1]
)
def test_layout_that_the_model_asks_for_is_checked(ask, strict):
    compiled = aten_aot.compile(Function(lambda x: x * 2 if ask(x) else x * 3), (X,), strict=strict)
    torch.testing.assert_close(compiled(X), X * 2)
    with pytest.raises(ValueError, match="expected strides"):
        compiled(X.t().contiguous().t())


def test_layout_is_free_where_the_answer_changes_nothing():
    def fn(x, y):
        return (x if x.is_contiguous() else x.contiguous()) + 1, y + 1

    other = X.t().contiguous().t()
    compiled = aten_aot.compile(Function(fn), (X, X + 1))
    torch.testing.assert_close(compiled(other, other), (X + 1, X + 1))
    compiled = aten_aot.compile(Function(lambda x, y: y * x.stride(0)), (X, X + 1))
    torch.testing.assert_close(compiled(X, other), X * 3)


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: x.as_strided((2,), (1,), 1) * 1,
        lambda x: torch.as_strided_scatter(x, x[:2] * 2, (2,), (1,), 1),
        lambda x: x + x.storage_offset(),
    ],
)
def test_offset_that_the_model_relies_on_is_checked(fn):
    compiled, data = aten_aot.compile(Function(fn), (torch.ones(4),)), torch.arange(8.0)
    torch.testing.assert_close(compiled(data[:4]), fn(data[:4]))
    with pytest.raises(ValueError, match="expected storage offset 0, got 4"):
        compiled(data[4:])


def test_window_without_an_offset_follows_its_input():
    compiled = aten_aot.compile(Function(lambda x: x.as_strided((2,), (2,)) * 1), (torch.ones(4),))
    assert compiled(torch.arange(8.0)[4:]).tolist() == [4, 6]


@pytest.mark.parametrize(
    "fn", [lambda z: (z, z.mH[1:]), lambda z: (z.mul_(2), z.mH[1:]), lambda z: (w := z * 2, w.mH[1:])]
)
def test_conjugate_view_shares_its_base(fn):
    z = torch.randn(2, 3, dtype=torch.complex64)
    want = fn(z.clone())
    base, view = aten_aot.compile(Function(fn), (z,))(z)
    torch.testing.assert_close((base, view), want)
    base.add_(1j)
    assert view.is_conj()
    torch.testing.assert_close(view, base.mH[1:])


def is_same(left, right):
    return left is right


@pytest.mark.parametrize(
    ("test", "strict"),
    [
        (lambda x: x.contiguous() is x, False),
        (lambda x: x.contiguous() is x, True),
        (lambda x: is_same(x, x.contiguous()), False),
        (lambda x: id(x.to(memory_format=torch.contiguous_format)) == id(x.contiguous()), False),
        (lambda x: x.reshape(-1)._base is None, False),
    ],
)
def test_asking_whether_a_copy_was_made_fixes_the_strides(test, strict):
    model, x = Function(lambda x: x * 2 if test(x) else x + 5), torch.randn(3, 3)
    compiled = aten_aot.compile(model, (x,), strict=strict)
    torch.testing.assert_close(compiled(x), model(x))
    with pytest.raises(ValueError, match="expected strides"):
        compiled(x.t())


def test_comparing_with_none_leaves_the_strides_free():
    model, x = Function(lambda x: x.contiguous() * 2 if x is not None else None), torch.randn(3, 3)
    torch.testing.assert_close(aten_aot.compile(model, (x,))(x.t()), model(x.t()))


def test_is_set_to_is_refused():
    with pytest.raises(aten_aot.CompileError, match=r"test_arguments.py:\d+: .*is_set_to"):
        aten_aot.compile(Function(lambda x: x * x.contiguous().is_set_to(x)), (torch.randn(3),))
