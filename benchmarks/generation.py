"""Race `generate` against transformers' own, on pretrained models that are not quantized.

Both must give the same tokens. The time is that of a whole call, with the prompt and any encoder.
A second race is between one step with a short cache and with a long one.
"""

import argparse
import os
import statistics
import sys
from functools import partial
from typing import Any

import torch
import transformers

import aten_aot

from . import timing
from .arguments import at_least, some_of
from .case import CACHE_LENGTHS, FILLED_TOKENS, WrongResultError
from .report import format_table, significant

MODELS = {
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", transformers.AutoModelForCausalLM),
    "distilgpt2": ("distilbert/distilgpt2", transformers.AutoModelForCausalLM),
    "flan-t5-small": ("google/flan-t5-small", transformers.AutoModelForSeq2SeqLM),
    "whisper-tiny": ("openai/whisper-tiny", transformers.AutoModelForSpeechSeq2Seq),
}
PROMPT = "Explain to a beginner what a compiler does, and why a compiled program is often faster."
SAMPLING_RATE = 16000


def inputs_for(llm: aten_aot.LanguageModel) -> Any:
    if llm.processor is llm.tokenizer:
        return llm.tokenizer(PROMPT, return_tensors="pt")
    seconds = torch.arange(5 * SAMPLING_RATE) / SAMPLING_RATE
    chirp = torch.sin(2 * torch.pi * 200 * seconds**2).numpy()
    return llm.processor(chirp, sampling_rate=SAMPLING_RATE, return_tensors="pt")


def race_caches(rounds: int) -> list[list[str]]:
    tokens = torch.arange(FILLED_TOKENS + 1)[None]
    before, last = tokens[:, :-1], tokens[:, -1:]
    steps = {}
    for length in CACHE_LENGTHS:
        llm = aten_aot.from_pretrained(MODELS["smollm2"][0], "int4", max_length=length)
        llm.run("prefill", input_ids=before, position_ids=before)
        steps[str(length)] = partial(llm.run, "decode", input_ids=last, position_ids=last)
    short, long = (step()["logits"].float() for step in steps.values())
    if not torch.cosine_similarity(short, long) > 0.99:
        raise WrongResultError("the logits depend on the length of the cache")
    seconds = timing.race(steps, rounds)
    return [
        ["cache", "ms"],
        *([name, significant(statistics.median(each) * 1e3)] for name, each in seconds.items()),
    ]


def main(arguments: list[str] | None = None) -> None:
    options = _parse_arguments(arguments)
    torch.set_num_threads(options.threads)
    transformers.logging.set_verbosity_error()
    rows = [["model", "transformers", "aten-aot", "speed-up"]]
    for name in options.models:
        repository, kind = MODELS[name]
        model = kind.from_pretrained(repository, dtype=torch.float32)
        llm = aten_aot.from_pretrained(model)
        settings = {**inputs_for(llm), "min_new_tokens": options.tokens, "max_new_tokens": options.tokens}
        calls = {
            "transformers": partial(model.generate, **settings),
            "aten_aot": partial(llm.generate, **settings),
        }
        if not torch.equal(*(call() for call in calls.values())):
            raise WrongResultError(f"{name}'s tokens differ from transformers'")
        theirs, ours = (
            options.tokens / statistics.median(each) for each in timing.race(calls, options.rounds).values()
        )
        rows.append([name, significant(theirs), significant(ours), f"{ours / theirs:.2f}x"])
        print(*rows[-1], file=sys.stderr, flush=True)
    print(format_table("Tokens a second, in f32", rows))
    heading = f"A step of SmolLM2 in int4, after {FILLED_TOKENS} tokens"
    print(format_table(heading, race_caches(5 * options.rounds)))


def _parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.generation", description=__doc__)
    add = parser.add_argument
    add("--models", type=some_of(MODELS), default=tuple(MODELS), help="default: %(default)s")
    add("--tokens", type=at_least(1), default=48, help="default: %(default)s")
    add("--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--rounds", type=at_least(1), default=3, help="default: %(default)s")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    main()
