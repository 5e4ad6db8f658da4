"""Print the size, time and accuracy of pretrained models under each recipe, as Markdown tables.

Accuracy is against the f32 model in eager, for the compiled model and for the quantized model in eager: the
mean KL divergence and how often the likeliest class or token agrees, or the mean cosine of embeddings. Inputs
are passages of Python's language reference and scikit-image's photographs, which are too few to rank recipes
that lie close. It downloads the models from huggingface.co, and exits with 1 if a recipe fails.
"""

import argparse
import os
import sys

from .. import timing
from ..arguments import at_least, some_of
from ..memory import KEEP_FREED_MEMORY
from ..precisions import RECIPES
from ..worker import Worker
from .measure import table
from .models import MODELS


def main() -> int:
    options = _parse_arguments()
    timing.use_default_threading()
    all_right = True
    with Worker(KEEP_FREED_MEMORY) as worker:
        for model in map(MODELS.__getitem__, options.models):
            if recipes := [name for name in options.recipes if name in model.recipes]:
                text, right = worker.run(
                    table, model, recipes, options.threads, options.rounds, options.target
                )
                print(text, end="\n\n", flush=True)
                all_right &= right
    return int(not all_right)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quantization", description=__doc__)
    add = parser.add_argument
    for flag, choices in (("--models", MODELS), ("--recipes", RECIPES)):
        add(
            flag,
            type=some_of(choices),
            default=tuple(choices),
            help=f"a comma-separated choice of {', '.join(choices)}",
        )
    add("--threads", type=at_least(1), default=len(os.sched_getaffinity(0)), help="default: %(default)s")
    add("--rounds", type=at_least(0), default=3, help="0 times nothing (default: %(default)s)")
    add("--target", default="cpu", help="such as cpu:x86-64-v3")
    options = parser.parse_args()
    if not any(recipe in MODELS[name].recipes for name in options.models for recipe in options.recipes):
        parser.error("argument --recipes: none suits these models")
    return options


if __name__ == "__main__":
    sys.exit(main())
