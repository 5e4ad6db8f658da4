"""torch.compile(backend="aten_aot") behaves as eager does."""

import copy
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.utils.checkpoint import checkpoint

import aten_aot
from benchmarks.dispatch import fallbacks
from support import assert_matches, check
from training.steps import check_steps, compile, step

pytestmark = pytest.mark.filterwarnings("error:aten-aot")


def convolutions():
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 16, 3, 2, 1, groups=4), nn.ELU(), nn.Conv2d(16, 5, 1)),
    )


def test_convolutions_train_with_no_fallback(target):
    compiled = check_steps(convolutions(), *[(torch.randn(2, 3, 8, 10),)] * 2, target=target)
    x, gradient = torch.randn(2, 3, 8, 10, requires_grad=True), torch.ones(2, 5, 2, 3)
    with torch.autograd.profiler.profile() as profile:
        torch.autograd.grad(compiled(x), [x, *compiled.parameters()], gradient)
    assert not fallbacks(profile, target)


@pytest.mark.parametrize("affine", [True, False])
def test_a_batch_norm_saves_only_its_input(affine):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 1, bias=False), nn.BatchNorm2d(8, affine=affine), nn.SiLU(), nn.Conv2d(8, 4, 1)
    )
    x = torch.randn(2, 3, 5, 7)
    compiled, shapes = check_steps(model, (x,)), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: shapes.append(t.shape), lambda t: t):
        compiled(x.requires_grad_())
    assert shapes.count((2, 8, 5, 7)) == 1


def test_a_batch_norms_bias_may_change_before_the_backward_pass():
    class Drifting(nn.Sequential):
        def forward(self, x):
            result = super().forward(x)
            with torch.no_grad():
                self[0].bias.add_(1)
            return result

    check_steps(Drifting(nn.BatchNorm1d(3), nn.ReLU(), nn.Conv1d(3, 4, 1)), (torch.randn(4, 3, 9),))


def test_dynamic_sizes_compile_once():
    calls = [(torch.randn(batch, 3, height, 12),) for batch, height in ((2, 8), (5, 14))]
    with torch._dynamo.config.patch(error_on_recompile=True):
        check_steps(convolutions(), *calls, dynamic=True)


def test_attention(target):
    def attend(q, k, v, mask):
        causal = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return causal, F.scaled_dot_product_attention(q[:, :2], k, v, mask.bool(), scale=0.4)

    mask = torch.rand(9, 7) < 0.7
    mask[2] = False
    operands = torch.randn(2, 4, 9, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 8)
    check_steps(attend, (*operands, mask), target=target)


def test_random_numbers_are_eagers():
    def noisy(x):
        torch.rand(3)
        return F.dropout(x.t(), 0.3) * torch.randn(x.shape[0]), F.dropout(x * 2, 0.6), torch.rand_like(x) * x

    check_steps(noisy, (torch.randn(6, 40),), (torch.randn(6, 40),))


@pytest.mark.parametrize("probability", [0.0, 1e-3, 0.9, 1.0])
def test_masks_that_are_drawn_in_bulk(probability):
    def draw(x):
        masks = [torch.empty_like(x[:, :count].t(), dtype=torch.bool) for count in (1, 0, 311, 2000)]
        return [mask.bernoulli_(probability) for mask in masks], torch.rand(3)

    check(draw, (torch.zeros(3, 2000),), exact=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_resizes(dynamic):
    def resize(x):
        return F.interpolate(x, (9, 13), mode="bilinear"), F.interpolate(x, scale_factor=2)

    check_steps(resize, (torch.randn(2, 3, 4, 5),), dynamic=dynamic)


def test_dropout_after_a_resize_of_one_image():
    def function(x):
        return F.dropout(F.interpolate(x.mT.reshape(1, 8, 4, 4), (8, 8), mode="bilinear"), 0.5)

    check_steps(function, (torch.randn(1, 16, 8),))


def test_graph_breaks_constants_and_writes():
    def broken(x, y):
        y = y * torch.tensor([1.0, 2.0, 3.0])
        if y.sum() > 0:
            y[0] += x[1]
        return y.sin(), x.t()

    check_steps(broken, (torch.randn(2, 3), torch.ones(2, 3)), (torch.randn(2, 3), -torch.ones(2, 3)))


def test_autocast():
    class Mixed(nn.Sequential):
        def forward(self, x):
            with torch.autocast("cpu", torch.bfloat16):
                return super().forward(x)

    model, x = Mixed(nn.Linear(16, 24), nn.GELU(), nn.Linear(24, 8)), torch.randn(12, 16)
    for got, want in zip(step(model, compile(model), (x,)), step(model, model, (x,)), strict=True):
        assert got.dtype == want.dtype
        assert_matches(got.bfloat16(), want.bfloat16(), normwise=True)


def test_autocast_does_not_reach_the_backward_pass():
    def function(x, weight):
        with torch.autocast("cpu", enabled=False):
            return x @ weight

    def gradients(run):
        with torch.autocast("cpu"):
            result = run(*args)
        return torch.autograd.grad(result.sin().sum(), args)

    args = torch.randn(2, 8, 8, requires_grad=True).unbind()
    for got, want in zip(gradients(compile(function)), gradients(function), strict=True):
        assert_matches(got, want, normwise=True)


NORMS = {
    "batch": lambda: nn.BatchNorm2d(8),
    "batch without weights": lambda: nn.BatchNorm2d(8, affine=False),
    "batch without statistics": lambda: nn.BatchNorm2d(8, track_running_stats=False),
    "frozen batch": lambda: nn.BatchNorm2d(8).eval(),
    "instance": lambda: nn.InstanceNorm2d(8, affine=True, track_running_stats=True),
    "group": lambda: nn.GroupNorm(2, 8),
    "layer": lambda: nn.LayerNorm(6),
    "rms": lambda: nn.RMSNorm(6),
}


@pytest.mark.filterwarnings("ignore:Mismatch dtype")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_norms_under_autocast(dtype):
    """Their statistics have the dtype of their weights, and the backward graph must take them so."""

    class Norms(nn.ModuleList):
        def forward(self, x):
            with torch.autocast("cpu", dtype):
                return [norm(self[0](x)).tanh() for norm in self[1:]]

    model = Norms([nn.Conv2d(3, 8, 3, bias=False), *(make() for make in NORMS.values())])
    ours, x = copy.deepcopy(model), torch.randn(4, 3, 8, 8)
    for got, want in zip(step(ours, compile(ours), (x,)), step(model, model, (x,)), strict=True):
        assert got.dtype == want.dtype
        assert_matches(got.bfloat16(), want.bfloat16(), normwise=True)


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention():
    def function(query, key, slopes, mask):
        def biased(score, batch, head, i, j):
            return score + slopes[head] * (j - i)

        return flex_attention(query, key, key, biased, mask, enable_gqa=True)

    compiled = torch.compile(function, backend="aten_aot", fullgraph=True, options={"fallback": False})
    for length in 9, 12, 14:  # the second makes the length dynamic
        mask = create_block_mask(lambda batch, head, i, j: i >= j, None, None, length, length, "cpu")
        args = torch.randn(2, 4, length, 16), torch.randn(2, 2, length, 16), torch.rand(4), mask
        assert_matches(compiled(*args), function(*args), normwise=True)


def test_another_default_dtype():
    def function(x, seconds):
        return x * (seconds / 3) * (seconds > 1_700_000_000.5) + torch.rand(5)

    args = torch.randn(5), torch.arange(5) + 1_700_000_000
    try:
        for dtype in torch.float32, torch.float64:
            torch.set_default_dtype(dtype)
            check_steps(function, args)
            assert compile(lambda s: s > 1_700_000_000.5)(args[1]).equal(args[1] > 1_700_000_000.5)
    finally:
        torch.set_default_dtype(torch.float32)


def test_first_calls_on_several_threads():
    models = [nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), layer()) for layer in (nn.Tanh, nn.ELU)]
    compiled, x = list(map(compile, models)), torch.randn(3, 4)

    def gradient(run):
        return torch.autograd.grad(run(x).square().sum(), run.get_parameter("0.weight"))[0]

    with ThreadPoolExecutor(5) as pool:
        ahead_of_time = pool.submit(aten_aot.compile, copy.deepcopy(models[0]), (x,))
        gradients = list(pool.map(gradient, compiled * 2))
    for got, model in zip(gradients, models * 2, strict=True):
        assert_matches(got, gradient(model), normwise=True)
    assert_matches(ahead_of_time.result()(x), models[0](x).detach())


def test_checkpoint_with_dropout():
    def function(x):
        return checkpoint(lambda x: F.dropout(x.sin(), 0.5).exp(), x, use_reentrant=False)

    check_steps(function, (torch.randn(5, 6),))


def test_inference_writes_its_inputs():
    x = torch.ones(4)
    with torch.no_grad():
        assert compile(lambda x: x.mul_(3).sum())(x) == 12
    assert x.tolist() == [3] * 4


def test_backward_twice_with_a_retained_graph():
    compiled, x = compile(lambda x: (x @ x).exp().sum()), torch.randn(3, 3, requires_grad=True)
    (expected,) = torch.autograd.grad(compiled(x), x)
    loss = compiled(x)
    for _ in range(2):
        assert torch.equal(torch.autograd.grad(loss, x, retain_graph=True)[0], expected)


def test_double_backward_is_refused():
    x = torch.randn(3, requires_grad=True)
    (gradient,) = torch.autograd.grad(compile(lambda x: x.sin().sum())(x), x, create_graph=True)
    with pytest.raises(RuntimeError, match="does not currently support double backward"):
        gradient.sum().backward()


def test_backward_frees_saved_tensors_as_it_goes():
    saved, alive = [], []

    @torch.library.custom_op("test_backend::count", mutates_args=())
    def count(x: torch.Tensor) -> torch.Tensor:
        alive.append(sum(reference() is not None for reference in saved))
        return x.clone()

    count.register_fake(torch.empty_like)
    count.register_autograd(lambda context, gradient: count(gradient))

    def pack(tensor):
        saved.append(weakref.ref(copied := tensor.clone()))
        return copied

    x = torch.randn(4, 4, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        loss = compile(lambda x: ((count(x) @ x).tanh() @ x).tanh().sum())(x)
    loss.backward()
    assert alive[-1] < len(saved)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"fast": True}}, "unknown option 'fast'"),
        ({"options": {"target": "cuda:sm_90"}}, "takes tensors on cuda, but these are on cpu"),
        ({"options": {"fallback": False}}, "aten.sort"),
        ({"mode": "max-autotune"}, "has no modes"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match=message):
        torch.compile(lambda x: x.sort(), backend="aten_aot", **settings)(torch.randn(3))


@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.RMSprop, torch.optim.Adagrad])
def test_a_compiled_optimizer_step_moves_the_weights_as_eager_does(kind):
    ours = nn.Linear(37, 5)
    theirs = copy.deepcopy(ours)
    update = compile(kind(ours.parameters(), lr=0.1).step)
    reference = kind(theirs.parameters(), lr=0.1)
    for _ in range(3):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        update()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
