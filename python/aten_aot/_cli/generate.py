"""Continue a prompt with an artifact that from-pretrained wrote, and print the text as it comes."""

import argparse
import sys
from pathlib import Path
from typing import Any

import aten_aot
from aten_aot._inspect.document import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a .aot file")
    add("prompt")
    add(
        "--max-new-tokens",
        type=int,
        metavar="N",
        help="default: what the model's generation config says, or else what the cache has room for",
    )
    add("--chat", action="store_true", help="send the prompt as a user's message, in the model's template")


def _tokenize(llm: aten_aot.LanguageModel, options: argparse.Namespace) -> dict[str, Any]:
    if llm.tokenizer is None:
        raise ValueError(
            f"{options.model} has no tokenizer. Save one in the model's folder, and compile again"
        )
    if llm.processor is not llm.tokenizer:
        raise ValueError(f"{options.model} takes audio rather than text. Call its generate from Python")
    if not options.chat:
        inputs = llm.tokenizer(options.prompt, return_tensors="pt")
    elif llm.tokenizer.chat_template is None:
        raise ValueError(f"{options.model} has no chat template. Leave out --chat")
    else:
        message = {"role": "user", "content": options.prompt}
        inputs = llm.tokenizer.apply_chat_template([message], add_generation_prompt=True, return_tensors="pt")
    if inputs["input_ids"].numel() == 0:
        raise ValueError("the prompt is empty")
    return {name: inputs[name] for name in ("input_ids", "attention_mask")}


def _show(text: str, stream_end: bool = False) -> None:
    if sys.stdout.isatty():  # the model's text must not steer the terminal
        text = "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))
    print(text, end="\n" if stream_end else "", flush=True)


def run(options: argparse.Namespace) -> None:
    llm = aten_aot.load(options.model)
    if not isinstance(llm, aten_aot.LanguageModel):
        raise ValueError(f"{options.model} is no language model. Make one with: aten-aot from-pretrained")
    inputs, defaults = _tokenize(llm, options), llm.generation_config
    from transformers import TextStreamer

    used = 1 if llm.config.is_encoder_decoder else inputs["input_ids"].shape[1]
    room = None
    if options.max_new_tokens is not None:
        inputs |= {"max_new_tokens": options.max_new_tokens}
        defaults.max_length = None
    elif defaults.max_new_tokens is None and not used < (defaults.max_length or 0) <= llm.max_length:
        room = inputs["max_new_tokens"] = max(llm.max_length - used + 1, 1)
        defaults.max_length = None

    # Beams have no text until they end.
    if (defaults.num_beams or 1) > 1:
        tokens = llm.generate(**inputs)[0, used:]
        _show(llm.tokenizer.decode(tokens, skip_special_tokens=True), stream_end=True)
    else:
        streamer = TextStreamer(llm.tokenizer, skip_prompt=True, skip_special_tokens=True)
        streamer.on_finalized_text = _show
        tokens = llm.generate(**inputs, streamer=streamer)[0, used:]
    if len(tokens) == room:
        print(f"aten-aot: the cache is full at {llm.max_length} tokens. Raise --max-length", file=sys.stderr)
