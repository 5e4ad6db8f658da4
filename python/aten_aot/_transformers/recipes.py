"""What `quantize="int8"` and `"int4"` ask of torchao. docs/language-models.md has the reasons."""

import warnings
from typing import Any

import torch
from torch import nn
from torchao import quantization as ao
from torchao.quantization.quantize_.workflows import IntxChooseQParamsAlgorithm
from transformers.pytorch_utils import Conv1D

_INT4_GROUP, _INT8_GROUP = 32, 64
_INT4 = vars(torch)["int4"]  # PyTorch's types leave it out


def apply_recipe(model: Any, recipe: str) -> None:
    if any(
        type(weight.data) is not torch.Tensor or not weight.is_floating_point()
        for weight in model.parameters()
    ):
        raise ValueError("the model is already quantized, and is compiled as it is. Leave out quantize")
    _replace_transposed_layers(model)
    users: dict[torch.Tensor, list[nn.Module]] = {}
    for layer in model.modules():
        if type(layer) is nn.Linear or (isinstance(layer, nn.Embedding) and _holds_tokens(model, layer)):
            users.setdefault(layer.weight, []).append(layer)

    share = sum(map(torch.numel, users)) / sum(map(torch.numel, model.parameters()))
    if share < 0.5:
        warnings.warn(f"only {share:.0%} of the weights are in layers that torchao quantizes", stacklevel=3)

    head, width = model.get_output_embeddings(), model.get_input_embeddings().embedding_dim
    for weight in list(users):
        layers = users.pop(weight)
        outputs, inputs = weight.shape
        # These lose the most in 4 bits. Narrow layers, such as those of shared keys, also take little room.
        is_delicate = head in layers or outputs < width or isinstance(layers[0], nn.Embedding)
        if recipe == "int8":
            config = ao.IntxWeightOnlyConfig(torch.int8, _granularity(inputs, _INT8_GROUP))
        elif is_delicate:
            config = ao.Int8DynamicActivationIntxWeightConfig(torch.int8, ao.PerAxis(0))
        else:
            config = ao.Int8DynamicActivationIntxWeightConfig(
                _INT4,
                _granularity(inputs, _INT4_GROUP),
                intx_choose_qparams_algorithm=IntxChooseQParamsAlgorithm.HQQ_SCALE_ONLY,
            )
        quantized = _linear(weight, None)
        ao.quantize_(quantized, config)
        for layer in layers:
            layer.weight = quantized.weight


def _holds_tokens(model: Any, layer: nn.Embedding) -> bool:
    """Models read their tables of positions in many ways, which a quantized tensor may lack."""
    return bool(layer.num_embeddings == model.get_input_embeddings().num_embeddings)


def _granularity(inputs: int, group: int) -> Any:
    return ao.PerAxis(0) if inputs % group else ao.PerGroup(group)


def _linear(weight: torch.Tensor, bias: nn.Parameter | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight = nn.Parameter(weight.detach().contiguous(), requires_grad=False)
    layer.register_parameter("bias", bias)
    return layer


def _replace_transposed_layers(model: nn.Module) -> None:
    """torchao does not know transformers' linear layer with a transposed weight."""
    for name, layer in list(model.named_modules()):
        if isinstance(layer, Conv1D):
            model.set_submodule(name, _linear(layer.weight.T, layer.bias))
