"""torch.compile on a GPU. The backward pass runs on autograd's thread for the device."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import flex_attention

from stand_ins.attention import Attention, each_kind, heads, operators_in
from stand_ins.log import only_queuing
from support import assert_matches

pytestmark = pytest.mark.filterwarnings("error:aten-aot")


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch._dynamo.reset()


def stepper(model, **settings):
    """Return a function that gives the loss and the gradients, and computes nothing in eager."""
    compiled, one = torch.compile(model, backend="aten_aot", **settings), torch.ones(()).cuda()

    def step(*args):
        loss = compiled(*args)
        return loss.detach(), *torch.autograd.grad(loss, list(model.parameters()), one)

    return step


@each_kind
def test_attention(kind, operator):
    step, x = stepper(Attention()), heads()
    with sdpa_kernel(kind):
        called = operators_in(lambda: step(x))
        assert operator in called and (operator == "bmm" or f"{operator}_backward" in called)
        with torch.cuda.stream(torch.cuda.Stream()), only_queuing():
            step(x)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            step(x)


def test_attention_with_a_mask_of_odd_dynamic_length():
    """The operator refuses a mask whose rows are not aligned."""

    class Masked(Attention):
        def forward(self, x, mask):
            x = x * self.gain
            return F.scaled_dot_product_attention(x, x, x, mask, dropout_p=0.25).float().sum()

    step = stepper(Masked(), dynamic=True)
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        for length in 5, 7:
            assert step(heads(length), torch.eye(length, dtype=torch.bool).cuda())[1].shape == (16,)


class Layers(nn.Sequential):
    def forward(self, x):
        return super().forward(x).float().sum()


def test_a_transformer_layer_with_dynamic_sizes():
    step = stepper(Layers(nn.TransformerEncoderLayer(8, 1, 16, batch_first=True)).cuda(), dynamic=True)
    step(torch.randn(2, 6, 8).cuda())
    x = torch.randn(3, 7, 8).cuda()
    with only_queuing():
        step(x)


def test_convolution_and_batch_norm_under_autocast():
    model = Layers(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Conv2d(8, 8, 1)).cuda()
    step, x = stepper(model), torch.randn(2, 3, 6, 6).cuda()
    with torch.autocast("cuda"):
        step(x)
        with only_queuing(writes_back=True):
            assert {result.dtype for result in step(x)} == {torch.float32}


def test_flex_attention():
    class Flex(Attention):
        def forward(self, x):
            x = x * self.gain
            return flex_attention(x, x, x, lambda score, b, h, i, j: score + (j - i) / 4).float().sum()

    step, x = stepper(Flex()), heads()
    step(x)
    with only_queuing():
        step(x)


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.eps = nn.Parameter(torch.randn(8)), 1e-3

    def forward(self, x, scale):
        x = x * self.gain
        return (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.eps) * (scale / 2)).tanh().sum()


@pytest.mark.parametrize("number", [float, torch.tensor], ids=["float", "tensor"])
def test_a_number_on_the_host_is_a_kernels_parameter(number):
    model, x = Scaled(), torch.randn(3, 8)
    step, given = stepper(copy.deepcopy(model).cuda(), dynamic=True, options={"fallback": False}), x.cuda()
    step(given, number(0.3))
    with torch._dynamo.config.patch(error_on_recompile=True), only_queuing():
        results = step(given, number(0.7))
    loss = model(x, number(0.7))
    for got, want in zip(results, (loss.detach(), *torch.autograd.grad(loss, model.gain)), strict=True):
        assert_matches(got.cpu(), want)


def test_a_graph_that_spans_the_host_and_the_device():
    def function(x, bias, calls):
        calls += 1
        return ((x * 2).cpu() * bias).sin(), x + bias.to(x.device)

    def outcome(run, device):
        torch.manual_seed(0)
        x, bias, calls = torch.randn(4).to(device), torch.randn(4), torch.tensor(3)
        results = run(x.requires_grad_(), bias.requires_grad_(), calls)
        gradients = torch.autograd.grad(results, (x, bias), (torch.randn(4), torch.randn(4).to(device)))
        return [tensor.detach() for tensor in (*results, *gradients, calls)]

    ours = outcome(torch.compile(function, backend="aten_aot"), "cuda")
    assert [tensor.is_cuda for tensor in ours] == [False, True, True, False, False]
    for got, want in zip(ours, outcome(function, "cpu"), strict=True):
        assert_matches(got.cpu(), want)
