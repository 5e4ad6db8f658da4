"""The steps and the bytes of an encoder's layer, a decoder's token and an embedding's gradient."""

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ..workloads import FirstOutput, Function
from .calls import Cell, Row, at_most, check_result, count_call, count_checked, simulate, step_kinds

if TYPE_CHECKING:
    from aten_aot import CompiledModel

# An operand that fits a multiprocessor's cache counts once for each launch, however many blocks read it.
CACHED_BYTES = 64 << 10
CACHE_LENGTH = 2048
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
    return {
        "steps a layer": Cell(
            f"{steps - in_attention} and {in_attention} for attention", steps - in_attention <= 7
        ),
        "steps": NOT_COUNTED,
        "asked for": NOT_COUNTED,
        "moved": NOT_COUNTED,
    }


def count_token(target: str, *, libraries: str) -> Row:
    def compile_decoder(decoder: nn.Module) -> "CompiledModel":
        with torch.no_grad():
            return simulate(torch.export.export(decoder, (), inputs), target=target, libraries=libraries)

    inputs = {"input_ids": torch.tensor([[7]]), "cache_position": torch.tensor([0])}
    decoder = _build_decoder(SMOLLM2_LAYERS)
    compiled = compile_decoder(decoder)
    steps = len(step_kinds(compiled))
    per_layer = (steps - len(step_kinds(compile_decoder(_build_decoder(2))))) / (SMOLLM2_LAYERS - 2)
    row = {"steps a layer": at_most(per_layer, 8, "g"), "steps": Cell(str(steps))}
    if libraries != "none":  # the simulator does not see what a library reads
        return row | {"asked for": NOT_COUNTED, "moved": NOT_COUNTED}

    logits, counts = count_call(compiled, **inputs)
    with torch.no_grad():
        check_result(logits, copy.deepcopy(decoder)(**inputs))
    storages = {t.data_ptr(): t.nbytes for t in (*decoder.parameters(), *decoder.buffers())}
    return row | _judge_bytes(counts, sum(storages.values()), 1.1)


def count_embedding_gradient(target: str) -> Row:
    vocabulary, width, tokens = 50257, 768, 8192

    def gradient(rows: Tensor, indices: Tensor) -> Tensor:
        return torch.ops.aten.embedding_dense_backward(rows, indices, vocabulary, -1, False)

    torch.manual_seed(0)
    args = torch.randn(tokens, width), torch.randint(vocabulary, (tokens,))
    counts = count_checked(Function(gradient), args, target=target, libraries="none")
    needed = sum(x.nbytes for x in args) + vocabulary * width * args[0].itemsize
    row = {"steps a layer": NOT_COUNTED, "steps": Cell(str(len(counts["launches"])))}
    return row | _judge_bytes(counts, needed, 4)


def _build_decoder(layers: int) -> nn.Module:
    """SmolLM2-135M's architecture, with seeded weights."""
    import transformers
    from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

    sizes: dict[str, Any] = {"vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536}
    sizes |= {"num_hidden_layers": layers, "num_attention_heads": 9, "num_key_value_heads": 3}
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, tie_word_embeddings=True))
    model.generation_config.update(use_cache=True, cache_implementation="static")
    return TorchExportableModuleWithStaticCache(
        model.eval().bfloat16(), batch_size=1, max_cache_len=CACHE_LENGTH
    )


def _judge_bytes(counts: dict[str, Any], needed: int, limit: float) -> Row:
    asked = moved = 0
    for launch in counts["launches"]:
        for operand in launch["operands"]:
            accessed = operand["reads"]["bytes"] + operand["writes"]["bytes"]
            asked += accessed
            moved += accessed if operand["size"] > CACHED_BYTES else min(accessed, operand["size"])
    return {"asked for": Cell(f"{asked / needed:.2f}"), "moved": at_most(moved / needed, limit, ".2f")}


BUDGETS: dict[str, Callable[[str], Row]] = {
    "BERT-base, none": count_encoder,
    "SmolLM2's token, auto": partial(count_token, libraries="auto"),
    "SmolLM2's token, none": partial(count_token, libraries="none"),
    "embedding's gradient, none": count_embedding_gradient,
}
