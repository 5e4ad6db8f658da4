"""An artifact takes the training steps that eager takes."""

import copy
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export.experimental import _export_forward_backward
from torch.optim import SGD, Adam, AdamW
from torch.utils.checkpoint import checkpoint

import aten_aot
from support import assert_matches, runnable

EXAMPLES = Path(__file__).parents[3] / "examples"


def squared_error(model, x, y):
    return F.mse_loss(model(x), y)


def batches(*sizes, features=4, dtype=torch.float32):
    return [(torch.randn(size, features, dtype=dtype), torch.randn(size, 3, dtype=dtype)) for size in sizes]


def eager_step(model, optimizer, loss_fn, batch):
    optimizer.zero_grad()
    loss = loss_fn(model, *batch)
    loss.backward()
    optimizer.step()
    return loss.detach()


def assert_same_state(state, model, optimizer):
    """Every tensor of `state` is eager's, and all that the optimizer keeps is there."""
    names = {parameter: name for name, parameter in model.named_parameters()}
    kept = {
        f"optimizer.{names[parameter]}.{slot}": value
        for parameter, slots in optimizer.state.items()
        for slot, value in slots.items()
        if slot != "step"
    }
    updated = {name for parameter, name in names.items() if parameter.grad is not None}
    assert state.keys() >= kept.keys() | updated
    expected = model.state_dict() | kept
    for name in state.keys() - {"optimizer.lr", "optimizer.step"}:
        torch.testing.assert_close(state[name], expected[name], msg=lambda text, n=name: f"{n}: {text}")


def train_both(model, optimizer, data, target="cpu", loss_fn=squared_error, fallback=False, **options):
    programs = aten_aot.export_training(model, optimizer, data[0], loss_fn=loss_fn, **options)
    compiled = runnable(programs, target=target, fallback=fallback)
    for seed, batch in enumerate(data):
        torch.manual_seed(seed)
        loss, stream = compiled(*batch), torch.get_rng_state()
        torch.manual_seed(seed)
        assert_matches(loss, eager_step(model, optimizer, loss_fn, batch))
        assert torch.equal(stream, torch.get_rng_state())
    assert_same_state(compiled.state(), model, optimizer)
    return compiled


def network(depth=2):
    layers = [layer for _ in range(depth - 1) for layer in (nn.Linear(4, 4), nn.Tanh())]
    return nn.Sequential(*layers, nn.Linear(4, 3))


def grouped(model, *groups):
    return [{"params": [p], **group} for p, group in zip(model.parameters(), groups, strict=True)]


def test_each_option_of_sgd(target):
    model = network()
    groups = grouped(
        model,
        {},
        {"momentum": 0.9, "dampening": 0.3, "lr": 0.2},
        {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1},
        {"momentum": 0.5, "maximize": True},
    )
    train_both(model, SGD(groups, lr=0.1), batches(5, 5, 5), target)


def test_each_option_of_adam(target):
    model = network()
    groups = grouped(
        model,
        {"weight_decay": 0.1},
        {"amsgrad": True, "betas": (0.4, 0.1), "lr": torch.tensor(0.25)},
        {"weight_decay": 0.1, "decoupled_weight_decay": True},
        {"maximize": True, "eps": 0.1},
    )
    train_both(model, Adam(groups, lr=0.05), batches(5, 5, 5), target)


@pytest.mark.parametrize(
    "make", [lambda p: SGD(p, 0.1, momentum=0.9, dampening=0.5), AdamW], ids=["SGD", "AdamW"]
)
def test_an_optimizer_that_has_stepped_carries_on(make):
    model = network().double()
    optimizer = make(model.parameters())
    first, *rest = batches(5, 5, 5, dtype=torch.float64)
    model[0].requires_grad_(False)  # so that the counts differ
    eager_step(model, optimizer, squared_error, first)
    model[0].requires_grad_(True)
    assert train_both(model, optimizer, rest).state()["optimizer.step"].tolist() == [2, 2, 3, 3]


def test_batch_norm_and_dropout_with_any_batch_size(target):
    model = nn.Sequential(
        nn.Unflatten(1, (1, 4, 4)),
        nn.Conv2d(1, 3, 3, bias=False),
        nn.BatchNorm2d(3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(12, 3),
    )
    batch = {0: torch.export.Dim("batch")}
    optimizer, data = SGD(model.parameters(), 0.1, momentum=0.9), batches(5, 2, 9, features=16)
    compiled = train_both(
        model, optimizer, data, target, fallback=True, dynamic_shapes={"x": batch, "y": batch}
    )
    assert len(compiled.report().fallbacks) == 1
    assert "dropout" in str(compiled.report())
    assert compiled.state()["2.num_batches_tracked"] == 3


def test_frozen_unused_and_tied_parameters():
    model = nn.ModuleDict({name: nn.Linear(4, 4, bias=False) for name in ("a", "b", "frozen", "unused")})
    model.b.weight = model.a.weight
    model.frozen.requires_grad_(False)

    def loss_fn(model, x, y):
        return F.mse_loss(model.b(model.frozen(model.a(x)))[:, :3], y)

    state = train_both(model, AdamW(model.parameters(), 0.1), batches(5, 5), loss_fn=loss_fn).state()
    assert {name for name in state if not name.startswith("optimizer.")} == {"a.weight", "b.weight"}
    assert state["optimizer.step"].tolist() == [2, 0, 0]


def test_a_custom_backward_sees_the_weights_from_before_the_update(target):
    class Swap(torch.autograd.Function):
        @staticmethod
        def forward(context, a, b):
            context.save_for_backward(a, b)
            return (a + b).sum()

        @staticmethod
        def backward(context, gradient):
            a, b = context.saved_tensors
            return b.t(), a.t()

    model = nn.ParameterList([torch.randn(20, 20), torch.randn(20, 20)])
    data = [(torch.randn(()),)] * 2
    train_both(model, SGD(model.parameters(), 0.5), data, target, lambda model, x: Swap.apply(*model) + x)


def test_autocast_in_the_loss_function(target):
    def loss_fn(model, x, y):
        with torch.autocast("cpu", torch.bfloat16):
            return F.mse_loss(model(x), y)

    model = nn.Linear(4, 3, bias=False)
    train_both(model, SGD(model.parameters(), 0.1), batches(4, 4), target, loss_fn)


def test_an_update_of_bfloat16_weights_rounds_as_eagers_does():
    model = nn.Linear(16, 16, bias=False).bfloat16()
    data = [(torch.randn(16, 16).bfloat16(),) for _ in range(3)]  # these are the gradients, exactly
    optimizer = AdamW(model.parameters(), 0.1)
    compiled = train_both(model, optimizer, data, loss_fn=lambda model, x: (model.weight * x).sum())
    assert torch.equal(compiled.state()["weight"], model.weight)


def test_a_model_that_returns_its_loss_keeps_its_arguments_and_results():
    class Regression(nn.Linear):
        def forward(self, x, *, target):
            prediction = super().forward(x)
            return {"loss": F.mse_loss(prediction, target), "prediction": prediction, "bias": self.bias}

    model, [(x, y)] = Regression(4, 3), batches(5)
    compiled = aten_aot.compile(
        aten_aot.export_training(model, SGD(model.parameters(), 1), (x,), {"target": y})
    )
    torch.testing.assert_close(compiled(x, target=y), model(x, target=y))


def test_schedule_evaluation_and_resuming(target):
    model, data = network(), batches(5, 5, 5, 5)
    optimizer = AdamW([{"params": model[0].parameters()}, {"params": model[2].parameters(), "lr": 0.2}], 0.1)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    programs = aten_aot.export_training(model, optimizer, data[0], loss_fn=squared_error)
    compiled = runnable(programs | {"eval": torch.export.export(model, data[0][:1])}, target=target)
    start = copy.deepcopy(model.state_dict())
    for batch in data:
        assert_matches(compiled(*batch), eager_step(model, optimizer, squared_error, batch))
        schedule.step()
        compiled.run("set_lr", torch.tensor(schedule.get_last_lr(), dtype=torch.float64))
        state, compiled = compiled.state(), compiled.new_instance()
        compiled.load_state(state)
    assert state["optimizer.lr"].tolist() == schedule.get_last_lr()
    assert_same_state(state, model, optimizer)
    assert_matches(compiled.run("eval", data[0][0]), model(data[0][0]).detach())
    compiled.reset_state()
    assert torch.equal(compiled.state()["0.weight"], start["0.weight"])


def test_exporting_leaves_the_model_and_the_optimizer_alone():
    model = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3))
    optimizer, before = AdamW(model.parameters()), copy.deepcopy(model.state_dict())
    with torch.no_grad():
        aten_aot.export_training(model, optimizer, *batches(5), loss_fn=squared_error)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert not optimizer.state
    assert all(parameter.grad is None for parameter in model.parameters())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda m: torch.optim.RMSprop(m.parameters()), "must be torch.optim.SGD, Adam or AdamW.*RMSprop"),
        (lambda m: SGD(nn.Linear(2, 2).parameters()), "parameter 0 .* is not a parameter of the model"),
        (lambda m: SGD(m.parameters(), differentiable=True), "differentiable=False"),
        (lambda m: SGD(m.requires_grad_(False).parameters()), "none of the .* requires a gradient"),
        (lambda m: m.bias.register_hook(torch.neg) and SGD(m.parameters()), "'bias' has gradient hooks"),
    ],
)
def test_unsupported_optimizers_are_refused(make, message):
    model = nn.Linear(4, 3)
    with pytest.raises(aten_aot.CompileError, match=message):
        aten_aot.export_training(model, make(model), *batches(5), loss_fn=squared_error)


@pytest.mark.parametrize(
    ("loss_fn", "error", "message"),
    [
        (None, aten_aot.CompileError, r"must be the loss.*float32 of shape \[2, 3\]"),
        (lambda model, x: model(x).sum().detach(), aten_aot.CompileError, "detached"),
        (lambda model, x: model(x).sum(), aten_aot.CompileError, "'weight' has a sparse gradient"),
        (lambda model, x, y: x, TypeError, r"called as loss_fn\(model, .*'y'"),
        (nn.MSELoss(), TypeError, "must be a function of the model and the inputs"),
    ],
)
def test_unsupported_losses_are_refused(loss_fn, error, message):
    model = nn.Embedding(4, 3, sparse=True)
    with pytest.raises(error, match=message):
        aten_aot.export_training(model, SGD(model.parameters()), (torch.tensor([0, 1]),), loss_fn=loss_fn)


def test_attention_within_a_checkpoint():
    model = nn.Sequential(nn.TransformerEncoderLayer(4, 2, 4, dropout=0.0), nn.Linear(4, 3))

    def loss_fn(model, x, y):
        return F.mse_loss(checkpoint(model, x, use_reentrant=False), y)

    train_both(model, SGD(model.parameters(), 0.1), batches(5, 5), loss_fn=loss_fn)


@pytest.mark.parametrize(("reentrant", "message"), [(True, "use_reentrant=False"), (False, "draws random")])
def test_checkpoints_that_a_trace_cannot_repeat_are_refused(reentrant, message):
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 3))

    def loss_fn(model, x, y):
        return F.mse_loss(
            checkpoint(lambda h: model[2](model[1](h)), model[0](x), use_reentrant=reentrant), y
        )

    with pytest.raises(aten_aot.CompileError, match=message):
        aten_aot.export_training(model, SGD(model.parameters()), *batches(5), loss_fn=loss_fn)


def test_a_program_that_returns_gradients_is_refused():
    class Loss(nn.Linear):
        def forward(self, x):
            return super().forward(x).sum()

    joint = _export_forward_backward(torch.export.export(Loss(4, 3), (torch.randn(2, 4),)))
    with pytest.raises(aten_aot.CompileError, match=r"returns gradients.*export_training"):
        aten_aot.compile(joint)


def test_the_cpp_example_has_eagers_loss_curve(tmp_path, monkeypatch):
    example, artifact = runpy.run_path(str(EXAMPLES / "train_network.py")), tmp_path / "network.aot"
    monkeypatch.setattr(sys, "argv", ["train_network.py", "--output", str(artifact)])
    assert example["main"]() == 0
    program = (Path(aten_aot.__file__).parent / "_bin" / "aten-aot-run").resolve().with_name("train_network")
    printed = subprocess.run([program, artifact], capture_output=True, text=True, check=True).stdout
    curve = torch.tensor([float(line.split()[-1]) for line in printed.splitlines()])

    model, optimizer = example["build"]()
    torch.manual_seed(1)
    expected = []
    for step in range(200):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / 200)
        points = torch.randn(64, 2)
        batch = points, (points.square().sum(1) > 1).long()
        expected.append(eager_step(model, optimizer, lambda *a: example["loss_fn"](*a)["loss"], batch))
    torch.testing.assert_close(curve, torch.stack(expected))
    assert curve[-10:].mean() < curve[:10].mean() / 2
