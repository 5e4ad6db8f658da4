"""Dynamic sizes, and the checks that they become."""

import io
import re

import pytest
import torch
from torch import nn
from torch.export import Dim

import aten_aot
from benchmarks.workloads import Function

REFUSED = (ValueError, RuntimeError)


def reloaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    return torch.export.load(file)


class Pair(nn.Module):
    def forward(self, x, y):
        return x.sum() + y.sum()


def pair(x_size, y_size, example):
    args = tuple(map(torch.ones, example))
    return aten_aot.compile(Pair(), args, dynamic_shapes=({0: x_size}, {0: y_size}))


def test_range_from_two_admits_zero_and_one():
    compiled = pair(Dim("a", min=2, max=8), Dim("b", min=3), (4, 5))
    for size in (0, 1, 8):
        assert compiled(torch.ones(size), torch.ones(3)) == size + 3
    with pytest.raises(REFUSED, match=r"\bx\b.*9"):
        compiled(torch.ones(9), torch.ones(3))
    with pytest.raises(REFUSED, match=r"\by\b.*2"):
        compiled(torch.ones(2), torch.ones(2))


def test_equal_sizes_are_checked():
    n = Dim("n")
    with pytest.raises(REFUSED, match=r"y\.size\(0\) must equal x\.size\(0\)"):
        pair(n, n, (4, 4))(torch.ones(5), torch.ones(6))


def test_size_known_only_from_a_multiple():
    n = Dim("n", min=2, max=32)
    compiled = pair(49 * n, n + 1, (147, 4))
    assert compiled(torch.ones(98), torch.ones(3)) == 101
    with pytest.raises(REFUSED, match=r"x\.size\(0\) must equal 49\*n for an integer n"):
        compiled(torch.ones(99), torch.ones(3))
    with pytest.raises(REFUSED, match=r"y\.size\(0\) must equal x\.size\(0\)/49 \+ 1"):
        compiled(torch.ones(98), torch.ones(4))


@pytest.mark.parametrize("prepare", [lambda program: program, reloaded], ids=["fresh", "reloaded"])
@pytest.mark.parametrize("strict", [False, True])
def test_guards_name_their_inputs(prepare, strict):
    class Model(nn.Module):
        def forward(self, x, *rest):
            if x.shape[0] % 2 == 0 and rest[0]["a"].shape[0] > max(x.shape[0], 3) * 1.5:
                return x.reshape(2, -1) + 1
            return x

    shapes = {"x": {0: Dim.DYNAMIC}, "rest": ({"a": {0: Dim.DYNAMIC}},)}
    args = torch.ones(6), {"a": torch.ones(20)}
    compiled = aten_aot.compile(
        prepare(torch.export.export(Model(), args, dynamic_shapes=shapes, strict=strict))
    )
    assert compiled(torch.ones(8), {"a": torch.ones(13)}).shape == (2, 4)
    with pytest.raises(REFUSED, match=r"x\.size\(0\) % 2 == 0"):
        compiled(torch.ones(7), {"a": torch.ones(20)})
    with pytest.raises(REFUSED, match=r"rest_0\.a\.size\(0\)"):
        compiled(torch.ones(8), {"a": torch.ones(12)})


def test_arithmetic_on_sizes(check):
    def fn(x):
        n = x.shape[0]
        return x / n**0.5, x[: (n + 1) // 2] * (n % 3), torch.arange(torch.sym_min(n, 7)), n * 2, n / 4, n > 5

    more = tuple((torch.randn(n),) for n in (4, 9))
    check(fn, (torch.randn(6),), dynamic_shapes=({0: Dim.DYNAMIC},), more_args=more, may_fall_back=True)


def test_writes_and_shared_results_with_dynamic_sizes(check):
    def fn(x):
        x[1:].t()[0].add_(1)
        return x[-1], (x * 2)[:, 1:]

    shapes = ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},)
    check(fn, (torch.randn(5, 6),), dynamic_shapes=shapes, more_args=((torch.randn(7, 4),),), exact=True)


def test_example_with_gaps_and_dynamic_sizes(check):
    more = ((torch.randn(9, 30),),)
    shapes = ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},)
    check(lambda x: x * 2, (torch.randn(5, 12)[1:, 2:7],), dynamic_shapes=shapes, more_args=more, exact=True)


def test_dynamic_integer_input():
    class Model(nn.Module):
        def forward(self, x, count):
            return x.expand(count, 3) * count

    compiled = aten_aot.compile(Model(), (torch.ones(3), 4), dynamic_shapes=(None, Dim.DYNAMIC))
    assert torch.equal(compiled(torch.ones(3), 6), torch.full((6, 3), 6.0))


def test_sizes_and_numbers_that_depend_on_data(check):
    def fn(x):
        kept = x[x > 0]
        return kept.relu().reshape(-1, 1) * x.max().item(), kept.shape[0] + 1, (x.sum() > 0).item()

    check(fn, (torch.randn(9),), more_args=((-torch.ones(9),), (torch.ones(9),)), may_fall_back=True)


@pytest.mark.parametrize("prepare", [lambda program: program, reloaded], ids=["fresh", "reloaded"])
@pytest.mark.parametrize("condition", [lambda n: n >= 3, lambda n: n == 4, lambda n: n % 4 == 0])
def test_assertions_hold_at_run_time(prepare, condition):
    def fn(count):
        n = count.item()
        torch._check(condition(n))
        return torch.ones(n)

    compiled = aten_aot.compile(prepare(torch.export.export(Function(fn), (torch.tensor(4),))))
    assert torch.equal(compiled(torch.tensor(4)), torch.ones(4))
    with pytest.raises(REFUSED, match=r"at least 3|assert"):
        compiled(torch.tensor(2))


def test_import_leaves_the_programs_shape_environment_alone(imported):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Softshrink())
    program = torch.export.export(model, (torch.randn(2, 3, 5, 5),), dynamic_shapes=({0: Dim("n", max=64)},))
    env = program.graph.find_nodes(op="placeholder")[-1].meta["val"].shape[0].node.shape_env
    before = list(env.guards), dict(env.var_to_range), dict(env.replacements)
    imported(program)
    assert (env.guards, env.var_to_range, env.replacements) == before


def test_each_size_has_its_example_unless_it_depends_on_data(imported):
    n = Dim("n", max=64)
    shapes = {0: n}, {0: 2 * n + 1}
    text = imported(lambda x, y: (x[x > 0].exp(), y), torch.randn(5), torch.randn(11), dynamic_shapes=shapes)
    sizes = dict(re.findall(r"aten.sym_size (%\w+)\[0\]([^:]*):", text))
    assert sizes.pop("%arg0").strip() == "{max = 64, example = 5}"
    assert sizes.pop("%arg1").endswith("example = 11} ")
    assert sizes and not any("example" in attributes for attributes in sizes.values())
