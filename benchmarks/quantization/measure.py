"""Quantizes, compiles, checks and times one model under several recipes."""

import copy
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import aten_aot

from .. import timing
from ..case import WrongResultError, cast_inputs, relative_error
from ..measure import describe
from ..precisions import RECIPES, Cast, Graph, Layers
from ..report import format_table, significant
from .models import Pretrained, Sample

ROUNDING = 1e-4  # of a deep model in f32


@dataclass
class Built:
    call: Callable[[], object]
    stored_bytes: int
    accuracy: dict[str, str]


@torch.no_grad()
def table(
    model: Pretrained, recipes: Iterable[str], threads: int, rounds: int, target: str
) -> tuple[str, bool]:
    """The model's table, and whether every recipe gave a right answer."""
    torch.set_num_threads(threads)
    sample = model.load(model.repository)
    reference = torch.cat([sample.module.eval()(x) for x in sample.inputs])
    built, failures = {}, []
    for recipe in map(RECIPES.__getitem__, recipes):
        print(f"{model.repository}: {recipe.title}", file=sys.stderr, flush=True)
        try:
            built[recipe.title] = _build(model, sample, recipe, reference, target)
        except Exception as error:  # the other recipes still count
            failures.append(f"- {recipe.title} failed: {describe(error)}")

    with torch.inference_mode():
        seconds = timing.race({title: each.call for title, each in built.items()}, rounds)
    rows = [["recipe", "MB", "ms", *(next(iter(built.values())).accuracy if built else ())]]
    for title, each in built.items():
        time = significant(statistics.median(seconds[title]) * 1e3) if rounds else "-"
        rows.append([title, significant(each.stored_bytes / 1e6), time, *each.accuracy.values()])
    heading = f"{model.repository}, on {len(sample.inputs)} inputs. A call computes {model.call}"
    return "\n\n".join([format_table(heading, rows), *failures]), not failures


def _build(
    model: Pretrained, sample: Sample, recipe: Cast | Layers | Graph, reference: Tensor, target: str
) -> Built:
    module, inputs = copy.deepcopy(sample.module), cast_inputs(tuple(sample.inputs), recipe.dtype)
    if isinstance(recipe, Graph):
        module = recipe.convert(torch.export.export(module, inputs[:1]), zip(sample.calibration))
    else:
        module = recipe.apply(module)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.aot"
        aten_aot.compile(torch.export.export(module, inputs[:1]), target=target).save(path)
        compiled, stored_bytes = aten_aot.load(path), path.stat().st_size

    ours, eager = (torch.cat([run(x) for x in inputs]) for run in (compiled, module))
    error, limit = relative_error(ours, reference), max(ROUNDING, 2 * relative_error(eager, reference))
    if not error <= limit:
        raise WrongResultError(f"relative error {error:.1e}, above {limit:.1e}")
    in_eager = {f"{name} in eager": figure for name, figure in model.compare(eager, reference).items()}
    return Built(partial(compiled, inputs[0]), stored_bytes, model.compare(ours, reference) | in_eager)
