"""Compile a language model's prefill and decode into one artifact, and continue several prompts at once.

Each conversation is an instance: it shares the weights, and has a key-value cache of its own.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import aten_aot

PROMPTS = ["A compiler is a program that", "The best way to learn a new language is"]


def export(model: Any, cache_length: int) -> dict[str, ExportedProgram]:
    """Two programs of one wrapper. Its caches are buffers, so they become the state that both share."""
    model.generation_config.update(use_cache=True, cache_implementation="static")
    wrapper = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=cache_length)

    def trace(count: int, shapes: Any = None) -> ExportedProgram:
        inputs = {"input_ids": torch.zeros(1, count, dtype=torch.long), "cache_position": torch.arange(count)}
        return torch.export.export(wrapper, (), inputs, dynamic_shapes=shapes)

    length = Dim("length", max=cache_length - 1)
    return {
        "prefill": trace(2, {"input_ids": {1: length}, "cache_position": {0: length}}),
        "decode": trace(1),
    }


def compiled_tokens(llm: aten_aot.CompiledModel, ids: Tensor) -> Iterator[int]:
    """The likeliest continuation, a token at a time."""
    chat = llm.new_instance()
    entry_point, positions = "prefill", torch.arange(ids.shape[1])
    while True:
        logits = chat.run(entry_point, input_ids=ids, cache_position=positions)
        ids = logits[:, -1:].argmax(-1)
        yield int(ids)
        entry_point, positions = "decode", positions[-1:] + 1


def eager_tokens(model: Any, ids: Tensor) -> Iterator[int]:
    """The same in eager PyTorch, with the cache that grows, which is the faster one there."""
    cache = DynamicCache(config=model.config)
    while True:
        ids = model(input_ids=ids, cache=cache, use_cache=True, logits_to_keep=1).logits.argmax(-1)
        yield int(ids)


def generate(
    start: Callable[[Tensor], Iterator[int]], prompts: list[Tensor], count: int
) -> tuple[list[list[int]], float]:
    """Let the conversations take turns. Return their tokens, and the tokens per second, prefill included."""
    began = time.perf_counter()
    conversations = [start(ids) for ids in prompts]
    turns = [[next(conversation) for conversation in conversations] for _ in range(count)]
    rate = count * len(prompts) / (time.perf_counter() - began)
    return [list(tokens) for tokens in zip(*turns, strict=True)], rate


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompts", nargs="*", default=PROMPTS, metavar="PROMPT")
    add("--model", default="HuggingFaceTB/SmolLM2-135M", help="a name or a folder (default: %(default)s)")
    add("--tokens", type=int, default=48, help="to add to each prompt (default: %(default)s)")
    add("--cache-length", type=int, default=256, help="the longest conversation (default: %(default)s)")
    add("--output", type=Path, default=Path("generator.aot"), help="default: %(default)s")
    options = parser.parse_args()
    if options.tokens < 1:
        parser.error(f"argument --tokens: expected at least 1, got {options.tokens}")
    return options


@torch.no_grad()
def main() -> int:
    options = parse_arguments()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    prompts = [tokenizer(prompt, return_tensors="pt").input_ids for prompt in options.prompts]
    room = options.cache_length - options.tokens
    for text, ids in zip(options.prompts, prompts, strict=True):
        if not 1 <= ids.numel() <= room:
            sys.exit(f"error: {text!r} has {ids.numel()} tokens, and the cache has room for 1 to {room}")
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).eval()

    began = time.perf_counter()
    aten_aot.compile(export(model, options.cache_length)).save(options.output)
    llm = aten_aot.load(options.output)
    print(f"Compiled   {options.model} in {time.perf_counter() - began:.0f} s, to {options.output}")
    for entry_point in ("prefill", "decode"):
        print(f"{entry_point:10} {llm.report(entry_point)}")

    starts = {"aten-aot": partial(compiled_tokens, llm), "eager": partial(eager_tokens, model)}
    tokens, rates = {}, dict.fromkeys(starts, 0.0)
    for _ in range(3):  # in turns, so that other load on the machine hits both alike
        for name, start in starts.items():
            tokens[name], rate = generate(start, prompts, options.tokens)
            rates[name] = max(rates[name], rate)

    for text, continuation in zip(options.prompts, tokens["aten-aot"], strict=True):
        print(f"\n[{text}]{tokenizer.decode(continuation)}")
    print()
    for name, rate in rates.items():
        print(f"{name:10} {rate:5.1f} tokens/s  {rate / rates['eager']:.2f}x")
    if tokens["aten-aot"] != tokens["eager"]:
        sys.exit("error: the tokens differ from eager's")
    print("The tokens are eager's.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
