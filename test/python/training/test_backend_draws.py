"""The back end draws eager's random numbers: once, in the same order, and for the same elements."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from support import assert_matches
from training.steps import check_steps, compile, step

pytestmark = pytest.mark.filterwarnings("error:aten-aot")


@pytest.mark.parametrize("budget", [0.0, 0.3])
def test_no_memory_budget_draws_again(budget):
    def function(x, weight):
        torch.rand(2)
        heads = (F.dropout(x @ weight).tanh() * torch.randn_like(x)).view(1, 2, 4, 8)
        return F.rrelu(F.scaled_dot_product_attention(heads, heads, heads, dropout_p=0.3), training=True)

    with torch._functorch.config.patch(activation_memory_budget=budget):
        check_steps(function, (torch.randn(8, 8), torch.randn(8, 8)))


@pytest.mark.parametrize("dynamic", [False, True])
def test_every_kind_of_draw_follows_memory(dynamic):
    def function(x):
        x = x.permute(2, 0, 1)
        dropouts = F.dropout(x), F.dropout(x), F.alpha_dropout(x, training=True), F.dropout1d(x)
        filled = [torch.empty_like(x) for _ in range(5)]
        filled[0].bernoulli_(0.3), filled[1].uniform_(), filled[2].normal_(), filled[3].exponential_()
        filled[4].bernoulli_(x.detach().sigmoid())
        by_index = torch.bernoulli(x.detach(), 0.4)
        return *dropouts, F.dropout(x * 2, inplace=True), *(x * noise for noise in (*filled, by_index))

    check_steps(function, (torch.randn(3, 4, 5),), dynamic=dynamic)


class AfterNorms(nn.Module):
    """Fake tensors give these results other strides than eager does."""

    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.BatchNorm1d(4), nn.GroupNorm(2, 4), nn.BatchNorm1d(4).eval()])

    def forward(self, x):
        results = [norm(x.transpose(1, 2)).relu() for norm in self.norms]
        return [F.dropout(y) + F.dropout(y.mT.contiguous()).mT for y in results]


def test_masks_follow_eagers_layout_after_a_norm():
    check_steps(AfterNorms(), (torch.randn(2, 6, 4),))


def test_masks_follow_eagers_layout_between_convolutions():
    layers = (
        nn.Conv2d(3, 8, 1, bias=False),
        nn.BatchNorm2d(8),
        nn.Dropout(),
        nn.Conv2d(8, 4, 1),
        nn.Dropout2d(),
    )
    x = torch.randn(2, 3, 4, 5)
    check_steps(nn.Sequential(*layers), (x,), (x.contiguous(memory_format=torch.channels_last),))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_dropout_rounds_its_scale_as_eager_does(dtype):
    model, x = nn.Dropout(0.3), torch.randn(50, 9).to(dtype)
    for got, want in zip(step(model, compile(model), (x,)), step(model, model, (x,)), strict=True):
        assert_matches(got, want, exact=True)


def test_dropout_in_inference_mode():
    x = torch.randn(6, 5).t()
    with torch.inference_mode():
        got, want = ((torch.manual_seed(1), run(x))[1] for run in (compile(F.dropout), F.dropout))
    assert_matches(got, want, exact=True)


def test_a_mask_is_saved_in_bytes():
    compiled, saved = compile(lambda x: F.dropout(x * 2, 0.3) + 1), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.dtype), lambda t: t):
        compiled(torch.randn(40, 40, requires_grad=True))
    assert saved == [torch.bool]


class NoisyGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x + torch.rand(x.shape)

    @staticmethod
    def backward(context, gradient):
        torch.rand(2)
        return torch.randn(gradient.shape) + gradient


def test_draws_of_the_backward_pass_stay_there():
    def function(x):
        inner = checkpoint(lambda x: F.dropout(x.sin()), NoisyGradient.apply(x), use_reentrant=False)
        return NoisyGradient.apply(inner) * torch.rand(5)

    check_steps(function, (torch.randn(4, 5),), fullgraph=True)
