"""Gets a model of our own to change and trace, and what prepares its inputs."""

import copy
import itertools
import math
import os
from typing import Any

import torch
import transformers
from torch import Tensor, nn

_ENCODER_DECODERS = (
    (transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING, transformers.AutoModelForSeq2SeqLM),
    (transformers.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING, transformers.AutoModelForSpeechSeq2Seq),
)
_DECODERS = ((transformers.MODEL_FOR_CAUSAL_LM_MAPPING, transformers.AutoModelForCausalLM),)
_TOKENIZER_FILES = "tokenizer.json", "tokenizer_config.json", "vocab.json", "spiece.model", "tokenizer.model"


def load_model(name: str, dtype: torch.dtype | None) -> Any:
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"cannot load the model '{name}'. Pass the name of one on the Hugging Face Hub, such as "
            f"'HuggingFaceTB/SmolLM2-135M-Instruct', or a folder that save_pretrained wrote.\n{error}"
        ) from error
    for known, kind in _ENCODER_DECODERS if config.is_encoder_decoder else _DECODERS:
        if type(config) in known and _is_saved_as_generator(config):
            return kind.from_pretrained(name, config=config, **({"dtype": dtype} if dtype else {}))
    raise ValueError(
        f"'{name}' is a {config.model_type} model that generates no text. Use aten_aot.compile for it"
    )


def _is_saved_as_generator(config: Any) -> bool:
    """transformers would give an encoder such as BERT a head to generate with."""
    kinds = [getattr(transformers, name, None) for name in config.architectures or ()]
    return not kinds or any(kind is None or kind.can_generate() for kind in kinds)


def copy_model(model: Any, dtype: torch.dtype | None) -> Any:
    """The modules are new, and share their tensors with the user's unless they get another dtype."""
    if not isinstance(model, transformers.GenerationMixin):
        raise TypeError(
            "from_pretrained takes a name, a folder or a transformers model that can generate, "
            f"but got a {type(model).__name__}"
        )
    tensors = {id(tensor): tensor for tensor in itertools.chain(model.parameters(), model.buffers())}
    for parameter in model.parameters():
        if dtype and parameter.is_floating_point() and parameter.dtype != dtype:
            tensors[id(parameter)] = nn.Parameter(parameter.detach().to(dtype), requires_grad=False)
    return copy.deepcopy(model, tensors)


def class_name(model: Any) -> str:
    """That of the nearest class which any process can get from transformers."""
    for kind in type(model).__mro__:
        if getattr(transformers, kind.__name__, None) is kind and getattr(kind, "config_class", None):
            return kind.__name__
    raise TypeError(f"{type(model).__name__} derives from none of transformers' models. Use aten_aot.compile")


def load_preprocessor(model: Any) -> Any:
    """The one that lies beside the model's weights. It is None if the vocabulary has changed since."""
    name = model.name_or_path
    options = {
        "_raise_exceptions_for_missing_entries": False,
        "_raise_exceptions_for_connection_errors": False,
    }
    if not name or (os.path.isabs(name) and not os.path.isdir(name)):
        return None
    if not any(transformers.utils.cached_file(name, file, **options) for file in _TOKENIZER_FILES):
        return None
    saved = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if _count_tokens(saved) != _count_tokens(model.config):
        return None
    kind = transformers.AutoTokenizer if model.main_input_name == "input_ids" else transformers.AutoProcessor
    return kind.from_pretrained(name, trust_remote_code=False)


def _count_tokens(config: Any) -> int | None:
    return getattr(config.get_text_config(decoder=True), "vocab_size", None)


def example_features(model: Any, batch: int) -> Tensor | None:
    """None for a model of text. A speech encoder's convolutions shorten the frames to its positions."""
    if model.main_input_name == "input_ids":
        return None
    layers = [each for each in model.get_encoder().children() if isinstance(each, nn.Conv1d)]
    positions = getattr(model.config, "max_source_positions", None)
    if model.main_input_name != "input_features" or not layers or not positions:
        raise ValueError(
            f"the encoder of {type(model).__name__} takes {model.main_input_name}, "
            "and from_pretrained supports only text, and audio features of a fixed length"
        )
    frames = positions * math.prod(layer.stride[0] for layer in layers)
    return torch.zeros(batch, layers[0].in_channels, frames, device=model.device)


def count_positions(model: Any, length: int) -> int | None:
    """How many the model has learnt, unless it computes them."""
    config = model.config.get_text_config(decoder=True)
    if rope := getattr(config, "rope_parameters", None):
        most = rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else length
        if length > most:
            raise ValueError(f"the model computes all its keys anew at {most} tokens. Pass max_length={most}")
        return None
    counts = (getattr(config, name, None) for name in ("max_target_positions", "max_position_embeddings"))
    return next(filter(None, counts), None)


def has_window(model: Any) -> bool:
    config = model.config.get_text_config(decoder=True)
    return any(getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size"))
