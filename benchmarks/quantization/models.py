"""Pretrained models from huggingface.co, with real inputs that need no data set.

Text is Python's own language reference, and the photographs come with scikit-image.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..precisions import RECIPES, WEIGHT_RECIPES
from ..workloads import FirstOutput


@dataclass(frozen=True)
class Sample:
    """A model, and single inputs of one shape."""

    module: nn.Module
    inputs: list[Tensor]
    calibration: list[Tensor]


@dataclass(frozen=True)
class Pretrained:
    repository: str
    load: Callable[[str], Sample]
    call: str  # what one call computes
    compare: Callable[[Tensor, Tensor], dict[str, str]]
    recipes: Collection[str]


def compare_logits(got: Tensor, want: Tensor) -> dict[str, str]:
    got, want = (logits.flatten(0, -2).float().log_softmax(-1) for logits in (got, want))
    divergence = F.kl_div(got, want, reduction="batchmean", log_target=True).clamp(min=0)
    agreement = (got.argmax(-1) == want.argmax(-1)).double().mean()
    return {"KL": f"{divergence:.5f}", "top-1": f"{agreement:.1%}"}


def compare_embeddings(got: Tensor, want: Tensor) -> dict[str, str]:
    return {"cosine": f"{F.cosine_similarity(got.double(), want.double(), -1).mean():.5f}"}


def passages(repository: str, count: int, length: int) -> list[Tensor]:
    """The openings of the reference's first topics that are long enough."""
    from pydoc_data.topics import topics

    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(repository)
    texts = (" ".join(text.replace("*", "").split()) for _, text in sorted(topics.items()))
    rows = (tokenizer(text, truncation=True, max_length=length)["input_ids"] for text in texts)
    return [torch.tensor([row]) for row in rows if len(row) == length][:count]


def _language_model(repository: str) -> Sample:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32, use_cache=False)
    return Sample(FirstOutput(model), passages(repository, 8, 64), [])


class _MeanOfTokens(FirstOutput):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).mean(1)


def _sentence_encoder(repository: str) -> Sample:
    from transformers import AutoModel

    model = AutoModel.from_pretrained(repository, dtype=torch.float32, add_pooling_layer=False)
    texts = passages(repository, 40, 32)
    return Sample(_MeanOfTokens(model), texts[:32], texts[32:])


def _classifier(repository: str) -> Sample:
    import skimage.data
    import timm
    from PIL import Image

    model = timm.create_model(f"hf-hub:{repository}", pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

    def photographs(names: str) -> list[Tensor]:
        found: list[Any] = [getattr(skimage.data, name)() for name in names.split()]
        pixels = (each[0] if isinstance(each, tuple) else each for each in found)  # one of a stereo pair
        return [prepare(Image.fromarray(each).convert("RGB"))[None] for each in pixels]

    inputs = photographs("astronaut brick camera chelsea clock coffee rocket stereo_motorcycle")
    return Sample(model, inputs, photographs("coins grass hubble_deep_field immunohistochemistry"))


MODELS = {
    "smollm2": Pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        _language_model,
        "the logits of 64 tokens",
        compare_logits,
        WEIGHT_RECIPES,
    ),
    "minilm": Pretrained(
        "sentence-transformers/all-MiniLM-L6-v2",
        _sentence_encoder,
        "the embedding of 32 tokens",
        compare_embeddings,
        RECIPES,
    ),
    # quantize_ leaves convolutions alone.
    "resnet50": Pretrained(
        "timm/resnet50.a1_in1k",
        _classifier,
        "the logits of one photograph",
        compare_logits,
        ("float32", "bfloat16", "pt2e_static"),
    ),
}
