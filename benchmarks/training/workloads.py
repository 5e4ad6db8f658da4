"""The models that training is measured on, at the benchmark's size and at a small one for tests.

Each is a module in train mode whose forward returns the loss. Dropout and stochastic depth are left on.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..workloads import Workload, with_trained_norms


def build(name: str, small: bool = False) -> Workload:
    """Return the named module and its inputs, the same on every call."""
    torch.manual_seed(0)
    module, args = MODELS[name](small)
    return module.train(), args


class Supervised(nn.Module):
    """A model and a loss that compares its output with a target."""

    def __init__(self, model: nn.Module, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.model = model
        self.loss = loss

    def forward(self, x: Tensor, target: Tensor) -> Tensor:
        return self.loss(self.model(x), target)


class OwnLoss(nn.Module):
    """A transformers model, which computes its loss when it is given labels."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, labels: Tensor, *inputs: Tensor) -> Tensor:
        return self.model(*inputs, labels=labels).loss


def _resnext50(small: bool) -> Workload:
    from torchvision.models import resnet, resnext50_32x4d

    if small:  # the stem, a block that widens and a block that strides
        model = resnet.ResNet(resnet.Bottleneck, [1, 1, 1, 1], groups=4, width_per_group=4)
        model.layer3, model.layer4, model.fc = nn.Identity(), nn.Identity(), nn.Linear(512, 10)
    else:
        model = resnext50_32x4d()
    batch, side = (2, 24) if small else (4, 224)
    args = torch.randn(batch, 3, side, side), torch.randint(model.fc.out_features, (batch,))
    return Supervised(with_trained_norms(model), F.cross_entropy), args


def _masked_squared_error(predicted: Tensor, ratings: Tensor) -> Tensor:
    rated = ratings != 0
    return F.mse_loss(predicted * rated, ratings, reduction="sum") / rated.sum()


def _deep_recommender(small: bool) -> Workload:
    """A SELU autoencoder over sparse ratings, with a tenth of Netflix's 197,951 items."""
    items, width, batch = (203, 24, 6) if small else (19795, 512, 256)
    layers: list[nn.Module] = []
    for width_in, width_out in pairwise([items, width, width, 2 * width, width, width, items]):
        layers += [nn.Linear(width_in, width_out), nn.SELU()]
    layers.insert(6, nn.Dropout(0.8))  # on the code, as in NVIDIA's model
    ratings = torch.randint(1, 6, (batch, items)) * (torch.rand(batch, items) < 0.05).float()
    return Supervised(nn.Sequential(*layers), _masked_squared_error), (ratings, ratings.clone())


def _segformer_b0(small: bool) -> Workload:
    """Weights, buffers and inputs are all bfloat16. There is no autocast."""
    from transformers import SegformerConfig, SegformerForSemanticSegmentation

    options: dict[str, Any] = {"num_labels": 150}
    if small:
        options = {
            "num_labels": 5,
            "num_encoder_blocks": 2,
            "depths": [1, 1],
            "hidden_sizes": [16, 32],
            "decoder_hidden_size": 16,
            "sr_ratios": [2, 1],
        }
    model = with_trained_norms(SegformerForSemanticSegmentation(SegformerConfig(**options)))
    batch, side = (2, 32) if small else (2, 192)
    labels = torch.randint(options["num_labels"], (batch, side, side))
    return OwnLoss(model).bfloat16(), (labels, torch.randn(batch, 3, side, side).bfloat16())


def _minilm(small: bool) -> Workload:
    """Fine-tuning to classify padded sentences."""
    from transformers import BertConfig, BertForSequenceClassification

    options: dict[str, Any] = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    if small:
        options = {"hidden_size": 48, "num_hidden_layers": 1, "intermediate_size": 96, "vocab_size": 100}
    config = BertConfig(num_attention_heads=4 if small else 12, **options)
    batch, length = (3, 10) if small else (8, 64)
    mask = (torch.arange(length) < torch.linspace(length, length // 2, batch)[:, None]).long()
    tokens = torch.randint(1, config.vocab_size, (batch, length)) * mask
    labels = torch.randint(config.num_labels, (batch,))
    return OwnLoss(with_trained_norms(BertForSequenceClassification(config))), (labels, tokens, mask)


MODELS: dict[str, Callable[[bool], Workload]] = {
    "deeprecommender": _deep_recommender,
    "minilm": _minilm,
    "segformer_b0": _segformer_b0,
    "resnext50": _resnext50,
}
