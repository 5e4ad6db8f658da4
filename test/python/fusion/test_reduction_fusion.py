"""Reductions of each shape class, with what fuses around them."""

import re
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import aten_aot
from benchmarks.workloads import Function

# A shape, the dimensions that are reduced, and the kernels that it takes.
SHAPES = {
    "short_rows": ((301, 3), (1,), 1),
    "odd_rows": ((37, 211), (1,), 1),
    "columns": ((45, 83), (0,), 1),
    "middle": ((5, 29, 19), (1,), 1),
    "both_ends": ((6, 23, 35), (0, 2), 1),
    "one_term": ((7, 1, 9), (1,), 1),
    "split_whole": ((100_003,), (0,), 2),
    "split_rows": ((3, 40_009), (1,), 2),
    "split_columns": ((4_001, 19), (0,), 2),
    "split_both_ends": ((3, 2, 20_011), (0, 2), 2),
}


def over_shapes(function):
    def run(*xs):
        return {name: function(x, dims) for (name, (_, dims, _)), x in zip(SHAPES.items(), xs, strict=True)}

    return run


def test_sum_and_maximum_share_their_kernels(check):
    inputs = tuple(torch.randint(-9, 9, shape).float() for shape, _, _ in SHAPES.values())
    run = over_shapes(lambda x, dims: ((x * 2).sum(dims) + 1, (x - 20).amax(dims)))
    check(run, inputs, exact=True, kernels=sum(kernels for _, _, kernels in SHAPES.values()))


def test_variance_far_from_zero(check):
    inputs = tuple(torch.randn(shape) + 1000 for shape, _, _ in SHAPES.values())
    check(
        over_shapes(lambda x, dims: torch.var_mean(x, dims, correction=0)), inputs, or_f64=True, normwise=True
    )


@pytest.mark.parametrize("value", [1234567.1, -7.7e11, 3.3e18])
def test_a_constant_row_has_no_variance(check, value):
    inputs = tuple(torch.full(shape, value) for shape, _, _ in SHAPES.values())

    def run(x, dims):
        variance, mean = torch.var_mean(x, dims, correction=0)
        return variance.sqrt() < 1e-9 * abs(value), mean, F.layer_norm(x, x.shape[-1:])

    check(over_shapes(run), inputs, exact=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("value", [1.1e30, -3e38])
def test_a_constant_row_of_huge_values_has_no_variance(check, value, dtype):
    inputs = tuple(torch.full(shape, value, dtype=dtype) for shape, _, _ in SHAPES.values())
    check(over_shapes(lambda x, dims: torch.var_mean(x, dims, correction=0)), inputs, exact=True)


def test_a_deviation_whose_square_overflows(check):
    inputs = tuple((torch.randn(shape) * 1e30).bfloat16() for shape, _, _ in SHAPES.values())
    check(over_shapes(lambda x, dims: x.std(dims, correction=0)), inputs, or_f64=True)


def test_variance_whose_sum_of_squares_overflows(check):
    inputs = tuple(torch.randn(shape) * 2e18 for shape, _, _ in SHAPES.values())
    check(over_shapes(lambda x, dims: x.var(dims, correction=0)), inputs, or_f64=True)


def test_variance_that_does_not_fit(check):
    inputs = tuple(1e30 + torch.randn(shape) * 1e26 for shape, _, _ in SHAPES.values())
    check(over_shapes(lambda x, dims: x.var(dims, correction=0)), inputs)


def test_results_are_broadcast_back(check):
    inputs = tuple(torch.randn(shape) for shape, _, _ in SHAPES.values())
    check(over_shapes(lambda x, dims: x - x.logsumexp(dims, keepdim=True)), inputs, normwise=True)


def test_split_reductions_of_each_kind(check):
    def run(x, counts, spoiled):
        floats = x.argmax(), x.amin(), (x > 0).any(), (x > -9).all(), x.sign().prod()
        return floats, counts.sum(), counts.amax(), spoiled.amax(), spoiled.argmin(), spoiled.sum()

    x = torch.randn(70_001)
    x[[40_000, 69_999]] = 8  # a tie across chunks
    spoiled = x.clone()
    spoiled[-1] = torch.nan
    check(run, (x, torch.randint(256, x.shape, dtype=torch.uint8), spoiled), exact=True)


def test_long_sums_do_not_drift(check):
    inputs = torch.full((1 << 22,), 0.1), torch.full((1 << 17, 16), 0.1), torch.full((16, 1 << 17), 0.1)
    check(lambda a, b, c: (a.sum(), b.sum(0), c.mean(1)), inputs, or_f64=True, relative=True)


@pytest.mark.parametrize(("shape", "dim"), [((5, 77), 1), ((33, 21), 0), ((16, 70_001), 1)], ids=str)
def test_chained_normalisations_are_one_kernel(check, target, shape, dim):
    """Values wait between phases on the stack, or in a result if the row is too long for that."""

    def run(x, y):
        weights = (x + y).softmax(dim)
        return (weights * y.sin()).log_softmax(dim), weights

    # A few long rows would leave most of a GPU idle, so they are split there.
    kernels = None if target != "cpu" and shape[dim] > 10_000 else 1
    check(run, (torch.randn(shape), torch.randn(shape)), or_f64=True, normwise=True, kernels=kernels)


def test_reductions_fuse_through_reshapes(check):
    def run(x, y):
        groups = F.layer_norm(x.reshape(6, 4, 15), (15,)).reshape(6, 60) * x
        return groups, y.transpose(0, 1).reshape(12, 10).softmax(1).view(3, 4, 2, 5)

    check(run, (torch.randn(6, 60), torch.randn(4, 3, 10)), kernels=2)


def test_reads_at_other_points_are_not_fused_in_place(check):
    def run(x):
        rows = x.sum(1)
        crossed = x - rows, x - rows.flip(0)[:, None], x.softmax(1) + x.softmax(1).t()
        return (
            crossed,
            rows + x.sum(0),
            (x * rows[:, None]).sum(0),
            rows.sum(),
            x.sum(1, keepdim=True) * x[:, :7],
        )

    check(run, (torch.randn(24, 24),), normwise=True)


def test_dynamic_sizes(check):
    def run(x):
        return x.sum(), x.sum(0), x.softmax(1), x.softmax(0), x.var(correction=0), x.amax(1)

    sizes = [(2, 2), (1, 1), (3, 30_011), (2_003, 5), (64, 64)]
    more = [(torch.rand(size),) for size in sizes]
    shapes = [{0: Dim("rows"), 1: Dim("columns")}]
    check(run, (torch.rand(9, 31),), dynamic_shapes=shapes, more_args=more, or_f64=True, normwise=True)


def test_dynamic_sizes_of_zero(check):
    def run(x):
        return (
            x.sum(),
            x.sum(0),
            x.mean(0),
            x.softmax(0) + 1,
            x.view(-1, 3, 2).transpose(0, 1).flatten(1).sum(1),
        )

    check(run, (torch.rand(9, 6),), dynamic_shapes=[{0: Dim("rows")}], more_args=[(torch.rand(0, 6),)])


def test_splits_for_a_gpu_give_the_same_answers(tmp_path):
    """A GPU's limits cut more finely and write short second stages out, so run that IR on the CPU."""
    inputs = tuple(torch.randn(shape) + 10 for shape, _, _ in SHAPES.values())
    model = Function(over_shapes(lambda x, dims: (*torch.var_mean(x, dims, correction=0), x.amin(dims))))
    aten_aot.export(model, inputs, path=tmp_path / "model.mlir")
    tools = Path(aten_aot.__file__).parent / "_bin"
    passes = [
        "--convert-aten-to-linalg",
        "--inline-producers",
        "--set-target=device=cuda",
        "--split-reductions",
    ]
    subprocess.run([tools / "aten-opt", "model.mlir", *passes, "-o", "split.mlir"], cwd=tmp_path, check=True)
    split = tmp_path / "split.mlir"
    split.write_text(re.sub(r", kernel.target = #kernel.cuda<.*?>", "", split.read_text()))
    subprocess.run([tools / "aten-aot-compile", "split.mlir"], cwd=tmp_path, check=True)
    torch.testing.assert_close(aten_aot.load(tmp_path / "split.aot")(*inputs), model(*inputs))
