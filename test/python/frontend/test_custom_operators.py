"""Operators that users define, which run in eager between kernels."""

import pytest
import torch
from torch import Tensor

import aten_aot
from benchmarks.workloads import Function
from support.round_trips import check_values, decomposed, reloaded

library = torch.library.Library("custom", "FRAGMENT")


def define(schema, fake=None, key="CPU"):
    def register(function):
        name = library.define(schema)
        library.impl(name, function, key)
        if key == "CPU":
            torch.library.register_fake(f"custom::{name}", fake or function, lib=library)
        return getattr(torch.ops.custom, name)

    return register


@torch.library.custom_op("custom::update", mutates_args=("first", "others", "maybe"))
def update(first: Tensor, others: list[Tensor], maybe: Tensor | None, factor: int = 2) -> None:
    first.mul_(factor)
    for other in others:
        other.add_(first.sum())
    if maybe is not None:
        maybe.neg_()


@torch.library.custom_op("custom::bump_then_read", mutates_args=("bumped",))
def bump_then_read(read: Tensor, bumped: Tensor) -> Tensor:
    bumped.add_(1)
    return read * 2


bump_then_read.register_fake(lambda read, bumped: torch.empty_like(read))


@define(
    "mixed(Tensor?[] all, Scalar s, str word, ScalarType? dtype, float[] fs) -> (Tensor, Tensor[], Tensor?)"
)
def mixed(all, s, word, dtype, fs):
    return (all[0] * s * len(word) + sum(fs)).to(dtype), [t.t() * 2 for t in all if t is not None], None


@define("count(Tensor x) -> (SymInt, float)", lambda x: (torch.library.get_ctx().new_dynamic_size(), 1.5))
def count(x):
    return int((x > 0).sum()), 1.5


@define(
    "positive_rows(Tensor x) -> Tensor", lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size(), 6)
)
def positive_rows(x):
    return x[x[:, 0] > 0]


@define("tail(Tensor(a) x) -> Tensor(a)")
def tail(x):
    return x[1:]


@define("doubled(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
def doubled(x, out):
    return out.copy_(x * 2)


@define("other_strides(Tensor x) -> Tensor", torch.empty_like)
def other_strides(x):
    return x.t().contiguous().t()


@define("noise(Tensor like) -> Tensor", torch.empty_like)
def noise(like):
    return torch.rand_like(like)


@define("without_fake(Tensor x) -> Tensor", key="CompositeExplicitAutograd")
def without_fake(x):
    return x.t() * 3


def writes_and_returns_nothing(x):
    y, z = x * 2, x + 1
    update(x[0], [y, z[1:]], None)
    update(y[:, :2], [y[:, 2:4]], z, 3)
    return y + z, positive_rows(x).softmax(1).sum(0)


def takes_and_returns_anything(x):
    first, rest, nothing = mixed([x, None, x + 1], 2.5, "ab", torch.float64, [1.0, 2.0])
    size, factor = count(x)
    return first + 1, rest[1] * 2, nothing, torch.ones(size) * factor, size, without_fake(x) + 1


def aliases(x):
    tail(x).add_(1)
    y = x * 2
    return tail(x), bump_then_read(y, y), y, doubled(x, out=torch.empty(4, 6)) + 1, other_strides(x).exp()


def draws_without_saying_so(x):
    noise(x)
    return noise(x) + x, noise(x) * 2


@pytest.mark.parametrize(
    "fn", [writes_and_returns_nothing, takes_and_returns_anything, draws_without_saying_so]
)
def test_matches_eager(check, fn):
    check(fn, (torch.randn(4, 6),), more_args=[(-torch.rand(4, 6) - 1,)], may_fall_back=True)


def test_views_and_repeated_arguments(target):
    check_values(aliases, (torch.randn(4, 6),), target=target)


def test_decomposed_and_reloaded():
    calls = (torch.randn(4, 6),), (-torch.rand(4, 6) - 1,)
    check_values(writes_and_returns_nothing, *calls, steps=[decomposed, reloaded])


def test_arguments_that_overlap_in_part_in_an_input_with_gaps_are_refused():
    with pytest.raises(
        aten_aot.CompileError, match=r"bump_then_read.*writes 'bumped', which overlaps 'read'"
    ):
        aten_aot.compile(Function(lambda x: bump_then_read(x[:3], x[1:])), (torch.ones(8)[::2],))


def test_operator_that_is_not_registered_at_load_is_named(tmp_path):
    with torch.library._scoped_library("passing", "FRAGMENT") as passing:
        passing.define("twice(Tensor x) -> Tensor")
        passing.impl("twice", lambda x: x * 2, "CompositeExplicitAutograd")
        aten_aot.compile(Function(torch.ops.passing.twice), (torch.ones(2),)).save(tmp_path / "model.aot")
    with pytest.raises(RuntimeError, match=r"'passing::twice.*' is not registered"):
        aten_aot.load(tmp_path / "model.aot")
