"""The steps and the bytes of an encoder's layer, a decoder's token and an embedding's gradient."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor

import aten_aot
from aten_aot import _native

from ..case import CACHE_LENGTHS, FILLED_TOKENS, WrongResultError
from ..workloads import FirstOutput, Function
from .calls import Cell, Row, at_most, check_result, count_checked, simulate

if TYPE_CHECKING:
    from aten_aot import CompiledModel

# An operand that fits a multiprocessor's cache counts once for each launch, however many blocks read it.
CACHED_BYTES = 64 << 10
# The limits of docs/cuda-counters.md. Traffic is the bytes that move, over those that are needed.
MOST_STEPS_A_LAYER = 7
MOST_TOKEN_TRAFFIC, MOST_GRADIENT_TRAFFIC = 1.1, 4
MOST_GROWTH = 1.1  # from the short cache to the long one
SMOLLM2_LAYERS = 30
NOT_COUNTED = Cell("-")


def count_encoder(target: str) -> Row:
    import transformers

    def count_steps(layers: int) -> tuple[int, int]:
        config = transformers.BertConfig(num_hidden_layers=layers, vocab_size=64)
        model = FirstOutput(transformers.BertModel(config)).eval().bfloat16()
        tokens = torch.zeros(1, 128, dtype=torch.long)
        steps = (
            simulate(model, (tokens,), target=target, libraries="none").report().entry_points["main"].steps
        )
        operators = [" ".join(step.operators) for step in steps]
        return len(steps), sum("attention" in each and "linear" not in each for each in operators)

    steps, in_attention = (more - fewer for more, fewer in zip(count_steps(2), count_steps(1), strict=True))
    others = steps - in_attention
    return {
        "steps a layer": Cell(f"{others} and {in_attention} for attention", others <= MOST_STEPS_A_LAYER),
        "steps": NOT_COUNTED,
        "asked for": NOT_COUNTED,
        "moved": NOT_COUNTED,
        "long cache": NOT_COUNTED,
    }


def count_token(target: str) -> Row:
    """One token after 64, in the simulator, with a short cache and a long one."""

    def compile_decoder(model: Any, length: int) -> "CompiledModel":
        with tempfile.TemporaryDirectory() as folder:
            aten_aot.from_pretrained(model, max_length=length, target=target).save(
                path := Path(folder) / "m.aot"
            )
            return aten_aot.load(path, simulate=True)

    def count_steps(compiled: "CompiledModel") -> int:
        steps = compiled.report("decode").entry_points["decode"].steps
        if any(step.kind != "kernel" for step in steps):
            raise WrongResultError("a token takes a step that is no kernel")
        return len(steps)

    model, tokens = _build_decoder(SMOLLM2_LAYERS), torch.arange(FILLED_TOKENS + 1)[None]
    with torch.no_grad():
        before = model(tokens[:, :-1]).cache
        state = {
            f"cache.layers.{number}.{name}": getattr(layer, name)
            for number, layer in enumerate(before.layers)
            for name in ("keys", "values")
        }
        expected = model(tokens[:, -1:], cache=before).logits[:, -1]
    calls = []
    for length in CACHE_LENGTHS:
        compiled = compile_decoder(model, length)
        compiled.load_state(
            {name: F.pad(rows, (0, 0, 0, length - FILLED_TOKENS)) for name, rows in state.items()}
        )
        step = partial(compiled.run, "decode", input_ids=tokens[:, -1:], position_ids=tokens[:, -1:])
        results, launches = _native.count_launches(step)
        check_result(results["logits"], expected)
        calls.append({"launches": launches})

    steps = count_steps(compiled)
    per_layer = (steps - count_steps(compile_decoder(_build_decoder(2), length))) / (SMOLLM2_LAYERS - 2)
    needed = sum(tensor.nbytes for tensor in (*model.parameters(), *state.values()))
    short, long = ((_count_bytes(call)[0], _count_instructions(call)) for call in calls)
    growth = max(more / fewer for fewer, more in zip(short, long, strict=True))
    row = {"steps a layer": at_most(per_layer, MOST_STEPS_A_LAYER, "g"), "steps": Cell(str(steps))}
    row |= _judge_bytes(calls[-1], needed, MOST_TOKEN_TRAFFIC)
    return row | {"long cache": at_most(growth, MOST_GROWTH, ".2f")}


def count_embedding_gradient(target: str) -> Row:
    vocabulary, width, tokens = 50257, 768, 8192

    def gradient(rows: Tensor, indices: Tensor) -> Tensor:
        return torch.ops.aten.embedding_dense_backward(rows, indices, vocabulary, -1, False)

    torch.manual_seed(0)
    args = torch.randn(tokens, width), torch.randint(vocabulary, (tokens,))
    counts = count_checked(Function(gradient), args, target=target, libraries="none")
    needed = sum(x.nbytes for x in args) + vocabulary * width * args[0].itemsize
    row = {"steps a layer": NOT_COUNTED, "steps": Cell(str(len(counts["launches"])))}
    return row | _judge_bytes(counts, needed, MOST_GRADIENT_TRAFFIC) | {"long cache": NOT_COUNTED}


def _build_decoder(layers: int) -> Any:
    """SmolLM2-135M's architecture, with seeded weights."""
    import transformers

    sizes: dict[str, Any] = {"vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536}
    sizes |= {"num_hidden_layers": layers, "num_attention_heads": 9, "num_key_value_heads": 3}
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**sizes, tie_word_embeddings=True)
    return transformers.LlamaForCausalLM(config).eval().bfloat16()


def _count_instructions(counts: dict[str, Any]) -> int:
    return sum(launch["warp_instructions"] for launch in counts["launches"])


def _count_bytes(counts: dict[str, Any]) -> tuple[int, int]:
    """Return those that threads ask for, and those that move."""
    asked = moved = 0
    for launch in counts["launches"]:
        for operand in launch["operands"]:
            accessed = operand["reads"]["bytes"] + operand["writes"]["bytes"]
            asked += accessed
            moved += accessed if operand["size"] > CACHED_BYTES else min(accessed, operand["size"])
    return asked, moved


def _judge_bytes(counts: dict[str, Any], needed: int, limit: float) -> Row:
    asked, moved = _count_bytes(counts)
    return {"asked for": Cell(f"{asked / needed:.2f}"), "moved": at_most(moved / needed, limit, ".2f")}


BUDGETS: dict[str, Callable[[str], Row]] = {
    "BERT-base, none": count_encoder,
    "SmolLM2's token, auto": count_token,
    "embedding's gradient, none": count_embedding_gradient,
}
