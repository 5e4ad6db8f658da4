"""Traces a model's entry points: prefill and decode, and where they apply encode and reorder."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from transformers import DynamicCache, EncoderDecoderCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_outputs import BaseModelOutput

from aten_aot import _progress
from aten_aot._errors import CompileError
from aten_aot._transformers.cache import Buffers, PositionedCache, masks_at

# Kernels are tiled for the example's length.
_EXAMPLE_LENGTH = 192
_CHECKED_LENGTH = 5
# How far `check` lets the logits be off, as a share of their spread: in 32 bits or more, and in 16.
_WIDE_TOLERANCE, _NARROW_TOLERANCE = 0.01, 0.2


class _State(nn.Module):
    """Sized by one step of the model in eager."""

    source_mask: Tensor
    layers: Any  # lists of Buffers
    source_layers: Any

    def __init__(self, model: Any, batch: int, length: int, source: dict[str, Tensor]) -> None:
        super().__init__()
        self.length = length
        outputs = _first_step(model, batch, source)
        own = getattr(outputs.cache, "self_attention_cache", outputs.cache)
        self.layers = nn.ModuleList(Buffers(layer, length) for layer in _layers_of(own))
        if not source:
            return
        self.encoded_shape = [*outputs.encoder_last_hidden_state.shape]
        self.is_text = "input_ids" in source
        if self.is_text:
            self.encoded_shape[1] = length
            self.register_buffer(
                "source_mask", source["input_ids"].new_zeros(batch, length), persistent=False
            )
        cross = _layers_of(outputs.cache.cross_attention_cache)
        self.source_layers = nn.ModuleList(Buffers(layer, self.encoded_shape[1]) for layer in cross)


def _first_step(model: Any, batch: int, source: dict[str, Tensor]) -> Any:
    token = torch.zeros(batch, 1, dtype=torch.long, device=model.device)
    inputs = {"decoder_input_ids": token} if source else {"input_ids": token, "attention_mask": token + 1}
    outputs = model(**source, **inputs, use_cache=True)
    if outputs.get("cache") is None:
        raise CompileError(
            f"{type(model).__name__} keeps no cache of keys and values, which from_pretrained needs"
        )
    return outputs


def _layers_of(cache: Any) -> list[Any]:
    for layer in cache.layers:
        if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer):
            raise CompileError(
                f"the model's cache has a {type(layer).__name__}, "
                "and from_pretrained supports only keys and values"
            )
    layers = list(cache.layers)
    while layers and not layers[-1].is_initialized:  # the encoder may have more layers than the decoder
        layers.pop()
    return layers


def takes_positions(model: Any) -> bool:
    name = "decoder_position_ids" if model.config.is_encoder_decoder else "position_ids"
    return name in inspect.signature(model.forward).parameters


class _EntryPoint(nn.Module):
    def __init__(self, model: Any, state: _State) -> None:
        super().__init__()
        self.model, self.cache = model, state


class _Step(_EntryPoint):
    def forward(self, input_ids: Tensor, position_ids: Tensor) -> dict[str, Tensor]:
        # Padding goes where the row's last token then replaces it. If that is padding too, the write fails.
        last = torch.where(position_ids[:, -1:] < 0, self.cache.length, position_ids[:, -1:])
        positions = torch.where(position_ids < 0, last, position_ids)
        cache = PositionedCache(self.cache.layers, positions)
        prefix, inputs = "", {}
        if self.model.config.is_encoder_decoder:
            prefix, inputs = "decoder_", self._encoded()
            cache = EncoderDecoderCache(cache, DynamicCache())
            cache.cross_attention_cache = PositionedCache(self.cache.source_layers, positions)
            cache.is_updated = dict.fromkeys(range(len(self.cache.source_layers)), True)
        inputs[prefix + "input_ids"] = input_ids
        if takes_positions(self.model):
            inputs[prefix + "position_ids"] = positions
        head = self.model.get_output_embeddings()
        with masks_at(positions), head.register_forward_pre_hook(lambda _, args: args[0][:, -1:]):
            return {"logits": self.model(**inputs, cache=cache, use_cache=True).logits[:, -1]}

    def _encoded(self) -> dict[str, Any]:
        """The decoder takes only the shape from these zeros, since it has their keys and values."""
        zeros = torch.zeros(self.cache.encoded_shape, dtype=self.model.dtype, device=self.model.device)
        mask = {"attention_mask": self.cache.source_mask} if self.cache.is_text else {}
        return {"encoder_outputs": BaseModelOutput(last_hidden_state=zeros), **mask}


class _Encode(_EntryPoint):
    def encode(self, **source: Tensor) -> None:
        """Only the keys and values of cross-attention are used, so the rest of the step is dropped."""
        cache = _first_step(self.model, len(self.cache.layers[0].keys), source).cache
        for buffers, layer in zip(self.cache.source_layers, cache.cross_attention_cache.layers, strict=False):
            positions = torch.arange(layer.keys.shape[2], device=layer.keys.device)
            buffers.keys.index_copy_(2, positions, layer.keys)
            buffers.values.index_copy_(2, positions, layer.values)


class _EncodeText(_Encode):
    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> None:
        self.encode(input_ids=input_ids, attention_mask=attention_mask)
        positions = torch.arange(input_ids.shape[1], device=input_ids.device)
        self.cache.source_mask.zero_().index_copy_(1, positions, attention_mask)


class _EncodeFeatures(_Encode):
    def forward(self, input_features: Tensor) -> None:
        self.encode(input_features=input_features.to(self.model.dtype))


class _Reorder(_EntryPoint):
    def forward(self, rows: Tensor, positions: Tensor) -> None:
        for buffers in self.cache.layers:
            for tensor in buffers.keys, buffers.values:
                tensor[:, :, positions] = tensor[rows[:, None], :, positions].transpose(1, 2)


def _source(model: Any, batch: int, count: int, features: Tensor | None) -> dict[str, Tensor]:
    """An example for the encoder, if there is one."""
    if features is not None:
        return {"input_features": features.to(model.dtype)}
    zeros = torch.zeros(batch, count, dtype=torch.long, device=model.device)
    return {"input_ids": zeros, "attention_mask": zeros + 1} if model.config.is_encoder_decoder else {}


@torch.no_grad()
def check(model: Any, length: int, features: Tensor | None) -> None:
    """Refuse a model that gives other logits from a cache that is only partly filled. It runs in eager."""
    positions = torch.arange(min(_CHECKED_LENGTH, length), device=model.device)[None]
    tokens = (positions * 37 + 11) % model.get_input_embeddings().num_embeddings  # any that vary
    source = _source(model, 1, 2, features if features is None else features[:1])
    state = _State(model, 1, length, source)
    if source:
        (_EncodeText if features is None else _EncodeFeatures)(model, state)(**source)
    step = _Step(model, state)
    step(tokens[:, :-1], positions[:, :-1])
    got = step(tokens[:, -1:], positions[:, -1:])["logits"].float()
    name = "decoder_input_ids" if source else "input_ids"
    want = model(**source, **{name: tokens}, use_cache=False).logits[:, -1].float()
    spread = (want - want.mean()).norm()
    tolerance = _WIDE_TOLERANCE if model.dtype.itemsize >= 4 else _NARROW_TOLERANCE
    if not (got - want).norm() <= spread * tolerance + 4 * torch.finfo(model.dtype).eps * want.norm():
        raise CompileError(
            f"{type(model).__name__} gives other logits from a cache of fixed length, so from_pretrained "
            "cannot compile it. Its attention may apply a mask of its own"
        )


@torch.no_grad()
def trace(model: Any, batch: int, length: int, features: Tensor | None) -> dict[str, ExportedProgram]:
    """`features` is an example for the encoder of a speech model."""
    count = min(_EXAMPLE_LENGTH, length)
    # transformers' other forms of a mixture of experts need Python to run.
    model.set_experts_implementation("batched_mm")
    any_length = Dim.DYNAMIC(max=length)
    source = _source(model, batch, count, features)
    state = _State(model, batch, length, source)

    def tokens(count: int) -> Tensor:
        return torch.arange(count, device=model.device).repeat(batch, 1)

    def step(count: int) -> dict[str, Tensor]:
        return {"input_ids": tokens(count) * 0, "position_ids": tokens(count)}

    entry_points: dict[str, tuple[type[_EntryPoint], dict[str, Tensor], Any]] = {
        "prefill": (_Step, step(count), [{1: any_length}] * 2),
        "decode": (_Step, step(1), None),
    }
    if features is not None:
        entry_points["encode"] = _EncodeFeatures, {"input_features": features}, None
    elif source:
        entry_points["encode"] = _EncodeText, source, [{1: any_length}] * 2
    if batch > 1:
        order = {"rows": tokens(1)[:, 0], "positions": tokens(count)[0]}
        entry_points["reorder"] = _Reorder, order, [None, {0: any_length}]

    programs = {}
    for name, (kind, inputs, sizes) in entry_points.items():
        _progress.begin(f"Tracing {name}")
        shapes = dict(zip(inputs, sizes, strict=True)) if sizes else None
        try:
            programs[name] = torch.export.export(kind(model, state), (), inputs, dynamic_shapes=shapes)
        except RuntimeError as error:
            raise CompileError(
                f"torch.export cannot trace {name} of {type(model).__name__}: {error}"
            ) from error
    return programs
