"""Generated matmuls, products of a few rows, and convolutions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim

from benchmarks.workloads import Function
from gpu_check.bench import Aim, Bench, Case
from gpu_check.cases.networks import rms_norm
from gpu_check.race import Program, race_program

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
BF16, F16, F32 = DTYPES.values()


class Layer(nn.Module):
    """A function of its inputs, and then of weights, which the compiler may rearrange at load."""

    def __init__(self, function: Callable[..., Any], *weights: Tensor) -> None:
        super().__init__()
        self.function, self.weights = function, nn.ParameterList(weights)

    def forward(self, *args: Tensor) -> Any:
        return self.function(*args, *self.parameters())  # PyTorch 2.11 cannot trace *self.weights


def _weight(*shape: int, terms: int, dtype: torch.dtype) -> Tensor:
    """Its sums are near 1, so an epilogue neither drowns in them nor hides them."""
    return torch.randn(shape).mul_(terms**-0.5).to(dtype)


def _race(
    make: Callable[..., Program],
    sizes: tuple[int, ...],
    bench: Bench,
    small: tuple[int, ...] = (),
    aim: Aim | None = None,
    **options: Any,
) -> None:
    if bench.setup.small:  # an odd size stays odd
        sizes = small or tuple(size if size < 64 else 64 + size % 32 for size in sizes)
    program = make(*sizes, **options)
    program.aim = aim
    race_program(bench, program)


def _case(make: Callable[..., Program], *sizes: int, **options: Any) -> Case:
    return partial(_race, make, sizes, **options)


# Matmuls. Both factors are inputs, so that one loaded artifact serves all sets of operands.


def make_matmul(
    rows: int, columns: int, terms: int, dtype: torch.dtype = BF16, epilogue: str = "", layout: str = "nt"
) -> Program:
    """A letter of `layout` tells whether a factor is transposed in memory, as a linear layer's weight is."""

    def product(x: Tensor, w: Tensor, *_: Tensor) -> Tensor:
        return (x.T if layout[0] == "t" else x) @ (w.T if layout[1] == "t" else w)

    x = torch.randn((terms, rows) if layout[0] == "t" else (rows, terms)).to(dtype)
    w = _weight(*((columns, terms) if layout[1] == "t" else (terms, columns)), terms=terms, dtype=dtype)
    epilogues: dict[str, tuple[Callable[..., Tensor], list[tuple[int, ...]]]] = {
        "": (product, []),
        "bias": (lambda x, w, b: F.linear(x, w, b), [(columns,)]),
        "gelu": (lambda x, w, b: F.gelu(F.linear(x, w, b)), [(columns,)]),
        "residual": (lambda x, w, b, r: F.linear(x, w, b) + r, [(columns,), (rows, columns)]),
        "gate": (lambda x, w, g: F.silu(F.linear(x, w)) * g, [(rows, columns)]),
    }
    function, shapes = epilogues[epilogue]
    inputs = (x, w, *(torch.randn(shape).to(dtype) for shape in shapes))
    flops = 2 * rows * columns * terms
    return Program(Function(function), inputs, "none", flops=flops, library=("cuBLAS", product))


def _dynamic_rows(rows: int, columns: int, terms: int) -> Program:
    program = make_matmul(rows, columns, terms, epilogue="gelu")
    x, *others = program.inputs
    program.dynamic_shapes = (({0: Dim.DYNAMIC}, None, None),)
    program.other_inputs = [(x[:count].clone(), *others) for count in (2, 17, rows - 1)]
    return program


def _dynamic_sizes(rows: int, columns: int, terms: int) -> Program:
    program = make_matmul(rows, columns, terms)
    program.dynamic_shapes = (({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},) * 2,)
    program.other_inputs = [
        make_matmul(*sizes).inputs for sizes in ((3, 5, 7), (130, 67, 33), (70, 136, 200))
    ]
    return program


def _batched(batch: int, rows: int, columns: int, terms: int) -> Program:
    inputs = torch.randn(batch, rows, terms).to(BF16), _weight(batch, terms, columns, terms=terms, dtype=BF16)
    flops = 2 * batch * rows * columns * terms
    return Program(Function(torch.bmm), inputs, "none", flops=flops, library=("cuBLAS", torch.bmm))


def _integers(rows: int, columns: int, terms: int) -> Program:
    def product(x: Tensor, w: Tensor) -> Tensor:
        return torch._int_mm(x, w.T)

    inputs = tuple(torch.randint(-128, 128, (count, terms), dtype=torch.int8) for count in (rows, columns))
    return Program(Function(product), inputs, flops=2 * rows * columns * terms, library=("cuBLAS", product))


_BERT = {
    "qkv": (2304, 768, "bias"),
    "out": (768, 768, "residual"),
    "up": (3072, 768, "gelu"),
    "down": (768, 3072, "residual"),
}
MATMULS = {
    "4096_bf16": _case(make_matmul, 4096, 4096, 4096, aim="cuBLAS"),
    "4096_f16": _case(make_matmul, 4096, 4096, 4096, aim="cuBLAS", dtype=F16),
    "4096_nn": _case(make_matmul, 4096, 4096, 4096, aim="cuBLAS", layout="nn"),
    "4096_gelu": _case(make_matmul, 4096, 4096, 4096, epilogue="gelu"),
    **{
        f"bert_{name}_{rows}": _case(make_matmul, rows, columns, terms, epilogue=epilogue)
        for rows in (4096, 128)
        for name, (columns, terms, epilogue) in _BERT.items()
    },
    "gate": _case(make_matmul, 2048, 5632, 2048, epilogue="gate"),
    "odd": _case(make_matmul, 2047, 2049, 2051, epilogue="bias"),
    "ragged": _case(make_matmul, 2001, 2056, 2024, epilogue="residual", dtype=F16),
    "dynamic_rows": _case(_dynamic_rows, 2048, 3072, 768),
    "dynamic_sizes": _case(_dynamic_sizes, 2048, 2056, 2064),
    "long_sum": _case(make_matmul, 256, 256, 65536, small=(32, 32, 8192), layout="tn"),
    "batched": _case(_batched, 96, 512, 64, 512, small=(3, 48, 32, 64)),
    "int8": _case(_integers, 4096, 4096, 4096),
    "f32": _case(make_matmul, 2048, 2048, 2048, dtype=F32),
}


# Products of a few rows, at the widths of a decoder with 8B parameters


def _norm_and_gate(rows: int, columns: int, terms: int, dtype: torch.dtype = BF16) -> Program:
    def function(x: Tensor, gain: Tensor, gate: Tensor, up: Tensor) -> Tensor:
        x = rms_norm(x, gain)
        return F.silu(F.linear(x, gate)) * F.linear(x, up)

    def products(x: Tensor, _: Tensor, *weights: Tensor) -> list[Tensor]:
        return [F.linear(x, weight) for weight in weights]

    weights = (_weight(columns, terms, terms=terms, dtype=dtype) for _ in range(2))
    layer = Layer(function, (torch.rand(terms) + 0.5).to(dtype), *weights)
    inputs = (torch.randn(rows, terms).to(dtype),)
    return Program(layer, inputs, flops=4 * rows * columns * terms, library=("cuBLAS", products))


def _residual(rows: int, columns: int, terms: int, dtype: torch.dtype = BF16) -> Program:
    layer = Layer(lambda x, r, w: F.linear(x, w) + r, _weight(columns, terms, terms=terms, dtype=dtype))
    inputs = torch.randn(rows, terms).to(dtype), torch.randn(rows, columns).to(dtype)
    library = "cuBLAS", lambda x, _, w: F.linear(x, w)
    return Program(layer, inputs, flops=2 * rows * columns * terms, library=library)


def _narrow(rows: int, columns: int, terms: int, bits: int) -> Program:
    """Bytes with a scale for each column, or nibbles with one for each 32 terms."""

    def function(x: Tensor, values: Tensor, scales: Tensor) -> Tensor:
        if bits == 4:
            shifts = torch.arange(0, 8, 4, dtype=torch.uint8, device=x.device)
            values = ((values.unsqueeze(-1) >> shifts) & 15).to(BF16) - 8
        return F.linear(x, (values.view(*scales.shape[:2], -1).to(BF16) * scales).flatten(1))

    values = torch.randint(256, (columns, terms * bits // 8)).to(torch.uint8 if bits == 4 else torch.int8)
    scales = _weight(columns, terms // 32 if bits == 4 else 1, 1, terms=terms * 4**bits, dtype=BF16)
    layer = Layer(function, nn.Parameter(values, requires_grad=False), scales)
    return Program(layer, (torch.randn(rows, terms).to(BF16),), flops=2 * rows * columns * terms)


def _up_to_16_rows(rows: int, columns: int, terms: int) -> Program:
    program = _norm_and_gate(rows, columns, terms)
    program.dynamic_shapes = (({0: Dim("rows", max=16)},),)
    program.other_inputs = [(torch.randn(count, terms).to(BF16),) for count in (1, 3, 16)]
    return program


_few = partial(_case, aim="bandwidth")
FEW_ROWS = {
    **{f"{rows}_norm_gate": _few(_norm_and_gate, rows, 14336, 4096) for rows in (1, 4, 16)},
    **{f"{rows}_residual": _few(_residual, rows, 4096, 14336) for rows in (1, 2, 8, 16)},
    "1_norm_gate_f16": _few(_norm_and_gate, 1, 14336, 4096, dtype=F16),
    "1_residual_f32": _few(_residual, 1, 4096, 14336, dtype=F32),
    "1_short_sums": _few(_residual, 1, 49152, 576),
    **{
        f"{rows}_int{bits}": _few(_narrow, rows, 14336, 4096, bits=bits)
        for rows in (1, 16)
        for bits in (8, 4)
    },
    "dynamic": _few(_up_to_16_rows, 8, 14336, 4096),
}


# Convolutions, with a bias and ReLU


def _convolution(
    batch: int,
    channels: int,
    side: int,
    filters: int,
    window: int,
    stride: int = 1,
    depthwise: bool = False,
    dtype: torch.dtype = BF16,
    layout: torch.memory_format = torch.channels_last,
) -> Program:
    groups = channels if depthwise else 1

    def convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return F.conv2d(x, weight, bias, stride, window // 2, groups=groups)

    terms = channels // groups * window**2
    weight = _weight(filters, channels // groups, window, window, terms=terms, dtype=dtype)
    weights = weight.contiguous(memory_format=layout), torch.randn(filters).to(dtype)
    x = torch.randn(batch, channels, side, side).to(dtype, memory_format=layout)
    flops = 2 * batch * ((side - 1) // stride + 1) ** 2 * filters * terms
    library = "cuDNN", lambda x, weight, _: convolve(x, weight, None)
    return Program(
        Layer(lambda *args: convolve(*args).relu(), *weights), (x,), "none", flops=flops, library=library
    )


def _image(channels: int, side: int, filters: int, window: int, **options: Any) -> Case:
    small = 1, min(channels, 32), 9, min(filters, 32), window
    return _case(_convolution, 64, channels, side, filters, window, small=small, **options)


CONVOLUTIONS = {
    "3x3_64": _image(64, 56, 64, 3),
    "3x3_256": _image(256, 14, 256, 3),
    "3x3_strided_f16": _image(128, 56, 128, 3, stride=2, dtype=F16),
    "3x3_channels_first": _image(128, 28, 128, 3, layout=torch.contiguous_format),
    "1x1": _image(256, 14, 1024, 1),
    "stem": _image(3, 224, 64, 7, stride=2),
    "depthwise_3x3": _image(144, 56, 144, 3, depthwise=True),
    "depthwise_7x7": _image(96, 56, 96, 7, depthwise=True),
}
