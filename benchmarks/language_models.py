"""Race quantized language models against llama.cpp's, in prefill and in decoding.

It needs gguf, and llama-cpp-python built for this CPU (docs/performance.md).
"""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

import aten_aot

from . import gguf_files, timing
from .arguments import at_least, some_of
from .case import WrongResultError
from .quantization.models import compare_logits, passages
from .report import format_table, significant

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEER_TYPES = {"int4": "Q4_0", "int8": "Q8_0"}
PROMPTS = 64, 1024
MAX_LENGTH = 2048
# Quantized logits keep at least this much of the direction of the model's own.
LEAST_COSINE = 0.8

Step = Callable[[Tensor, int], Tensor]


def seeded_llama() -> Any:
    """It has the sizes of Llama 3.2 1B."""
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


MODELS: dict[str, Callable[[], Any]] = {
    "smollm2": lambda: transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2),
    "llama-1b": seeded_llama,
}


def our_step(llm: aten_aot.CompiledModel, tokens: Tensor, position: int) -> Tensor:
    positions = torch.arange(position, position + len(tokens))[None]
    name = "decode" if len(tokens) == 1 else "prefill"
    logits: Tensor = llm.run(name, input_ids=tokens[None], position_ids=positions)["logits"][0]
    return logits


def divergence(step: Step, texts: Tensor, expected: Tensor) -> str:
    """Each text is decoded a token at a time."""
    logits = [step(text[at : at + 1], at).float().clone() for text in texts for at in range(len(text))]
    return compare_logits(torch.stack(logits), expected)["KL"]


def race(steps: dict[str, Step], prompt: Tensor, rounds: int) -> dict[str, list[float]]:
    """Return each runner's tokens a second."""

    def rates(tokens: Tensor, position: int) -> list[float]:
        seconds = timing.race({name: partial(step, tokens, position) for name, step in steps.items()}, rounds)
        return [len(tokens) / statistics.median(each) for each in seconds.values()]

    return {"prefill": rates(prompt, 0), "decode": rates(prompt[:1], len(prompt))}


@torch.no_grad()
def measure(name: str, options: argparse.Namespace, speeds: list[list[str]], files: list[list[str]]) -> None:
    model, is_pretrained = MODELS[name]().eval(), name == "smollm2"
    prompt = torch.randint(model.config.vocab_size, (max(PROMPTS),))
    texts = torch.cat(passages(SMOLLM2, 8, 128)) if is_pretrained else prompt[None, :8]
    exact = (
        transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
        if is_pretrained
        else model
    )
    expected = exact(texts).logits.float()
    for recipe in options.recipes:
        ours, theirs = (options.folder / f"{name}.{recipe}.{suffix}" for suffix in ("aot", "gguf"))
        if not theirs.exists():
            gguf_files.write(model, wide := theirs.with_suffix(".f16"))
            gguf_files.quantize(wide, theirs, PEER_TYPES[recipe])
            wide.unlink()
        if not ours.exists():
            aten_aot.from_pretrained(model, recipe, max_length=MAX_LENGTH).save(ours)
        session = gguf_files.Session(theirs, MAX_LENGTH, options.threads)
        steps: dict[str, Step] = {
            "aten-aot": partial(our_step, aten_aot.load(ours)),
            "llama.cpp": session.step,
        }
        for runner, step in steps.items():
            if not torch.cosine_similarity(step(texts[0], 0).float(), expected[0, -1], 0) >= LEAST_COSINE:
                raise WrongResultError(f"{runner}'s logits are not those of {name}")
        sizes = (significant(path.stat().st_size / 1e6) for path in (ours, theirs))
        errors = (divergence(step, texts, expected) if is_pretrained else "" for step in steps.values())
        files.append([name, recipe, *sizes, *errors])
        for length in PROMPTS:
            for phase, (own, peer) in race(steps, prompt[:length], options.rounds).items():
                figures = significant(own), significant(peer), f"{own / peer:.2f}x"
                speeds.append([name, recipe, phase, str(length), *figures])
                print(*speeds[-1], file=sys.stderr, flush=True)
        session.close()


def main(arguments: list[str] | None = None) -> None:
    options = _parse_arguments(arguments)
    torch.set_num_threads(options.threads)
    print(gguf_files.start())
    speeds = [["model", "recipe", "phase", "prompt", "aten-aot", "llama.cpp", "ratio"]]
    files = [["model", "recipe", "MB", "llama.cpp's MB", "KL", "llama.cpp's KL"]]
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = options.folder or Path(scratch)
        for name in options.models:
            measure(name, options, speeds, files)
    print(format_table("Tokens a second", speeds))
    print(format_table("Files, and the divergence from the model in f32", files))


def _parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.language_models", description=__doc__)
    add = parser.add_argument
    add("--models", type=some_of(MODELS), default=tuple(MODELS), help="default: %(default)s")
    add("--recipes", type=some_of(PEER_TYPES), default=tuple(PEER_TYPES), help="default: %(default)s")
    add("--folder", type=Path, help="keep both runners' files here, and use those that it has")
    add("--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--rounds", type=at_least(1), default=3, help="default: %(default)s")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    main()
