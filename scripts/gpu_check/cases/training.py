"""The back end of torch.compile, and training steps from an artifact."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import aten_aot
from gpu_check.bench import EAGER, INDUCTOR, OURS, Bench, Case
from gpu_check.cases.models import make_model
from gpu_check.cases.networks import TINY, Sizes, Transformer
from gpu_check.check import Answers, copy_to, place
from gpu_check.race import Program, compiling, inductor, load, race

LANGUAGE_MODEL = Sizes(layers=4, width=512, inner=1536, heads=8, key_heads=8, vocabulary=8192, length=512)
CHECKED_STEPS = 3


class Loss(nn.Module):
    def __init__(self, model: nn.Module, autocast: bool) -> None:
        super().__init__()
        self.model, self.autocast = model, autocast

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, self.autocast, cache_enabled=False):
            return F.cross_entropy(self.model(x).flatten(0, -2), labels.flatten())


def _transformer(bench: Bench) -> Program:
    sizes, batch = (TINY._replace(layers=1), 2) if bench.setup.small else (LANGUAGE_MODEL, 8)
    inputs = tuple(torch.randint(sizes.vocabulary, (batch, sizes.length)) for _ in range(2))
    return Program(Loss(Transformer(sizes, cached=False), autocast=True), inputs)


def _convnet(bench: Bench) -> Program:
    """It is smooth, since with ReLU a rounding error near 0 would switch a whole gradient on or off."""
    batch, side, widths = (2, 8, (3, 8)) if bench.setup.small else (32, 64, (3, 64, 128, 256, 256))
    layers: list[nn.Module] = []
    for index, width in enumerate(widths[1:]):
        convolution = nn.Conv2d(widths[index], width, 3, stride=1 + index % 2, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.SiLU()]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10))
    inputs = torch.randn(batch, 3, side, side), torch.randint(10, (batch,))
    return Program(Loss(model, autocast=False), inputs)


def _infer(module: nn.Module, *args: Tensor) -> Any:
    return module(*args)


@torch.enable_grad()
def _differentiate(module: nn.Module, *args: Tensor) -> list[Tensor]:
    loss = module(*args)
    return [loss.detach(), *torch.autograd.grad(loss, list(module.parameters()))]


def _backend(make: Callable[[Bench], Program], run: Callable[..., Any], bench: Bench) -> None:
    from aten_aot._torch_compile import backend  # a bundle has no entry point to give it a name

    program, setup = make(bench), bench.setup
    eager, args = copy_to(program.module, setup.device), place(program.inputs, setup.device)
    options: dict[str, Any] = {"target": setup.target, "simulate": setup.simulate}
    ours = torch.compile(eager, backend=backend, options=options, fullgraph=True, dynamic=False)
    modules = {OURS: ours, EAGER: eager, INDUCTOR: inductor(bench, eager)}
    runners = {name: [partial(run, module, *args)] for name, module in modules.items()}
    answers = Answers(bench, program.module, program.inputs, run)
    answers.compare(runners[OURS][0](), "when it compiles")  # which the other cases need not wait for
    bench.record.aim = "torch.compile"
    race(bench, runners, answers)


BACKEND: dict[str, Case] = {
    "transformer_gradients": partial(_backend, _transformer, _differentiate),
    "convnet_gradients": partial(_backend, _convnet, _differentiate),
    "minilm": partial(_backend, partial(make_model, name="minilm", batch=8), _infer),
}


def _optimizer(module: nn.Module) -> torch.optim.Optimizer:
    """Unlike Adam's, its update is linear in the gradient, so it shows a gradient of the wrong size."""
    return torch.optim.SGD(module.parameters(), lr=0.05, momentum=0.9)


def _make_step(module: nn.Module) -> Callable[..., Tensor]:
    optimizer = _optimizer(module)

    @torch.enable_grad()
    def step(*args: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = module(*args)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def _train(make: Callable[[Bench], Program], bench: Bench, **options: Any) -> None:
    program, device = make(bench), bench.setup.device
    initial = dict(program.module.named_parameters())

    def take_steps(step: Any, state: Callable[[], Mapping[str, Tensor]], *args: Tensor) -> list[Tensor]:
        """Return the losses, and how far each weight has moved, which its own size would hide."""
        losses, trained = [step(*args) for _ in range(CHECKED_STEPS)], state()
        return losses + [trained[name].cpu() - weight for name, weight in initial.items()]

    def take_steps_in_eager(module: nn.Module, *args: Tensor) -> list[Tensor]:
        return take_steps(_make_step(module), module.state_dict, *args)

    eager, args = copy_to(program.module, device), place(program.inputs, device)
    with torch.enable_grad():
        programs = aten_aot.export_training(eager, _optimizer(eager), args)
    with compiling(bench, programs) as artifact:
        trainer = load(bench, artifact, **options)
    answers = Answers(bench, program.module, program.inputs, take_steps_in_eager)
    answers.check(partial(take_steps, trainer, trainer.state, *args), f"after {CHECKED_STEPS} steps")

    bench.record.aim = "torch.compile"
    peer = inductor(bench, copy_to(program.module, device))
    steps: dict[str, Any] = {OURS: trainer, EAGER: _make_step(eager), INDUCTOR: _make_step(peer)}
    runners = {name: [partial(step, *args)] for name, step in steps.items()}
    race(bench, runners, None, own_graphs=options.get("cuda_graphs", False))


STEPS: dict[str, Case] = {
    "transformer": partial(_train, _transformer),
    "convnet": partial(_train, _convnet),
    "convnet_cuda_graphs": partial(_train, _convnet, cuda_graphs=True),
}
