"""from_pretrained."""

import os
from typing import Any

import torch

from aten_aot import _api, _arguments, _locks, _progress
from aten_aot._transformers import bundle, require
from aten_aot._transformers.model import LanguageModel

RECIPES = "int8", "int4"
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def from_pretrained(
    name_or_model: Any,
    quantize: str | None = None,
    dtype: torch.dtype | str | None = None,
    max_length: int = 2048,
    batch: int = 1,
    target: str | None = None,
) -> LanguageModel:
    """Compile a decoder or an encoder-decoder of transformers, from its name, its folder or the model.

    `quantize` is "int8" or "int4". `dtype=None` keeps what transformers would load. The cache has room for
    `batch` conversations of `max_length` tokens, or of as many as the model has positions for. `target` is
    as for `compile`. A model that is passed in stays as it is.
    """
    if quantize is not None and quantize not in RECIPES:
        raise ValueError(f"quantize must be None, 'int8' or 'int4', but is {quantize!r}")
    kind = DTYPES.get(dtype, dtype) if isinstance(dtype, str) else dtype
    if not (kind is None or (isinstance(kind, torch.dtype) and kind in DTYPES.values())):
        raise ValueError(f"dtype must be None or one of {', '.join(DTYPES)}, but is {dtype!r}")
    for name, value, least in ("max_length", max_length, 3), ("batch", batch, 1):
        if type(value) is not int or value < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, but is {value!r}")
    if target is not None:
        _arguments.check_target(target)
    require("transformers", "from_pretrained")
    if quantize:
        require("torchao", "quantize")
    from aten_aot._transformers import entry_points, loading

    if isinstance(name_or_model, str | os.PathLike):
        model = loading.load_model(os.fspath(name_or_model), kind)
    else:
        model = loading.copy_model(name_or_model, kind)
    batch = max(batch, model.generation_config.num_beams or 1)
    preprocessor, features = loading.load_preprocessor(model), loading.example_features(model, batch)
    positions = loading.count_positions(model, max_length)
    description = bundle.Description(
        model_class=loading.class_name(model),
        preprocessor_class=preprocessor and type(preprocessor).__name__,
        batch=batch,
        max_length=min(max_length, positions or max_length),
        is_model_limit=positions is not None and positions <= max_length,
        takes_positions=entry_points.takes_positions(model),
        has_window=loading.has_window(model),
        vocabulary=model.get_input_embeddings().num_embeddings,
        source=model.main_input_name if model.config.is_encoder_decoder else None,
    )
    attachment = bundle.pack(description, filter(None, (model.config, model.generation_config, preprocessor)))

    with _progress.bar():
        model.eval()
        with _locks.one_trace_at_a_time():
            entry_points.check(model, description.max_length, features)
        if quantize:
            from aten_aot._transformers.recipes import apply_recipe

            _progress.begin("Quantizing")
            apply_recipe(model, quantize)
        with _locks.one_trace_at_a_time():
            programs = entry_points.trace(model, batch, description.max_length, features)
        exported = _api.export_module(programs, target=target)
        compiled = _api.compile_module(exported, attachment=attachment)
    assert isinstance(compiled, LanguageModel)
    return compiled
