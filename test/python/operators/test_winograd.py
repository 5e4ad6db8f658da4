"""Winograd's convolution, and the guard that computes unsafe tiles directly."""

import copy
from typing import NamedTuple

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot
from support import assert_matches, check

from .contractions import LEVELS
from .table import INF, NAN, random
from .test_contractions import Branches

V3, V4, _, ARM = LEVELS
ANY_IMAGE = ({0: Dim("batch", min=0), 2: Dim.DYNAMIC, 3: Dim.DYNAMIC},)


class Layer(NamedTuple):
    model: nn.Conv2d
    compiled: aten_aot.CompiledModel
    direct: aten_aot.CompiledModel
    x: torch.Tensor

    def direct_pixels(self, x):
        """Winograd's tiles round differently, so a pixel with the direct sum's bits is not from one."""
        sums = self.direct(x)
        return (self.compiled(x) == sums).all(1) & sums.any(1)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((V3, (2, 64, 29, 31), 72, 1, None), id="tiles of 4"),
        pytest.param((V3, (1, 128, 6, 7), 128, 1, None), id="tiles of 2"),
        pytest.param((V4, (2, 64, 18, 23), 72, (3, 0), ANY_IMAGE), id="dynamic"),
        pytest.param((ARM, (1, 64, 17, 16), 64, 2, None), id="narrow vectors"),
    ],
)
def layer(request):
    level, shape, outputs, padding, dims = request.param
    torch.manual_seed(0)
    model = nn.Conv2d(shape[1], outputs, 3, padding=padding, bias=False).requires_grad_(False)
    x = torch.randn(shape)
    program = torch.export.export(model, (x,), dynamic_shapes=dims)
    compiled = aten_aot.compile(program, target=level)
    return Layer(model, compiled, aten_aot.compile(program, target=level, inexact_rewrites=False), x)


def assert_local_errors(actual, x, weight, padding):
    """Each result's error must be small beside the products that this result reads."""
    exact = F.conv2d(x.double(), weight.double(), padding=padding)
    scale = F.conv2d(x.double().square(), weight.double().square(), padding=padding).sqrt()
    is_finite = exact.isfinite()
    torch.testing.assert_close(actual[~is_finite].double(), exact[~is_finite], equal_nan=True)
    assert ((actual - exact).abs() <= 1e-4 * scale)[is_finite].all()


def assert_input_is_safe(layer, x):
    assert_local_errors(layer.compiled(x), x, layer.model.weight, layer.model.padding)


@pytest.mark.parametrize("channels", [slice(None), 5], ids=["all channels", "one channel"])
@pytest.mark.parametrize("value", [NAN, INF, -3.4e38, 1e6, 1e4, 1e3])
def test_an_outlier_stays_within_its_window(layer, channels, value):
    for pixel in [(0, 0), (3, 4), (-1, 2), (-1, -1)]:
        x = layer.x.clone()
        x[-1, channels, *pixel] = value
        assert_input_is_safe(layer, x)


@pytest.mark.parametrize("scale", [1e-30, 1e-6, 1, 1e6, 1e12])
def test_the_scale_of_the_data_is_free(layer, scale):
    x = layer.x * scale
    assert not layer.direct_pixels(x).any()
    x[0, :, 2, 3] *= 1e4
    assert_input_is_safe(layer, x)


def test_values_whose_transform_would_overflow(layer):
    assert_input_is_safe(layer, layer.x.sign() * 5e37)


def test_only_the_tiles_near_an_outlier_are_direct(layer):
    x = layer.x.relu()
    assert not layer.direct_pixels(x).any()
    x[0, :, 0, 0] = 1e6
    assert 1 <= layer.direct_pixels(x).sum() <= 16


def test_a_region_of_zeros_gives_zeros_without_the_slow_path(layer):
    x = layer.x * 1e6
    x[..., :3] = 0
    assert_input_is_safe(layer, x)
    assert not layer.direct_pixels(x).any()


def with_weight(layer, weight, x):
    layer.compiled.load_weights({"weight": weight})
    try:
        return layer.compiled(x)
    finally:
        layer.compiled.load_weights(copy.deepcopy(layer.model.state_dict()))


@pytest.mark.parametrize("place", [(3, 5, 0, 0), (3, 5), (..., 2, 1)], ids=["one", "a window", "a tap"])
@pytest.mark.parametrize("value", [NAN, INF, 1e30, 1e3])
def test_an_outlier_among_the_weights(layer, place, value):
    weight, x = layer.model.weight.clone(), layer.x.relu()
    weight[place] = value
    assert_local_errors(with_weight(layer, weight, x), x, weight, layer.model.padding)


def test_a_large_channel_with_small_weights_hides_no_outlier(layer):
    weight, x = layer.model.weight.clone(), layer.x.clone()
    weight[:, 0] *= 1e-6
    x[:, 0] *= 1e6
    x[0, 1, 3, 4] = 1e5
    assert_local_errors(with_weight(layer, weight, x), x, weight, layer.model.padding)


def test_an_unused_channel_may_hold_anything_finite(layer):
    weight, x = layer.model.weight.clone(), layer.x.clone()
    weight[:, 0] = 0
    x[:, 0] = x[:, 0].sign() * 3e38
    assert_local_errors(with_weight(layer, weight, x), x, weight, layer.model.padding)


def test_threads_do_not_change_the_result(layer):
    x, threads, results = layer.x.clone(), torch.get_num_threads(), []
    x[0, :, 4, 4] = 1e6
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(layer.compiled(x))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*results)


def test_any_size_with_the_ops_that_follow():
    first, second = (nn.Conv2d(64, 64, 3, padding=1) for _ in range(2))
    model = Branches(
        {
            "two": nn.Sequential(first, nn.ReLU(), second),
            "transposed": nn.ConvTranspose2d(64, 64, 3, padding=1),
        }
    ).eval()
    args, *more = [(torch.randn(n, 64, h, w),) for n, h, w in [(2, 29, 31), (1, 4, 4), (0, 5, 6), (3, 8, 13)]]
    more[-1][0][1, 2, 3, 4] = NAN
    check(model, args, dynamic_shapes=ANY_IMAGE, more_args=more, normwise=True)


def test_inexact_rewrites_can_be_refused():
    model, x = nn.Conv2d(64, 72, 3).requires_grad_(False), random(torch.float32, 2, 64, 29, 31)
    for parameter in model.parameters():
        parameter.copy_(random(torch.float32, *parameter.shape))
    compiled = aten_aot.compile(model, (x,), inexact_rewrites=False)
    assert_matches(compiled(x), model.double()(x.double()).float(), exact=True)
