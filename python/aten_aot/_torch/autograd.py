"""The hooks and checkpoints that take part in a training step."""

import torch
from torch.autograd.graph import Node
from torch.optim import Optimizer
from torch.utils.checkpoint import CheckpointFunction


def has_step_hooks(optimizer: Optimizer) -> bool:
    return bool(optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks)


def has_gradient_hooks(parameter: torch.Tensor) -> bool:
    return bool(parameter._backward_hooks or parameter._post_accumulate_grad_hooks)


def has_saved_tensor_hooks() -> bool:
    return bool(torch._C._autograd._top_saved_tensors_default_hooks(True))


def is_reentrant_checkpoint(node: Node) -> bool:
    return getattr(node, "_forward_cls", None) is CheckpointFunction
