"""Judges training steps. Against a run in f64, they may be off by a small multiple of what eager is."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from ..case import TOLERANCES, WrongResultError
from ..dispatch import fallbacks

STEPS = 2  # the second must see the weights and buffers that the first left
LEARNING_RATE = 0.005
MULTIPLE = 3  # of eager's own error

Values = dict[str, Tensor]  # the loss, the gradients and the buffers after a step


class Trainer:
    """Trains a module, whose loss comes from `forward`: the module itself, or a compiled form of it."""

    def __init__(self, module: nn.Module, args: tuple[Tensor, ...], forward: Callable[..., Tensor]) -> None:
        self.module = module
        self.args = args
        self.forward = forward
        self.optimizer = torch.optim.SGD(module.parameters(), LEARNING_RATE)
        self._one = torch.ones((), dtype=next(module.parameters()).dtype)

    def step(self) -> None:
        self.differentiate()
        self.optimizer.step()

    def differentiate(self) -> Tensor:
        self.optimizer.zero_grad(set_to_none=True)
        loss = self.forward(*self.args)
        loss.backward(self._one)  # or autograd would make one, which would look like a fallback
        return loss.detach()

    def values(self) -> Values:
        """Run forward and backward, and return a copy of all that they computed."""
        values = {"loss": self.differentiate()}
        values |= {f"{name}.grad": p.grad for name, p in self.module.named_parameters() if p.grad is not None}
        values |= dict(self.module.named_buffers())
        return {name: value.clone() for name, value in values.items()}

    def fallbacks(self, target: str) -> list[str]:
        """The operators that forward and backward run in eager, apart from random ones."""
        with torch.autograd.profiler.profile() as profile:
            self.differentiate()
        return fallbacks(profile, target)


@dataclass(frozen=True)
class _Step:
    start: dict[str, Tensor]
    eager: Values
    other_eager: Values  # with PyTorch's own kernels in the place of oneDNN's
    exact: Values


class Reference:
    """Eager's steps, and the same in f64. Each starts from eager's state, so that errors do not compound."""

    def __init__(self, module: nn.Module, args: tuple[Tensor, ...]) -> None:
        module, wide = copy.deepcopy(module), copy.deepcopy(module).double()
        eager = Trainer(module, args, module)
        exact = Trainer(wide, tuple(x.double() if x.is_floating_point() else x for x in args), wide)
        self._steps: list[_Step] = []
        for seed in range(STEPS):
            start = copy.deepcopy(module.state_dict())
            wide.load_state_dict(start)
            torch.manual_seed(seed)
            with _RecordDraws() as recording:
                eager_values = eager.values()
            other = _without_onednn(module, args, start, seed) or eager_values
            with _ReplayDraws(iter(recording.draws)):
                self._steps.append(_Step(start, eager_values, other, exact.values()))
            eager.optimizer.step()
        self.is_random = bool(recording.draws)
        self.eager_error = max(_gradient_error(step.eager, step.exact) for step in self._steps)

    def check(self, trainer: Trainer, own_random_stream: bool = False) -> float | None:
        """Raise unless the trainer's steps are right. Return the relative error of its whole gradient.

        Where its random numbers are not eager's, values need only be finite, and the error is unknown.
        """
        errors = []
        for seed, step in enumerate(self._steps):
            trainer.module.load_state_dict(step.start)
            torch.manual_seed(seed)
            values = trainer.values()
            if names := sorted(values.keys() ^ step.eager.keys()):
                raise WrongResultError(f"step {seed + 1} and eager's differ in having {', '.join(names)}")
            comparable = not (own_random_stream and self.is_random)
            faults = [
                f"{name} {fault}"
                for name, value in values.items()
                if (fault := _fault(value, step, name, comparable))
            ]
            if faults:
                raise WrongResultError(
                    f"step {seed + 1}, {len(faults)} of {len(values)}: {'; '.join(faults)}"
                )
            if comparable:
                errors.append(_gradient_error(values, step.exact))
        return max(errors, default=None)


def _without_onednn(module: nn.Module, args: tuple[Tensor, ...], start: Values, seed: int) -> Values | None:
    """Rounding flips a few ReLUs, in other places in each run. So one run says little of a tensor's error."""
    if next(module.parameters()).dtype != torch.float32:  # there is no other fast kernel
        return None
    module = copy.deepcopy(module)
    module.load_state_dict(start)
    torch.manual_seed(seed)
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return Trainer(module, args, module).values()


def _fault(got: Tensor, step: _Step, name: str, comparable: bool) -> str | None:
    eager, exact = step.eager[name], step.exact[name]
    if (got.dtype, got.shape) != (eager.dtype, eager.shape):
        return f"is {got.dtype}{list(got.shape)} instead of {eager.dtype}{list(eager.shape)}"
    if not got.isfinite().all():
        return "is not finite"
    if not comparable:
        return None
    if not got.is_floating_point():
        return None if torch.equal(got, eager) else "differs"
    # Errors are absolute, since some gradients are zero but for rounding, like that of a bias before a norm.
    tolerance = TOLERANCES[str(got.dtype).removeprefix("torch.")]
    for order, slack in ((2, 1), (torch.inf, 4)):  # the whole, then the worst element, which it can hide
        error, *eagers, size = (
            torch.linalg.vector_norm(t, order).item()
            for t in (got - exact, eager - exact, step.other_eager[name] - exact, exact)
        )
        own = max(eagers)
        if error > slack * max(MULTIPLE * own, tolerance * size):
            return f"is off by {error:.1e} in {size:.1e}, and eager by {own:.1e}"
    return None


def _gradient_error(got: Values, exact: Values) -> float:
    names = [name for name in exact if name.endswith(".grad")]
    error = torch.stack([(got[name] - exact[name]).norm() for name in names]).norm()
    return (error / torch.stack([exact[name].norm() for name in names]).norm()).item()


# One seed gives other numbers in another dtype or layout, so the run in f64 is handed eager's.
_DRAWS = (torch.ops.aten.rand.default, torch.ops.aten.bernoulli_.float)


class _RecordDraws(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.draws: list[Tensor] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _DRAWS:
            self.draws.append(result.clone())
        return result


class _ReplayDraws(TorchDispatchMode):
    def __init__(self, draws: Iterator[Tensor]) -> None:
        super().__init__()
        self._draws = draws

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return result.copy_(next(self._draws)) if func in _DRAWS else result
