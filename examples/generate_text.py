"""Compile a language model into one file, load it, and continue several prompts in one batch."""

import argparse
import sys
from pathlib import Path

import aten_aot

PROMPTS = ["A compiler is a program that", "The best way to learn a new language is"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompts", nargs="*", default=PROMPTS, metavar="PROMPT")
    add(
        "--model",
        default="HuggingFaceTB/SmolLM2-135M-Instruct",
        help="a name or a folder (default: %(default)s)",
    )
    add("--tokens", type=int, default=48, help="to add to each prompt (default: %(default)s)")
    add("--cache-length", type=int, default=256, help="the longest conversation (default: %(default)s)")
    add("--output", type=Path, default=Path("generator.aot"), help="default: %(default)s")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    compiled = aten_aot.from_pretrained(
        options.model, max_length=options.cache_length, batch=len(options.prompts)
    )
    compiled.save(options.output)

    llm = aten_aot.load(options.output)
    assert isinstance(llm, aten_aot.LanguageModel)
    tokenizer = llm.tokenizer
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer(options.prompts, padding=True, padding_side="left", return_tensors="pt")
    tokens = llm.generate(**inputs, max_new_tokens=options.tokens)
    for prompt, row in zip(options.prompts, tokens[:, inputs["input_ids"].shape[1] :], strict=True):
        print(f"[{prompt}]{tokenizer.decode(row, skip_special_tokens=True)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
