"""One token of a decoder in bf16, whose cache is the artifact's state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from gpu_check.bench import EAGER, INDUCTOR, OURS, Bench, Case
from gpu_check.cases.networks import TINY, Sizes, Transformer
from gpu_check.check import Answers, copy_to, place
from gpu_check.race import compiling, count_bytes, inductor, load, race

SMOLLM2 = Sizes(layers=30, width=576, inner=1536, heads=9, key_heads=3, vocabulary=49152, length=2048)
WIDE = Sizes(layers=4, width=2048, inner=8192, heads=32, key_heads=8, vocabulary=32000, length=2048)
TOKENS_BEFORE_SWAP = 4


def _decode(sizes: Sizes, libraries: str, bench: Bench, **options: Any) -> None:
    sizes, device = TINY if bench.setup.small else sizes, bench.setup.device
    module = Transformer(sizes, cached=True).bfloat16().eval()
    swapped = {name: weight.roll(1, -1) for name, weight in module.state_dict().items()}
    # Early tokens depend the most on what was written. The last reads the whole cache, and is the one timed.
    positions = [*range(TOKENS_BEFORE_SWAP + 2), sizes.length - 1]
    inputs = [x for at in positions for x in (torch.randint(sizes.vocabulary, (1, 1)), torch.tensor([at]))]
    last_block = f"blocks.{sizes.layers - 1}"

    def converse(
        step: Any, swap: Any, state: Callable[[], Mapping[str, Tensor]], *args: Tensor
    ) -> list[Tensor]:
        logits = []
        for number in range(len(positions)):
            if number == TOKENS_BEFORE_SWAP:
                swap(swapped)
            logits.append(step(*args[2 * number : 2 * number + 2]))
        caches = state()
        return [caches[f"{last_block}.{name}"].cpu()[:, :, positions] for name in ("keys", "values")] + logits

    def converse_in_eager(model: nn.Module, *args: Tensor) -> list[Tensor]:
        return converse(model, model.load_state_dict, lambda: dict(model.named_buffers()), *args)

    args, eager = place(inputs, device), copy_to(module, device)
    with compiling(bench, eager, args[:2], libraries=libraries) as artifact:
        compiled = load(bench, artifact, **options)
    answers = Answers(bench, module, inputs, converse_in_eager)
    answers.check(partial(converse, compiled, compiled.load_weights, compiled.state, *args), "across a swap")

    bench.record.aim = "torch.compile"
    bench.record.bytes = count_bytes(*module.parameters(), *module.blocks.buffers())
    steps = {OURS: compiled, EAGER: eager, INDUCTOR: inductor(bench, eager)}
    runners = {name: [partial(step, *args[-2:])] for name, step in steps.items()}
    race(bench, runners, answers.only(-1), own_graphs=options.get("cuda_graphs", False))


CASES: dict[str, Case] = {
    "smollm2": partial(_decode, SMOLLM2, "auto"),
    "smollm2_cuda_graphs": partial(_decode, SMOLLM2, "auto", cuda_graphs=True),
    "smollm2_none": partial(_decode, SMOLLM2, "none"),
    "wide": partial(_decode, WIDE, "auto"),
    "wide_none_cuda_graphs": partial(_decode, WIDE, "none", cuda_graphs=True),
}
