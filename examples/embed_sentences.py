"""Compile a sentence encoder for any batch and length, and rank sentences by their likeness to a query."""

import argparse
import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.export import Dim
from transformers import AutoModel, AutoTokenizer

import aten_aot

QUERY = "How do I make my program run faster?"
SENTENCES = [
    "The cat slept on the windowsill all afternoon.",
    "Profile the code first, then optimize the loops where it spends most of its time.",
    "Knead the dough for ten minutes and leave it to rise.",
    "A good compiler speeds software up.",
    "Rain.",
]
TOLERANCE = 2e-5  # the relative error that rounding in f32 explains


class SentenceEncoder(nn.Module):
    """The mean of a transformer's states over the tokens that are not padding, as a unit vector."""

    def __init__(self, transformer: nn.Module) -> None:
        super().__init__()
        self.transformer = transformer

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        states = self.transformer(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        return F.normalize((states * attention_mask[..., None]).sum(1), dim=-1)


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sentences", nargs="*", default=SENTENCES, metavar="SENTENCE")
    add("--query", default=QUERY)
    add("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a name or a folder")
    add("--output", type=Path, default=Path("encoder.aot"), help="default: %(default)s")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    transformer = AutoModel.from_pretrained(options.model)
    encoder = SentenceEncoder(transformer).eval()
    longest = transformer.config.max_position_embeddings

    def tokenize(texts: list[str]) -> dict[str, Any]:
        batch = tokenizer(texts, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        return {name: batch[name] for name in ("input_ids", "attention_mask")}

    # Export takes a size of 1 for a constant, so the example has two rows. The artifact takes one too.
    example = tokenize(SENTENCES[:2])
    sizes = {0: Dim("batch"), 1: Dim("length", max=longest)}
    aten_aot.compile(encoder, (), example, dynamic_shapes=dict.fromkeys(example, sizes)).save(options.output)
    compiled = aten_aot.load(options.output)
    print(f"Compiled   {options.model}, to {options.output}")
    print(f"           {compiled.report()}")

    embeddings = []
    for texts in ([options.query], options.sentences):
        inputs = tokenize(texts)
        embeddings.append(compiled(**inputs))
        error = (embeddings[-1] - encoder(**inputs)).norm(dim=-1).max()
        batch, length = inputs["input_ids"].shape
        print(f"Embedded   {batch} x {length} tokens, within {error:.1e} of eager's unit vectors")
        if not error <= TOLERANCE:
            sys.exit("error: the compiled model differs from eager by more than rounding")

    query, sentences = embeddings
    print(f"\n{options.query}")
    for likeness, text in sorted(zip((sentences @ query[0]).tolist(), options.sentences, strict=True))[::-1]:
        print(f"  {likeness:5.2f}  {text}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
