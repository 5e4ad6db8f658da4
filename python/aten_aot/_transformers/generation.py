"""Runs transformers' generation loop on an artifact.

The loop gets the model's own class, without weights, because that may have its own way to generate. Each
step passes all tokens so far, and the conversation works out what its cache lacks.
"""

import copy
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.generation import GenerationMode
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutput

from aten_aot._compiled import CompiledModel
from aten_aot._transformers.bundle import Description

_MODES = (
    GenerationMode.GREEDY_SEARCH,
    GenerationMode.SAMPLE,
    GenerationMode.BEAM_SEARCH,
    GenerationMode.BEAM_SAMPLE,
)
# These need more of the model than the logits of the last position, or a cache that is not ours.
_REFUSED = (
    "assistant_early_exit",
    "assistant_model",
    "cache",
    "cache_implementation",
    "custom_generate",
    "decoder_inputs_embeds",
    "decoder_position_ids",
    "encoder_outputs",
    "guidance_scale",
    "inputs_embeds",
    "no_speech_threshold",
    "output_attentions",
    "output_hidden_states",
    "past_key_values",
    "position_ids",
    "prefill_chunk_size",
    "prompt_lookup_num_tokens",
    "return_token_timestamps",
    "token_type_ids",
)


class Conversation:
    """The rows of one instance's cache, and the tokens that they hold."""

    def __init__(self, instance: CompiledModel, description: Description, device: torch.device) -> None:
        self._instance, self._description, self._device = instance, description, device
        self._tokens = self._mask = torch.empty(0, 0)
        self._lengths = torch.empty(0)
        self._source: list[Tensor] = []
        # For each row, the first that has the same input of the encoder.
        self._source_groups: Tensor | None = None

    def encode(self, source: Tensor, mask: Tensor | None) -> None:
        inputs = {str(self._description.source): source}
        if self._description.source == "input_ids":
            inputs["attention_mask"] = torch.ones_like(source) if mask is None else mask.long()
        given = list(inputs.values())
        if self._source and all(
            a is b or torch.equal(a, b) for a, b in zip(given, self._source, strict=True)
        ):
            self._source = given
            return
        self._run("encode", **inputs)
        rows = torch.cat([tensor.flatten(1) for tensor in given], 1)
        self._source_groups = torch.stack([(rows == row).all(1).int().argmax() for row in rows])
        self._source, self._tokens = given, torch.empty(0, 0)

    def next_logits(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        if tokens.shape[1] == 0:
            raise ValueError("the prompt is empty: pass at least one token")
        mask = torch.ones_like(tokens) if mask is None else mask
        if self._continues(tokens[:, :-1], mask[:, :-1]):
            result = self._run("decode", input_ids=tokens[:, -1:], position_ids=self._lengths)
            self._lengths = self._lengths + 1
        else:
            result = self._prefill(tokens, mask != 0)
        # Beam search writes into its tokens.
        self._tokens, self._mask = tokens.clone(), mask
        logits: Tensor = result["logits"][: len(tokens)]
        return logits

    def _continues(self, tokens: Tensor, mask: Tensor) -> bool:
        """Whether the cache holds these rows. It moves them into place, if beams have changed places."""
        if tokens.shape != self._tokens.shape:
            return False
        if torch.equal(tokens, self._tokens) and torch.equal(mask, self._mask):
            return True
        is_same = ((tokens[:, None] == self._tokens) & (mask[:, None] == self._mask)).all(-1)
        if self._source_groups is not None:
            is_same &= self._source_groups[:, None] == self._source_groups
        if not is_same.any(1).all():
            return False
        parents = is_same.int().argmax(1)
        self._lengths = self._lengths[parents]
        filled = torch.arange(max(int(self._lengths.max()), 2), device=self._device)
        self._instance.run("reorder", rows=self._fill(parents), positions=filled)
        return True

    def _prefill(self, tokens: Tensor, is_real: Tensor) -> Any:
        if is_real.shape != tokens.shape:
            raise ValueError(
                f"the attention mask has the shape {is_real.shape}, and the tokens {tokens.shape}"
            )
        if not is_real[:, -1].all():
            raise ValueError("a prompt ends in padding. Pad on the left: padding_side='left'")
        if not self._description.takes_positions and not is_real.all():
            raise ValueError(
                "this model counts padding as positions, so its decoder's prompts must have none"
            )
        if self._description.has_window and (is_real[:, :-1] > is_real[:, 1:]).any():
            raise ValueError("this model's sliding window counts padding, so all padding must be on the left")
        used = is_real.any(0)
        tokens, is_real = tokens[:, used], is_real[:, used]
        counts = is_real.cumsum(1)
        self._lengths = counts[:, -1:]
        entry_point = "decode" if tokens.shape[1] == 1 else "prefill"
        return self._run(entry_point, input_ids=tokens, position_ids=torch.where(is_real, counts - 1, -1))

    def _run(self, entry_point: str, **inputs: Tensor) -> Any:
        return self._instance.run(entry_point, **{name: self._fill(rows) for name, rows in inputs.items()})

    def _fill(self, rows: Tensor) -> Tensor:
        """The rows that nobody uses repeat the first."""
        batch = self._description.batch
        if len(rows) > batch:
            raise ValueError(
                f"the prompts, times num_beams or num_return_sequences, are {len(rows)} sequences, and the "
                f"model was compiled with batch={batch}. Compile it with batch={len(rows)}"
            )
        if len(rows) < batch:
            rows = torch.cat([rows, rows[:1].expand(batch - len(rows), *rows.shape[1:])])
        return rows.to(self._device, rows.dtype if rows.is_floating_point() else torch.int64)


class _Encoder(torch.nn.Module):
    """Hands its input on, so that the loop repeats and selects its rows. The first step encodes them."""

    def __init__(self, input_name: str) -> None:
        super().__init__()
        self.main_input_name = input_name

    def forward(self, **inputs: Any) -> Any:
        return BaseModelOutput(last_hidden_state=inputs[self.main_input_name])


class _StandIn:
    """Goes before the model's own class."""

    conversation: Conversation
    config: Any
    main_input_name: str
    device = torch.device("cpu")

    def get_encoder(self, *args: Any, **kwargs: Any) -> torch.nn.Module:
        return _Encoder(self.main_input_name)

    def prepare_inputs_for_generation(self, input_ids: Tensor, **kwargs: Any) -> dict[str, Any]:
        names = "attention_mask", "decoder_attention_mask", "encoder_outputs"
        tokens = "decoder_input_ids" if self.config.is_encoder_decoder else "input_ids"
        return {tokens: input_ids} | {name: kwargs.get(name) for name in names}

    def forward(
        self,
        input_ids: Any = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Any = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: Any = None,
        **kwargs: Any,
    ) -> Any:
        if self.config.is_encoder_decoder:
            source = (
                kwargs.get(self.main_input_name, input_ids) if encoder_outputs is None else encoder_outputs[0]
            )
            self.conversation.encode(source, attention_mask)
            input_ids, attention_mask = decoder_input_ids, decoder_attention_mask
        logits = self.conversation.next_logits(input_ids, attention_mask)
        return CausalLMOutput(logits=logits.to(input_ids.device)[:, None])


def build_skeleton(class_name: str, folder: str) -> Any:
    own = getattr(transformers, class_name, None)
    if own is None:
        raise ImportError(f"transformers {transformers.__version__} has no {class_name}: upgrade it")
    config = own.config_class.from_pretrained(folder)
    with torch.device("meta"):
        skeleton = own(config).eval()
    skeleton.__class__ = type(class_name, (_StandIn, own), {"__module__": own.__module__})
    skeleton.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    skeleton.generation_config.cache_implementation = None
    return skeleton


def generate(skeleton: Any, conversation: Conversation, *args: Any, **kwargs: Any) -> Any:
    settings = copy.copy(skeleton.generation_config)
    given = next(
        (each for each in (*args, *kwargs.values()) if isinstance(each, transformers.GenerationConfig)), None
    )
    for source in (vars(given) if given else {}), kwargs:
        vars(settings).update({name: value for name, value in source.items() if value is not None})
    for name in _REFUSED:
        value = getattr(settings, name, None)
        if not (value is None or value is False or (name == "guidance_scale" and value == 1)):
            raise ValueError(f"a compiled model cannot generate with {name}: leave it out")
    if (mode := settings.get_generation_mode()) not in _MODES:
        raise ValueError(
            f"a compiled model cannot generate by {mode.value}: use greedy search, sampling or beams"
        )
    # The loop's own cache would stay empty, and Whisper's reads it.
    kwargs["use_cache"] = False
    model = copy.copy(skeleton)
    model.conversation = conversation
    return model.generate(*args, **kwargs)
