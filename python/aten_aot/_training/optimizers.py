"""SGD, Adam and AdamW, with the learning rates and step counts in tensors, so that one trace fits every step.

PyTorch's own rules take both as Python numbers, which a trace would bake in. These follow them operator by
operator, and so round where they do.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from aten_aot._errors import CompileError
from aten_aot._importer.formulas.common import widened
from aten_aot._torch import autograd


@dataclass
class _Trained:
    name: str
    index: int  # among all of the optimizer's parameters
    group: int
    slots: dict[str, str]  # from the optimizer's name for a tensor to the buffer that holds it


def _slot_names(optimizer: Optimizer, group: Mapping[str, Any]) -> list[str]:
    if isinstance(optimizer, SGD):
        return ["momentum_buffer"] if group["momentum"] else []
    return ["exp_avg", "exp_avg_sq", *(["max_exp_avg_sq"] if group["amsgrad"] else [])]


def _steps_taken(state: Mapping[str, Any]) -> int:
    """SGD does not count, and only needs to know whether a step is its first."""
    return int(state.get("step", state.get("momentum_buffer") is not None))


def _numbers(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return tuple(map(_numbers, value))
    return value.item() if isinstance(value, Tensor) else value


def _check_optimizer(optimizer: Optimizer) -> None:
    if type(optimizer) not in (SGD, Adam, AdamW):  # a subclass may have another rule
        kind = f"{type(optimizer).__module__}.{type(optimizer).__qualname__}"
        raise CompileError(f"the optimizer must be torch.optim.SGD, Adam or AdamW, but is a {kind}")
    if autograd.has_step_hooks(optimizer):
        raise CompileError("the optimizer has step hooks, which an artifact would not run")
    if any(group["differentiable"] for group in optimizer.param_groups):
        raise CompileError("an artifact cannot differentiate through its update: use differentiable=False")


def _check_parameter(name: str, parameter: Tensor) -> None:
    if parameter.is_complex() or parameter.layout != torch.strided or type(parameter) is not nn.Parameter:
        kind = f"{type(parameter).__name__} of {parameter.dtype} with layout {parameter.layout}"
        raise CompileError(f"'{name}' is a {kind}, and only plain, dense, real parameters can be trained")
    if autograd.has_gradient_hooks(parameter):
        raise CompileError(f"'{name}' has gradient hooks, which an artifact would not run")


def _times(tensor: Tensor, factor: Tensor) -> Tensor:
    wide = widened(tensor)
    return wide * factor.to(wide.dtype)


class Update(nn.Module):
    """An optimizer whose state is buffers."""

    lr: Tensor  # for each group
    step: Tensor  # for each parameter. As vectors, the counts and what follows from them take few kernels.

    def __init__(self, optimizer: Optimizer, model: nn.Module) -> None:
        super().__init__()
        _check_optimizer(optimizer)
        self._is_sgd = isinstance(optimizer, SGD)
        self._groups = [
            {key: _numbers(value) for key, value in group.items() if key != "params"}
            for group in optimizer.param_groups
        ]
        self.trained: list[_Trained] = []
        self.state_names = {"lr": "lr", "step": "step"}  # a buffer's own name cannot have dots

        names = {parameter: name for name, parameter in model.named_parameters()}
        members = [
            (number, p) for number, group in enumerate(optimizer.param_groups) for p in group["params"]
        ]
        if len({parameter for _, parameter in members}) < len(members):
            raise CompileError("the optimizer lists a parameter twice")
        for index, (group, parameter) in enumerate(members):
            if parameter not in names:
                raise CompileError(
                    f"parameter {index} of the optimizer, of shape {list(parameter.shape)}, "
                    "is not a parameter of the model"
                )
            if parameter.requires_grad:
                _check_parameter(names[parameter], parameter)
                self._add(_Trained(names[parameter], index, group, {}), parameter, optimizer)
        if not self.trained:
            raise CompileError("none of the optimizer's parameters requires a gradient")

        device = members[0][1].device
        rates = [group["lr"] for group in self._groups]
        counts = [_steps_taken(optimizer.state.get(parameter, {})) for _, parameter in members]
        self.register_buffer("lr", torch.tensor(rates, dtype=torch.float64, device=device))
        self.register_buffer("step", torch.tensor(counts, device=device))

    def _add(self, item: _Trained, parameter: Tensor, optimizer: Optimizer) -> None:
        self.trained.append(item)
        for slot in _slot_names(optimizer, self._groups[item.group]):
            value = optimizer.state.get(parameter, {}).get(slot)
            buffer = item.slots[slot] = f"{slot}_{item.index}"
            self.register_buffer(buffer, torch.zeros_like(parameter) if value is None else value.detach())
            self.state_names[buffer] = f"{item.name}.{slot}"

    def apply_gradients(self, parameters: list[Tensor], gradients: tuple[Tensor | None, ...]) -> None:
        """Take one step. Both lists follow `trained`. As in eager, no gradient means no update."""
        work = [
            (t, p, g) for t, p, g in zip(self.trained, parameters, gradients, strict=True) if g is not None
        ]
        if not work:
            raise CompileError("the loss depends on none of the optimizer's parameters")
        for item, _, gradient in work:
            if gradient.layout != torch.strided:
                raise CompileError(f"'{item.name}' has a sparse gradient. Use sparse=False")

        stepped = {item.index for item, _, _ in work}
        increments = [int(index in stepped) for index in range(len(self.step))]
        self.step.add_(1 if all(increments) else torch.tensor(increments, device=self.step.device))
        self.lr.copy_(self.lr.clone())  # only what a program writes is state

        for number, options in enumerate(self._groups):
            rule = (_Sgd if self._is_sgd else _Adam)(options, self.lr[number], self.step)
            for item, parameter, gradient in work:
                if item.group == number:
                    slots = {slot: self.get_buffer(buffer) for slot, buffer in item.slots.items()}
                    rule.update(item.index, parameter, -gradient if options["maximize"] else gradient, slots)


class _Sgd:
    def __init__(self, options: Mapping[str, Any], lr: Tensor, step: Tensor) -> None:
        self._options, self._lr, self._step = options, lr, step

    def update(self, index: int, parameter: Tensor, gradient: Tensor, slots: Mapping[str, Tensor]) -> None:
        momentum, dampening = self._options["momentum"], self._options["dampening"]
        if decay := self._options["weight_decay"]:
            gradient = gradient.add(parameter, alpha=decay)
        if momentum:
            velocity = slots["momentum_buffer"].mul_(momentum).add_(gradient, alpha=1 - dampening)
            if dampening:  # the first step is not dampened
                velocity.copy_(torch.where(self._step[index] == 1, gradient, velocity))
            gradient = gradient.add(velocity, alpha=momentum) if self._options["nesterov"] else velocity
        parameter.copy_(widened(parameter) - _times(gradient, self._lr))


class _Adam:
    def __init__(self, options: Mapping[str, Any], lr: Tensor, step: Tensor) -> None:
        self._options = options
        beta1, beta2 = options["betas"]
        count = step.to(torch.float64)
        self._step_sizes = lr / (1 - torch.full_like(count, beta1).pow(count))
        self._corrections = (1 - torch.full_like(count, beta2).pow(count)).sqrt()
        self._shrinkage = 1 - lr * options["weight_decay"]

    def update(self, index: int, parameter: Tensor, gradient: Tensor, slots: Mapping[str, Tensor]) -> None:
        beta1, beta2 = self._options["betas"]
        if decay := self._options["weight_decay"]:
            if self._options["decoupled_weight_decay"]:
                parameter.copy_(_times(parameter, self._shrinkage))
            else:
                gradient = gradient.add(parameter, alpha=decay)
        mean = slots["exp_avg"].lerp_(gradient, 1 - beta1)
        square = slots["exp_avg_sq"].mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
        if self._options["amsgrad"]:
            square = slots["max_exp_avg_sq"].copy_(torch.maximum(slots["max_exp_avg_sq"], square))
        root = widened(square.sqrt())
        scale = (root / self._corrections[index].to(root.dtype)).to(parameter.dtype) + self._options["eps"]
        parameter.copy_(widened(parameter) - _times(mean, self._step_sizes[index]) / widened(scale))
