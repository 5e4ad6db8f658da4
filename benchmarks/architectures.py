"""A broad set of architectures from torchvision, timm and transformers, and a recurrent one.

Weights are seeded and random. Models from transformers have the width of a published size, and fewer layers.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves

from . import recipes
from .workloads import Workload

Inputs = tuple[Tensor, ...]


@dataclass(frozen=True)
class Architecture:
    model: Callable[[], nn.Module]
    inputs: Callable[[], Inputs]
    # What the same compiled model must also get right. It is not timed on these.
    other_inputs: Callable[[], list[Inputs]] = list
    dynamic_shapes: Any = None
    while_exporting: Callable[[], AbstractContextManager[Any]] = nullcontext

    def build(self) -> Workload:
        """Return the model in eval mode, and its inputs, the same on every call."""
        torch.manual_seed(0)
        model, args = self.model().eval(), self.inputs()
        with torch.no_grad():
            _vary_constant_weights(model)
            _measure_norm_statistics(model, args)
        return model, args


def _vary_constant_weights(model: nn.Module) -> None:
    """Fresh biases, gains and some heads are all 0 or all 1, which would hide a fault or a whole branch."""
    for name, weight in model.named_parameters():
        if weight.min() != weight.max():
            continue
        if name.endswith("bias") or (weight.squeeze().dim() > 1 and not weight.any()):
            weight.add_(torch.randn_like(weight), alpha=0.05)
        else:
            weight.uniform_(0.6, 1.0)


def _measure_norm_statistics(model: nn.Module, args: Inputs) -> None:
    """Scale batch norms to their inputs. Otherwise the input fades, and the result is made of biases."""

    def measure(norm: Any, inputs: Inputs) -> None:
        square = inputs[0].square().mean()
        norm.running_mean.normal_(0, 0.1).mul_(square.sqrt())
        norm.running_var.uniform_(0.8, 1.2).mul_(square)

    norms = [layer for layer in model.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)]
    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    if hooks:
        model(*args)
    for hook in hooks:
        hook.remove()


class Adapter(nn.Module):
    """Calls a model in its own way, and returns the tensors among its results."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *args: Tensor) -> list[Tensor]:
        return [leaf for leaf in tree_leaves(self.call(self.model, *args)) if leaf is not None]


class Transcriber(nn.Module):
    """A recurrent speech recognizer in the manner of Deep Speech 2, for 80 bands and any number of frames."""

    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.front = nn.Sequential(
            *(nn.Conv2d(1, 32, (41, 11), (2, 2), (20, 5)), nn.BatchNorm2d(32), nn.Hardtanh(0, 20)),
            *(nn.Conv2d(32, 32, (21, 11), (2, 1), (10, 5)), nn.BatchNorm2d(32), nn.Hardtanh(0, 20)),
        )
        self.lstm = nn.LSTM(32 * 20, width, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Sequential(nn.LayerNorm(2 * width), nn.Linear(2 * width, 29), nn.LogSoftmax(-1))

    def forward(self, spectrogram: Tensor) -> Tensor:
        features = self.front(spectrogram[:, None]).flatten(1, 2).transpose(1, 2)
        return self.head(self.lstm(features)[0])


def _noise(*shape: int) -> Callable[[], Inputs]:
    return lambda: (torch.randn(shape),)


def _tokens(batch: int, length: int) -> Tensor:
    return torch.randint(3, 8000, (batch, length))


def _padded_text(length: int = 64) -> Inputs:
    """Two rows of tokens, and a mask that ends the second early."""
    return _tokens(2, length), (torch.arange(length) < torch.tensor([[length], [length // 3]])).long()


def _torchvision(name: str, shape: tuple[int, ...] = (1, 3, 224, 224), **options: Any) -> Architecture:
    def make() -> nn.Module:
        import torchvision

        return torchvision.models.get_model(name, **options)

    return Architecture(make, _noise(*shape))


def _timm(name: str, side: int = 224) -> Architecture:
    def make() -> nn.Module:
        import timm

        return timm.create_model(name)

    return Architecture(make, _noise(1, 3, side, side))


def _transformers(name: str, keywords: str, inputs: Callable[[], Inputs], **options: Any) -> Architecture:
    def call(model: nn.Module, *args: Tensor) -> Any:
        return model(**dict(zip(keywords.split(), args, strict=True)))

    def make() -> nn.Module:
        import transformers

        model = getattr(transformers, name)
        return Adapter(model(model.config_class(use_cache=False, **options)), call)

    return Architecture(make, inputs)


def _text(name: str, **options: Any) -> Architecture:
    return _transformers(name, "input_ids attention_mask", _padded_text, **options)


def _translator(name: str, **options: Any) -> Architecture:
    keywords = "input_ids attention_mask decoder_input_ids"
    return _transformers(name, keywords, lambda: (*_padded_text(), _tokens(2, 16)), **options)


def _detector(name: str, **options: Any) -> Architecture:
    """With its resizing and post-processing. The blank image has no detections."""

    def make() -> nn.Module:
        import torchvision

        model = torchvision.models.get_model(name, weights_backbone=None, **options)
        return Adapter(model, lambda model, image: model([image]))

    return Architecture(
        make,
        lambda: (torch.rand(3, 240, 320),),
        other_inputs=lambda: [(torch.full((3, 240, 320), 0.5),)],
        while_exporting=recipes.exportable_detectors,
    )


def _optical_flow() -> nn.Module:
    import torchvision

    model = torchvision.models.optical_flow.raft_small()
    return Adapter(model, lambda model, *frames: model(*frames, num_flow_updates=2)[-1])


def _sizes(layers: int, width: int, inner: int, heads: int, **others: Any) -> dict[str, Any]:
    sizes = {"hidden_size": width, "intermediate_size": inner, "num_attention_heads": heads}
    return {"num_hidden_layers": layers, **sizes, **others}


ARCHITECTURES: dict[str, Architecture] = {
    # Convolutional classifiers
    "alexnet": _torchvision("alexnet"),
    "convnext": _torchvision("convnext_tiny"),
    "densenet": _torchvision("densenet121"),
    "efficientnet": _torchvision("efficientnet_b0"),
    "ghostnet": _timm("ghostnet_100"),
    "inception": _torchvision("inception_v3", (1, 3, 299, 299), aux_logits=False, init_weights=False),
    "nfnet": _timm("nf_regnet_b0", 192),
    "regnet": _torchvision("regnet_y_400mf"),
    "resnest": _timm("resnest14d"),
    "shufflenet": _torchvision("shufflenet_v2_x1_0"),
    "squeezenet": _torchvision("squeezenet1_1"),
    # Vision transformers and their kin
    "vit": _timm("vit_small_patch16_224"),
    "swin": _torchvision("swin_t"),
    "levit": _timm("levit_128s"),
    "mobilevit": _timm("mobilevit_xxs", 256),
    "mlp_mixer": _timm("mixer_s32_224"),
    "poolformer": _timm("poolformer_s12"),
    # Segmentation, depth, video, optical flow and detection
    "deeplab": _torchvision("deeplabv3_mobilenet_v3_large", (1, 3, 320, 320), weights_backbone=None),
    "depth_anything": _transformers(
        "DepthAnythingForDepthEstimation",
        "pixel_values",
        _noise(1, 3, 224, 224),
        initializer_range=0.05,
        backbone_config={
            **_sizes(4, 384, 1536, 6, image_size=518, out_indices=[1, 2, 3, 4]),
            "model_type": "dinov2",
            "reshape_hidden_states": False,
        },
    ),
    "r2plus1d": _torchvision("r2plus1d_18", (1, 3, 4, 64, 64)),
    "raft": Architecture(_optical_flow, lambda: (torch.rand(1, 3, 128, 160), torch.rand(1, 3, 128, 160))),
    "ssdlite": _detector("ssdlite320_mobilenet_v3_large", num_classes=5, score_thresh=0.37),
    "faster_rcnn": _detector("fasterrcnn_mobilenet_v3_large_320_fpn", num_classes=5, box_score_thresh=0.22),
    # Text
    "llama": _text("LlamaForCausalLM", **_sizes(4, 576, 1536, 9, num_key_value_heads=3, vocab_size=16000)),
    "gemma3": _text(
        "Gemma3TextModel",
        **_sizes(2, 640, 2048, 4, num_key_value_heads=1, vocab_size=8000, sliding_window=32),
        layer_types=["sliding_attention", "full_attention"],
    ),
    "granite_moe": _text(
        "GraniteMoeModel",
        **_sizes(1, 1024, 512, 16, num_key_value_heads=8, vocab_size=8000),
        num_local_experts=32,
        num_experts_per_tok=8,
    ),
    "qwen3_moe": _transformers(
        "Qwen3MoeModel",
        "input_ids",
        lambda: (_tokens(1, 2),),
        num_hidden_layers=1,
        num_experts=16,
        vocab_size=8000,
        experts_implementation="batched_mm",
    ),
    "mamba": _transformers(
        "MambaModel", "input_ids", lambda: (_tokens(1, 16),), num_hidden_layers=2, vocab_size=8000
    ),
    "deberta": _text(
        "DebertaV2Model",
        **_sizes(2, 768, 3072, 12, vocab_size=8000),
        relative_attention=True,
        position_buckets=256,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
    ),
    "modernbert": _text("ModernBertModel", num_hidden_layers=3, vocab_size=8000, pad_token_id=0),
    "t5": _translator("T5ForConditionalGeneration", num_layers=2),
    "bart": _translator("BartModel", encoder_layers=1, decoder_layers=1, vocab_size=8000),
    "clip": _transformers(
        "CLIPModel",
        "input_ids attention_mask pixel_values",
        lambda: (*_padded_text(16), torch.randn(2, 3, 224, 224)),
        text_config={"num_hidden_layers": 2, "vocab_size": 8000, "eos_token_id": 2},
        vision_config={"num_hidden_layers": 2},
    ),
    # Speech
    "whisper": _transformers(
        "WhisperModel",
        "input_features decoder_input_ids",
        lambda: (torch.randn(1, 80, 3000), _tokens(1, 16)),
        encoder_layers=1,
        decoder_layers=1,
    ),
    "wav2vec2": _transformers("Wav2Vec2ForCTC", "input_values", _noise(1, 16000), num_hidden_layers=2),
    "lstm": Architecture(
        Transcriber,
        _noise(2, 80, 200),
        other_inputs=lambda: [(torch.randn(2, 80, frames),) for frames in (7, 501)],
        dynamic_shapes=({2: Dim.DYNAMIC},),
        while_exporting=recipes.exportable_lstms,
    ),
}
