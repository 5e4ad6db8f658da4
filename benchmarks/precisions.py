"""The ways to narrow a model that the benchmarks compare. torchao does the quantizing."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.export import ExportedProgram

GROUP = 32  # int4 weights that share a scale


@dataclass(frozen=True)
class Cast:
    title: str
    dtype: torch.dtype

    @property
    def bits(self) -> float:
        return 8 * self.dtype.itemsize

    def apply(self, module: nn.Module) -> nn.Module:
        return module.to(self.dtype)


@dataclass(frozen=True)
class Layers:
    """A recipe of `quantize_` for linear layers. Embeddings get weights of the same width."""

    title: str
    int4: bool
    activations: bool
    dtype = torch.float32

    @property
    def bits(self) -> float:
        """For each weight, with its share of an f32 scale."""
        return 4 + 32 / GROUP if self.int4 else 8

    def apply(self, module: nn.Module) -> nn.Module:
        from torchao import quantization as ao

        int4 = torch.int4  # type: ignore[attr-defined]
        width = (int4, ao.PerGroup(GROUP)) if self.int4 else (torch.int8, ao.PerAxis(0))
        if self.int4:
            config = ao.Int8DynamicActivationIntxWeightConfig if self.activations else ao.IntxWeightOnlyConfig
            ao.quantize_(module, config(*width))
        else:
            config = ao.Int8DynamicActivationInt8WeightConfig if self.activations else ao.Int8WeightOnlyConfig
            # The default would lower the precision of f32 matmuls in the whole process.
            ao.quantize_(module, config(set_inductor_config=False))
        ao.quantize_(module, ao.IntxWeightOnlyConfig(*width), lambda part, _: isinstance(part, nn.Embedding))
        return module


@dataclass(frozen=True)
class Graph:
    """A recipe of PT2E, with the x86 quantizer's default configuration."""

    title: str
    dynamic: bool
    dtype = torch.float32

    def convert(self, program: ExportedProgram, calibration: Iterable[tuple[Tensor, ...]]) -> nn.Module:
        """Changes the program's weights, which are its module's too."""
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
        from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

        config: Any = x86.get_default_x86_inductor_quantization_config(is_dynamic=self.dynamic)
        with torch.no_grad():
            observed = prepare_pt2e(_annotatable(program), x86.X86InductorQuantizer().set_global(config))
            for args in calibration:
                observed(*args)
            return convert_pt2e(observed)


def _annotatable(program: ExportedProgram) -> fx.GraphModule:
    """The quantizer fails on a layer whose result is unused, and on a ReLU module that is called twice."""
    module = program.module()
    module.graph.eliminate_dead_code()
    for node in module.graph.nodes:
        if stack := node.meta.get("nn_module_stack"):
            key, (path, kind) = next(reversed(stack.items()))
            if kind == "torch.nn.modules.activation.ReLU":
                node.meta["nn_module_stack"] = {**stack, key: (f"{path}.{node.name}", kind)}
    module.recompile()
    return module


def with_7_bit_weights(model: nn.Module) -> nn.Module:
    """A PT2E model whose weights are rounded again, so that no pair of products exceeds 16 bits.

    Without VNNI, the peers' kernels saturate there. This is ONNX Runtime's `reduce_range` and OpenVINO's
    `overflow_fix`, and runs on the same kernels.
    """
    model = copy.deepcopy(model)
    for names in {
        tuple(part.target for part in node.all_input_nodes[:2]) for node in quantized_weights(model)
    }:
        integers, scales = (attrgetter(str(name))(model) for name in names)
        integers.copy_((integers / 2).round().clamp(max=63))
        scales.mul_(2)
    return model


def quantized_weights(model: nn.Module) -> list[fx.Node]:
    """The node that dequantizes each layer's weight in a PT2E model."""
    assert isinstance(model, fx.GraphModule)
    target = torch.ops.quantized_decomposed.dequantize_per_channel.default
    return list(model.graph.find_nodes(op="call_function", target=target))


STATIC = Graph("PT2E, static int8", dynamic=False)
# These change a module in place, and need no inputs.
WEIGHT_RECIPES: dict[str, Cast | Layers] = {
    "float32": Cast("f32", torch.float32),
    "bfloat16": Cast("bf16", torch.bfloat16),
    "int8_weights": Layers("int8 weights", int4=False, activations=False),
    "int8_both": Layers("int8 weights, int8 activations", int4=False, activations=True),
    "int4_weights": Layers("int4 weights", int4=True, activations=False),
    "int8_activations_int4_weights": Layers("int4 weights, int8 activations", int4=True, activations=True),
}
RECIPES: dict[str, Cast | Layers | Graph] = {
    **WEIGHT_RECIPES,
    "pt2e_dynamic": Graph("PT2E, dynamic int8", dynamic=True),
    "pt2e_static": STATIC,
}
