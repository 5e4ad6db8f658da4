"""Contractions on a CPU: constant weights, each level's tiles, threads, and sizes at their limits."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot
from support import Function, assert_matches, check, fresh_statistics

from . import contractions
from .contractions import LEVELS, attend
from .table import F32, INF, NAN, Table, random

V3, V4, V4_BF16, ARM = LEVELS
BF16 = (torch.bfloat16,)


class Branches(nn.ModuleDict):
    """Gives each module the same input, so that one compile holds many cases."""

    def forward(self, x):
        return {name: module(x) for name, module in self.items()}


class Residual(nn.Sequential):
    def forward(self, x):
        return (super().forward(x) + x).relu()


class TiedHead(nn.Linear):
    def forward(self, x):
        return super().forward(x), super().forward(x) @ self.weight, self.weight[x[..., 0].long().abs()]


def normed(inputs, outputs, *args, **options):
    return nn.Conv2d(inputs, outputs, *args, bias=False, **options), fresh_statistics(nn.BatchNorm2d(outputs))


def linears():
    return Branches(
        {
            "narrow": nn.Linear(40, 3),
            "one column": nn.Linear(40, 1),
            "long sums": nn.Sequential(nn.Linear(40, 1102), nn.GELU(), nn.Linear(1102, 70, bias=False)),
            "residual": Residual(nn.Linear(40, 40)),
            "tied": TiedHead(40, 50),
        }
    ).eval()


def convolutions():
    return Branches(
        {
            "residual": Residual(*normed(24, 24, 3, padding=1)),
            "inverted": Residual(
                *normed(24, 40, 1), nn.ReLU6(), *normed(40, 40, 3, padding=1, groups=40), nn.Conv2d(40, 24, 1)
            ),
            "small groups": nn.Conv2d(24, 24, 3, stride=2, padding=1, groups=6),
            "large groups": nn.Conv2d(24, 38, 5, padding=2, groups=2),
            "transposed": nn.ConvTranspose2d(24, 5, 4, stride=2, padding=1),
            "one channel": nn.Conv2d(24, 1, 2),
        }
    ).eval()


@pytest.mark.parametrize(
    ("level", "dtype", "rows"),
    [
        (V3, torch.float32, 1),
        (V4, torch.float32, 301),
        (V4_BF16, torch.bfloat16, 13),
        (ARM, torch.float16, 13),
    ],
)
def test_constant_matrices(level, dtype, rows):
    check(linears().to(dtype), (torch.randn(rows, 40, dtype=dtype),), target=level, normwise=True)


def test_constant_matrices_with_any_number_of_rows():
    first, *more = ((torch.randn(rows, 40),) for rows in (20, *range(10), 257, 1000))
    check(
        linears(), first, dynamic_shapes=({0: Dim("rows", min=0)},), more_args=more, target=V4, normwise=True
    )


@pytest.mark.parametrize(("level", "dtype"), [(V4, torch.float32), (V4_BF16, torch.bfloat16)])
def test_constant_filters(level, dtype):
    check(convolutions().to(dtype), (torch.randn(2, 24, 13, 11, dtype=dtype),), target=level, normwise=True)


@pytest.mark.parametrize("channels", [32, 40, 144, 192])
def test_depthwise_bf16_keeps_neighbouring_channels_apart(channels):
    windows = {"3": (3, 1, 1), "5, strided": (5, 2, 2)}
    model = Branches(
        {name: nn.Conv2d(channels, channels, *each, groups=channels) for name, each in windows.items()}
    )
    for weight in model.parameters():
        weight.data = torch.randint_like(weight, 1, 4)
    x = torch.randint(-2, 3, (2, channels, 9, 11)).bfloat16()
    x[0, 2, 4, 4], x[1, 31, 0, 0] = INF, NAN
    check(model.bfloat16(), (x,), target=V4_BF16, exact=True)


@pytest.mark.parametrize("level", [V3, V4])
def test_every_bf16_is_rounded_to_nearest_even(level):
    lows = torch.tensor([0, 1, 0x7FFE, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    x = (torch.arange(-(2**15), 2**15)[:, None] * 2**16 + lows).int().view(torch.float32)
    check(
        Function(lambda x: (x.bfloat16(), x.bfloat16().clamp(max=6).float())), (x,), target=level, exact=True
    )


def test_constant_filters_with_any_image():
    first, *more = ((torch.randn(n, 24, h, w),) for n, h, w in [(2, 9, 12), (1, 5, 5), (3, 30, 7)])
    dims = {0: Dim("batch", min=1), 2: Dim.DYNAMIC, 3: Dim.DYNAMIC}
    check(convolutions(), first, dynamic_shapes=(dims,), more_args=more, target=ARM, normwise=True)


@pytest.mark.parametrize("target", [V3, V4_BF16, "cuda:sm_90"])
def test_the_phases_of_transposed_convolutions(target):
    def layer(window, stride, padding=0, extra=0, groups=1, dilation=1):
        return nn.ConvTranspose2d(8, 6, window, stride, padding, extra, groups, dilation=dilation)

    model = Branches(
        {
            "even": layer(4, 2, 1),
            "uneven, grouped": layer((7, 9), 2, (3, 0), 1, groups=2),
            "shorter than the stride": layer((2, 1), (3, 2), extra=(2, 1)),
            "coprime dilation": layer((6, 4), (3, 2), 2, dilation=(2, 3)),
            "dilation with a common factor": layer((4, 11), (4, 2), 3, dilation=(2, 4)),
        }
    ).double()
    x = torch.randn(2, 8, 5, 7, dtype=torch.float64)
    x[0, 1, 2, 3] = INF
    for each in model.values():
        each.weight.data[2, 1, 0, 0] = INF
    check(model, (x,), target=target, libraries="none")


@pytest.mark.parametrize("window", [64, 65])
def test_a_long_transposed_window_stores_no_products(window):
    model, x = nn.ConvTranspose1d(8, 8, window, 2), torch.randn(1, 8, 1000)
    compiled = check(model, (x,), normwise=True)
    assert compiled.report().entry_points["main"].arena_bytes < 2 * model(x).nbytes


def test_a_strided_transposed_convolution_of_any_length():
    first, *more = ((torch.randn(2, 8, length),) for length in (9, 2, 3, 100))
    model = Branches({str(window): nn.ConvTranspose1d(8, 5, window, 3, 2) for window in (6, 31)})
    check(model, first, dynamic_shapes=({2: Dim.DYNAMIC},), more_args=more, normwise=True)


def test_one_pixel_of_one_channel_in_each_group():
    check(nn.Conv2d(15, 5, 3, groups=5), (torch.randn(1, 15, 3, 3),), normwise=True)


@pytest.mark.parametrize(
    ("level", "inputs", "dtypes", "cases"),
    [
        *((level, contractions.matrices, F32, contractions.PRODUCTS) for level in (V4, ARM)),
        *((level, contractions.images, F32, contractions.CONVOLUTIONS) for level in (V4, ARM)),
        *((level, contractions.heads, F32, contractions.ATTENTION) for level in (V4, ARM)),
        (V4_BF16, contractions.matrices, BF16, contractions.PRODUCTS + contractions.RARER_PRODUCTS[:4]),
        (V4_BF16, contractions.images, BF16, contractions.CONVOLUTIONS),
    ],
    ids=lambda value: value if isinstance(value, str) else getattr(value, "__name__", ""),
)
def test_tiles_of_other_levels(level, inputs, dtypes, cases):
    function, (args,), _ = Table("", inputs, dtypes, cases).build()
    check(function, args, target=level, normwise=True)


def padded_terms(dtype, n=13):
    """The input is positive, so only a zero of padding could make a NaN of an infinite weight."""
    w = random(dtype, 16, 16, 3, 3)
    w[1, 0, 0, 0], w[2, 3, 2, 1], w[4, 5, 1, 2] = INF, -INF, NAN
    return {"x": random(dtype, 2, 16, 9, n).abs() + 1, "w": w}


def gradient_of_input(x, w):
    unit, zero = [1, 1], [0, 0]
    return torch.ops.aten.convolution_backward(
        x, x, w, None, unit, unit, unit, False, zero, 1, [True, False, False]
    )[0]


PADDED_TERMS = [
    lambda x, w: F.conv_transpose2d(x, w).relu(),
    lambda x, w: F.conv_transpose2d(x, w[:, :1], padding=1, groups=16),
    lambda x, w: gradient_of_input(x, w),
]
RARER_PADDED_TERMS = [
    lambda x, w: F.conv_transpose2d(x[:, :3], w[:3], padding=(3, 1), dilation=2),
    lambda x, w: F.conv_transpose2d(x, w[:, :1], padding=1),
    lambda x, w: F.conv_transpose2d(x, w[:, :4], groups=4),
    lambda x, w: F.conv_transpose1d(x[:, :2, 0], w[:8].reshape(2, 2, 288)),
]


@pytest.mark.parametrize(
    ("level", "table"),
    [
        (V3, Table("", padded_terms, F32, PADDED_TERMS + RARER_PADDED_TERMS)),
        (V4_BF16, Table("", padded_terms, BF16, PADDED_TERMS)),
        (ARM, Table("", padded_terms, F32, PADDED_TERMS, sizes=(13, 4))),
    ],
)
def test_a_transposed_convolution_multiplies_no_padding(level, table):
    function, (args, *more), dims = table.build()
    check(function, args, target=level, dynamic_shapes=dims, more_args=more, or_f64=True, normwise=True)


def test_attention_with_constant_operands():
    q, k, v = torch.randn(3, 1, 4, 40, 8)
    cases = {
        "queries": lambda x: attend(q, x, x),
        "keys": lambda x: attend(x, k, x),
        "values": lambda x: attend(x, x, v),
        "scores": lambda x: attend(q, k, x),
        "everything": lambda x: attend(q, k, v) + x,
    }
    model = Branches({f"constant {name}": Function(case) for name, case in cases.items()})
    check(model, (torch.randn(1, 4, 40, 8),), normwise=True)


def test_sizes_of_0_and_1_at_run_time():
    def run(a, b):
        return torch.bmm(a, b), torch.bmm(torch.bmm(a, b).softmax(-1), b.mT)

    sizes = [(3, 9, 20, 11)]
    sizes += [(*sizes[0][:dim], size, *sizes[0][dim + 1 :]) for dim in range(4) for size in (0, 1)]
    first, *more = ((torch.randn(n, m, k), torch.randn(n, k, c)) for n, m, k, c in sizes)
    n, m, k, c = (Dim(name, min=0) for name in "nmkc")
    check(run, first, dynamic_shapes=({0: n, 1: m, 2: k}, {0: n, 1: k, 2: c}), more_args=more, normwise=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_no_terms_where_chunks_divide_the_inner_size(dtype):
    def gram(a):
        x = a.flatten(0, 1)
        return x.T @ x

    first, *more = [(torch.randn(n, 768, 16, dtype=dtype),) for n in (2, 0, 1)]
    check(gram, first, dynamic_shapes=({0: Dim("n", min=0)},), more_args=more, normwise=True)


def test_what_is_not_finite_stays_in_its_row_or_column():
    def run(a, b, q, image, filters):
        return a @ b, attend(q, a[None], a[None]), F.conv2d(image, filters, padding=1, groups=2)

    # With fewer keys than a vector has lanes, eager loses a NaN in the query.
    a, b, q = torch.randn(19, 21), torch.randn(21, 19), torch.randn(4, 19, 21)
    image, filters = torch.randn(1, 20, 5, 5), torch.randn(6, 10, 3, 3)
    b[-1, -1], q[0, -1, 0], image[0, 0, 0, 0], image[0, -1, -1, -1] = INF, NAN, NAN, -INF
    check(run, (a, b, q, image, filters), target=V4, normwise=True)


def test_threads_do_not_change_a_bit():
    layer, filters = nn.Linear(600, 200), nn.Conv2d(64, 64, 3, padding=1)
    cases = {
        "linear": nn.Sequential(nn.Flatten(2), layer),
        "convolution": filters,
        "attention": Function(lambda x: attend(x.transpose(1, 2), x.transpose(1, 2), x.transpose(1, 2))),
    }
    x = torch.randn(2, 64, 20, 30)
    compiled, threads = aten_aot.compile(Branches(cases), (x,)), torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = compiled(x)
        torch.set_num_threads(3)
        for name, result in compiled(x).items():
            assert_matches(result, alone[name], exact=True)
    finally:
        torch.set_num_threads(threads)
