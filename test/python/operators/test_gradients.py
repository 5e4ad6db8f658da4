"""Backward ops beyond their tables: a whole training step, odd values and bad indices."""

import itertools
import subprocess

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx

import aten_aot
import support
from aten_aot import _compiler
from support import Function, assert_matches, runnable

from . import gradients
from .contractions import LEVELS
from .table import INF, Table, random

aten = torch.ops.aten


def test_training_step(check):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect", bias=False),
        nn.BatchNorm2d(8, track_running_stats=False),
        nn.ELU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 16, 3, 2, 1),
        nn.GroupNorm(2, 16),
        nn.SiLU(),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(144, 5),
    )
    names = [name for name, _ in model.named_parameters()]

    def step(x, targets, *parameters):
        parameters = [parameter.detach().requires_grad_() for parameter in parameters]
        scores = torch.func.functional_call(model, dict(zip(names, parameters, strict=True)), x)
        return torch.autograd.grad(F.cross_entropy(scores, targets), parameters)

    args = (torch.randn(4, 3, 12, 12), torch.randint(0, 5, (4,)), *(p.detach() for p in model.parameters()))
    assert not check(make_fx(step)(*args), args, normwise=True).report().fallbacks


def test_infinite_weight_of_a_strided_convolution():
    """It reaches only the results that its tap lands on, and leaves the others finite."""

    def spread(x, w):
        inputs = F.conv_transpose2d(x, w, stride=2)
        return inputs, aten.convolution_backward(
            x, inputs, w, None, [2, 2], [0, 0], [1, 1], False, [0, 0], 1, gradients.INPUT
        )[0]

    x, w = torch.rand(2, 8, 4, 5) + 1, random(torch.float32, 8, 9, 3, 3)
    w[0, 1, 2, 0] = INF
    support.check(spread, (x, w), normwise=True, or_f64=True)  # in f32, eager has NaN at the border


@pytest.mark.parametrize(("level", "dtype"), [(LEVELS[1], torch.float32), (LEVELS[2], torch.bfloat16)])
def test_convolution_gradients_in_other_tiles(level, dtype):
    table = Table("", lambda dtype: gradients.images(dtype, 12), (dtype,), gradients.CONVOLUTIONS)
    function, (args,), _ = table.build()
    support.check(function, args, target=level, normwise=True, or_f64=True)


def test_convolution_gradients_of_any_batch():
    def function(x, w):
        return [case(x, w) for case in gradients.CONVOLUTIONS[1:]]

    w = random(torch.float32, 24, 16, 3, 3)
    first, *more = ((random(torch.float32, batch, 16, 5, 6), w) for batch in (3, 0, 1, 20))
    support.check(function, first, dynamic_shapes=({0: Dim("n", min=0)}, {}), more_args=more, normwise=True)


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda x, i: F.nll_loss(x, i), id="nll_loss"),
        pytest.param(
            lambda x, i: aten.nll_loss_backward(x[0, 0], x, i, None, 2, -100, x[0, 1]), id="nll_loss_backward"
        ),
        pytest.param(
            lambda x, i: aten.adaptive_max_pool2d_backward(x[None, :1], x[None, :1], i[None, None]),
            id="max_pool_backward",
        ),
    ],
)
def test_index_out_of_range(target, function):
    x, good = random(torch.float32, 3, 3), torch.tensor([2, 0, 2])
    compiled = runnable(Function(function), (x, good), target=target, fallback=False)
    for bad in (3, -2):
        with pytest.raises(IndexError, match="out of range"):
            compiled(x, torch.tensor([0, bad, 1]))
    torch.testing.assert_close(compiled(x, good), function(x, good))


ANY_SIZE = """
func.func @main(%g: tensor<1x2x?x?xf32>, %x: tensor<1x2x?x?xf32>) -> tensor<1x2x?x?xf32> {{
  %rows = aten.sym_size %g[2] : tensor<1x2x?x?xf32>
  %columns = aten.sym_size %g[3] : tensor<1x2x?x?xf32>
  %height = aten.sym_size %x[2] : tensor<1x2x?x?xf32>
  %width = aten.sym_size %x[3] : tensor<1x2x?x?xf32>
  %0 = aten.{name} %g, [%rows, %columns], [1, 2, %height, %width], {options}
      : (tensor<1x2x?x?xf32>, index, index, index, index) -> tensor<1x2x?x?xf32>
  return %0 : tensor<1x2x?x?xf32>
}}
"""


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("upsample_bilinear2d_backward", (False, None, 1.7)),
        ("upsample_bicubic2d_backward", (True,)),
        ("_upsample_nearest_exact2d_backward", (0.6, None)),
    ],
)
def test_resize_gradients_of_any_size(tmp_path, name, options):
    """Typed by hand, since PyTorch exports some of these with static sizes only."""
    source = tmp_path / "model.mlir"
    source.write_text(ANY_SIZE.format(name=name, options=", ".join(map(str, options)).lower()))
    subprocess.run([_compiler._executable(), "--no-fallback", source], check=True)
    compiled = aten_aot.load(tmp_path / "model.aot")
    for output, sizes in itertools.product([(1, 2), (2, 1), (5, 7), (16, 33)], repeat=2):
        g, x = random(torch.float32, 1, 2, *output), torch.empty(1, 2, *sizes)
        assert_matches(compiled(g, x), getattr(aten, name)(g, output, x.shape, *options), normwise=True)
