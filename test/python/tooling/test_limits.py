"""The limits that Python checks, and arithmetic that overflows. test/Tools/limits.test has the compiler's."""

import re
from pathlib import Path

import pytest
import torch

import aten_aot
from aten_aot import _compiler, _limits
from benchmarks.workloads import Function

ROOT = Path(__file__).parents[3]


def nested(value, depth):
    for level in range(depth):
        value = [value] if level % 2 else {"key": value}
    return value


def innermost(value):
    while not isinstance(value, torch.Tensor):
        value = value[0] if isinstance(value, list) else value["key"]
    return value


def test_python_and_the_compiler_agree():
    header = (ROOT / "include/aten-aot/Dialect/ATen/Limits.h").read_text().replace("'", "")
    stated = {name: int(value) for name, value in re.findall(r"(kMax\w+) = (\d+)", header)}
    assert (stated["kMaxRank"], stated["kMaxOps"]) == (_limits.MAX_RANK, _limits.MAX_OPS)


def test_the_deepest_nesting_works():
    x = torch.randn(3)
    model = Function(lambda tree: nested(-innermost(tree), 64))
    assert torch.equal(innermost(aten_aot.compile(model, (nested(x, 63),))(nested(x, 63))), -x)


@pytest.mark.parametrize("depth", [65, 100_000])
def test_a_deeper_argument_is_refused(depth):
    with pytest.raises(aten_aot.CompileError, match="an argument may nest at most 64 deep"):
        aten_aot.compile(Function(innermost), (nested(torch.ones(1), depth),))


def test_an_argument_that_holds_itself_is_refused():
    cycle = []
    cycle += [cycle, cycle]
    with pytest.raises(aten_aot.CompileError, match="nest at most 64 deep"):
        aten_aot.compile(Function(innermost), (cycle,))


def test_a_deeper_result_is_refused():
    with pytest.raises(aten_aot.CompileError, match="a result may nest at most 64 deep"):
        aten_aot.compile(Function(lambda x: nested(-x, 65)), (torch.ones(1),))


def test_the_highest_rank_works(check):
    check(
        Function(lambda x: (x + 1).transpose(0, -1).sum(1, keepdim=True)), (torch.randn(2, 3, *[1] * 61, 4),)
    )


def test_a_higher_rank_is_refused(tmp_path):
    with pytest.raises(aten_aot.CompileError, match="rank at most 64, but 'view' has 65"):
        aten_aot.export(Function(lambda x: x.view([1] * 65)), (torch.ones(1),), path=tmp_path / "model.mlir")
    assert not list(tmp_path.iterdir())


def test_too_many_ops_are_refused(monkeypatch):
    monkeypatch.setattr(_limits, "MAX_OPS", 4)
    with pytest.raises(aten_aot.CompileError, match="at most 4 ops, but this one has 5"):
        aten_aot.compile(Function(lambda x: x.sin().cos().exp()), (torch.ones(1),))


def test_a_division_of_items_raises_instead_of_trapping():
    model = Function(lambda x, a, b: x + a.item() // b.item())
    x = torch.arange(4)
    compiled = aten_aot.compile(model, (x, torch.tensor(7), torch.tensor(2)))
    with pytest.raises(RuntimeError, match="overflow"):
        compiled(x, torch.tensor(-(2**63)), torch.tensor(-1))
    with pytest.raises(RuntimeError, match="division by zero"):
        compiled(x, torch.tensor(1), torch.tensor(0))
    assert torch.equal(compiled(x, torch.tensor(7), torch.tensor(-1)), x - 7)


@pytest.mark.parametrize(
    "size",
    [
        "%size = aten.sym mul %big, %four : (index, index) -> index\n"
        "%y = aten.full [%size], 1.0 : (index) -> tensor<?xf32>",
        "%y = aten.repeat %x, [%big] : (tensor<4xf32>, index) -> tensor<?xf32>",
    ],
    ids=["sym", "operator"],
)
def test_a_size_from_constants_does_not_wrap_to_zero(size, tmp_path):
    source = tmp_path / "model.mlir"
    source.write_text(
        f"""func.func @main(%x: tensor<4xf32>) -> tensor<?xf32> {{
          %big = aten.constant {2**62} : index
          %four = aten.constant 4 : index
          {size}
          return %y : tensor<?xf32>
        }}"""
    )
    _compiler.compile_file(source, tmp_path / "model.aot", "cpu", True, [])
    with pytest.raises(RuntimeError, match="overflow"):
        aten_aot.load(tmp_path / "model.aot")(torch.ones(4))


@pytest.mark.parametrize("join", [torch.cat, torch.stack], ids=["cat", "stack"])
def test_very_many_tensors_are_joined_in_batches(join):
    model = Function(lambda x, y: join([x, y, -y] * 343, 1))
    x, y = torch.randn(2, 2, 3)
    compiled = aten_aot.compile(model, (x, y))
    assert torch.equal(compiled(x, y), model(x, y))
    assert compiled.report().kernel_count == 10
