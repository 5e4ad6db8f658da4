"""What CUDA code does, counted in the simulator and by ptxas. None of this is a time."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from .. import workloads
from ..architectures import ARCHITECTURES
from ..case import Case, Settings, WrongResultError
from ..report import format_table
from . import budgets, products
from .calls import Row, count_call
from .launches import count_launches
from .patterns import count_traffic

__all__ = ["GROUPS", "count_call", "main"]

# These have no times to race, so they exist only here. Each has its heading, and what counts each row.
GROUPS: dict[str, tuple[str, dict[str, Callable[[str], Row]]]] = {
    "tensor_cores": ("Products on tensor cores", products.TILED),
    "few_rows": ("Products of a few rows", products.FEW_ROWS),
    "budgets": ("Budgets", budgets.BUDGETS),
}


def main(names: Iterable[str], settings: Settings) -> int:
    """Print the tables. Return 1 if a result is wrong or a limit is missed."""
    tables: dict[str, dict[str, Row]] = defaultdict(dict)
    failures = []
    for name in names:
        for heading, label, count in _list_rows(name, settings):
            print(label, file=sys.stderr, flush=True)
            try:
                row = count()
            except WrongResultError as error:
                failures.append(f"- {label}: {error}")
                continue
            tables[heading][label] = row
            failures += [
                f"- {label}: {column} is {cell.text}" for column, cell in row.items() if not cell.met
            ]

    print(f"target: {settings.target}. These are counts, not times.\n")
    for heading, table in tables.items():
        rows = [[label, *(cell.text for cell in row.values())] for label, row in table.items()]
        print(format_table(heading, [["workload", *next(iter(table.values()))], *rows]), end="\n\n")
    print("\n".join(["Missed:", "", *failures]) if failures else "Every limit was met.")
    return int(bool(failures))


def _list_rows(name: str, settings: Settings) -> Iterator[tuple[str, str, Callable[[], Row]]]:
    if name in GROUPS:
        heading, rows = GROUPS[name]
        for label, count in rows.items():
            yield heading, label, partial(count, settings.target)
    elif workloads.is_model(name) or name in ARCHITECTURES:
        yield "Launches in one call", name, partial(count_launches, Case(name, settings))
    else:
        for dtype in dict.fromkeys((settings.dtype, "bfloat16")):
            case = Case(name, replace(settings, dtype=dtype))
            yield "Traffic of one call", f"{name}, {dtype}", partial(count_traffic, case)
