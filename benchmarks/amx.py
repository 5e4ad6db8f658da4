"""Count how the bf16 models would use AMX, from their schedules. This needs no CPU that has it.

Products are those of attention and of every contraction, but for depthwise convolutions and small groups.
"""

import json
import math
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import aten_aot
from aten_aot import _compiler

from .case import Case, Settings
from .report import format_table, significant
from .workloads import MODELS

TILE_SIDE = 16
AMX_PREFIX = "tdp"  # of its tile dot products, such as tdpbf16ps
_CONTRACTION = re.compile(
    r'@(?P<name>\w+)\(.*instruction = "(?P<instruction>.*?)".* tile = (?P<tile>\[.*?\]).*\n'
    r".*kernel\.contract sizes (?P<sizes>\[.*?\]) lhs {\n"
    r".*\(%\w+: index, %\w+: index, (?P<column>%\w+).*\n(?P<lhs>(?s:.*?))} rhs"
)
_ATTENTION = re.compile(
    r'@(?P<name>\w+)\(.*key_blocks<instruction = "(?P<instruction>.*?)".*\n'
    r".*kernel\.attention sizes (?P<sizes>\[.*?\])"
)


class Counts(NamedTuple):
    products: float
    on_tiles: float
    loads: float  # of tiles by contractions, in the unit of the products
    loaded_for: float  # the products that those loads serve


def count(schedules: str) -> Counts:
    launches = Counter(re.findall(r"plan\.launch @(\w+)", schedules))
    products = on_tiles = loads = 0.0
    for kernel in _CONTRACTION.finditer(schedules):
        if re.search(rf"{kernel['column']}\b", kernel["lhs"]):
            continue  # the left factor depends on the column, as in a depthwise convolution
        own = launches[kernel["name"]] * math.prod(json.loads(kernel["sizes"]))
        products += own
        if kernel["instruction"].startswith(AMX_PREFIX):
            on_tiles += own
            loads += own * sum(TILE_SIDE / side for side in json.loads(kernel["tile"]))
    loaded_for = on_tiles
    for kernel in _ATTENTION.finditer(schedules):
        heads, _, value_width, queries, keys, key_width = json.loads(kernel["sizes"])
        own = launches[kernel["name"]] * heads * queries * keys * (key_width + value_width)
        products += own
        on_tiles += own * kernel["instruction"].startswith(AMX_PREFIX)
    return Counts(products, on_tiles, loads, loaded_for)


def count_model(name: str) -> Counts:
    with tempfile.TemporaryDirectory() as scratch:
        source, scheduled = Path(scratch, "model.mlir"), Path(scratch, "scheduled.mlir")
        aten_aot.export(Case(name, Settings(1, dtype="bfloat16")).export(), path=source)
        _compiler._run(str(source), "--target=cpu:x86-64-v4-amx", "--emit=schedules", "-o", str(scheduled))
        return count(scheduled.read_text())


def main() -> None:
    models = {name: count_model(name) for name in MODELS}
    models["all"] = Counts(*map(sum, zip(*models.values(), strict=True)))
    rows = [["workload", "billions", "on tiles", "loads a product"]]
    for name, (products, on_tiles, loads, loaded_for) in models.items():
        rows.append(
            [name, significant(products / 1e9), f"{on_tiles / products:.1%}", f"{loads / loaded_for:.2f}"]
        )
    print(format_table("Dense products", rows))


if __name__ == "__main__":
    main()
