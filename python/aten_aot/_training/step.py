"""Exports the forward pass, the backward pass and the update as one program that writes its weights."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.optim import Optimizer
from torch.utils.checkpoint import set_checkpoint_early_stop

from aten_aot import _capture, _extra_state
from aten_aot._errors import CompileError
from aten_aot._importer.tracer import Settings
from aten_aot._torch import export
from aten_aot._torch.tensors import storage_id
from aten_aot._torch.trees import tree_leaves, tree_map_only
from aten_aot._training import backward
from aten_aot._training.optimizers import Update

LossFunction = Callable[..., Any]


def _signature(model: nn.Module, loss_fn: LossFunction | None, args: Any, kwargs: Any) -> inspect.Signature:
    """Return the step's own parameters, which name its inputs and are the keys of `dynamic_shapes`."""
    if loss_fn is None:
        return inspect.signature(model.forward)
    if isinstance(loss_fn, nn.Module):
        raise TypeError(
            "loss_fn must be a function of the model and the inputs, "
            "such as lambda model, x, y: criterion(model(x), y), but is a module"
        )
    signature = inspect.signature(loss_fn)
    try:
        signature.bind(model, *args, **kwargs)
    except TypeError as error:
        raise TypeError(f"loss_fn is called as loss_fn(model, *args, **kwargs): {error}") from None
    first, *rest = signature.parameters.values()
    return signature if first.kind is first.VAR_POSITIONAL else signature.replace(parameters=rest)


def _loss_in(results: Any) -> Tensor:
    loss = next(iter(tree_leaves(results)), None)
    if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.is_floating_point():
        found = f"{loss.dtype} of shape {list(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)
        raise CompileError(
            f"the first result must be the loss, a floating-point tensor of one element, but is {found}. "
            "Pass a loss_fn that returns it"
        )
    if not loss.requires_grad:
        raise CompileError("the loss does not require a gradient: it is detached from every parameter")
    return loss


class _Step(nn.Module):
    def __init__(
        self, model: nn.Module, update: Update, loss_fn: LossFunction | None, signature: inspect.Signature
    ) -> None:
        super().__init__()
        self.model, self.optimizer = model, update
        originals = dict(model.named_parameters(remove_duplicate=False))

        def forward(*args: Any, **kwargs: Any) -> Any:
            return self._run(loss_fn or type(model).__call__, originals, args, kwargs)

        forward.__signature__ = signature  # type: ignore[attr-defined]
        self.forward = forward

    def _run(self, compute: LossFunction, originals: Mapping[str, Tensor], args: Any, kwargs: Any) -> Any:
        current = dict(self.model.named_parameters(remove_duplicate=False))  # export has put in its own
        parameters: list[Tensor] = [current[item.name] for item in self.optimizer.trained]
        # A checkpoint stops early by an exception, which would upset the tracer's stack of modules.
        with torch.enable_grad(), set_checkpoint_early_stop(False):
            results = compute(self.model, *args, **kwargs)
            loss = _loss_in(results)
        # Autocast is for the forward pass only.
        with torch.no_grad(), torch.autocast(loss.device.type, enabled=False):
            own = [originals[item.name] for item in self.optimizer.trained]
            gradients = backward.gradients(loss, parameters, own)
            # A result or a gradient may be a view of a weight, which is about to change.
            weights = {storage_id(parameter) for parameter in (*parameters, *own)}

            def set_aside(tensor: Tensor) -> Tensor:
                tensor = tensor.detach() if tensor.requires_grad else tensor
                return tensor.clone() if storage_id(tensor) in weights else tensor

            results, gradients = tree_map_only(Tensor, set_aside, (results, gradients))
            self.optimizer.apply_gradients(parameters, gradients)
        return results


class _SetLearningRates(nn.Module):
    rates: Tensor

    def __init__(self, rates: Tensor) -> None:
        super().__init__()
        self.register_buffer("rates", rates)

    def forward(self, lr: Tensor) -> tuple[()]:
        self.rates.copy_(lr)
        return ()


def _rename(program: ExportedProgram, rename: Callable[[str], str]) -> ExportedProgram:
    for spec in program.graph_signature.input_specs:
        if spec.target is not None:
            spec.target = rename(spec.target)
    for table in (program.state_dict, program.constants):
        renamed = {rename(name): value for name, value in table.items()}
        table.clear()
        table.update(renamed)
    return program


def export_programs(
    model: nn.Module,
    optimizer: Optimizer,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    loss_fn: LossFunction | None,
    dynamic_shapes: Any,
) -> dict[str, ExportedProgram]:
    if any(name.partition(".")[0] == "optimizer" for name in model.state_dict()):
        raise CompileError(
            "the model has weights named 'optimizer', which is the name of the optimizer's state"
        )
    update = Update(optimizer, model)
    step = _Step(model, update, loss_fn, _signature(model, loss_fn, args, kwargs))
    with export.recording_below_autograd():
        program = _capture.export_module(step, args, kwargs, dynamic_shapes, strict=False)
    setter = torch.export.export(_SetLearningRates(update.lr), (update.lr.clone(),))

    names = {f"optimizer.{buffer}": f"optimizer.{name}" for buffer, name in update.state_names.items()}
    general = _capture.capture_program(program)
    general.notes.settings = Settings((), torch.get_default_dtype())  # autocast's casts are in the graph
    general.notes.extra_state = _extra_state.digests_of(model)  # under the model's own names
    for each, _ in (general, *general.notes.variants):
        _rename(each, lambda name: names.get(name, name.removeprefix("model.")))
    return {"main": program, "set_lr": _rename(setter, lambda name: "optimizer.lr")}
