"""Lays out a directed acyclic graph in rows, so that no edge crosses a box."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

# In pixels.
_ROW_GAP = 24
_GAP = 14
_MARGIN = 6
_ROW_WIDTH = 1150

_SWEEPS = 6  # of the barycentre heuristic, down the rows and up again

Point = tuple[float, float]


@dataclass(eq=False)
class _Slot:
    """A box, or with no size the lane in which one box's edges pass a row."""

    row: int
    width: float = 0
    height: float = 0
    x: float = 0  # of its middle
    above: list["_Slot"] = field(default_factory=list)
    below: list["_Slot"] = field(default_factory=list)


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    corners: list[Point]  # the top left of each box
    routes: list[list[Point]]  # of each edge: where it enters and leaves each row


def lay_out(sizes: Sequence[Point], edges: Sequence[tuple[int, int]]) -> Layout:
    """Each edge must lead from a box to a later one."""
    boxes = [
        _Slot(row, *size)
        for row, size in zip(_assign_rows([size[0] for size in sizes], edges), sizes, strict=True)
    ]
    lanes: dict[tuple[int, int], _Slot] = {}
    paths = []
    for source, target in edges:
        between = range(boxes[source].row + 1, boxes[target].row)
        paths.append(
            [boxes[source], *(lanes.setdefault((source, row), _Slot(row)) for row in between), boxes[target]]
        )
    for upper, lower in dict.fromkeys(pair for path in paths for pair in pairwise(path)):
        upper.below.append(lower)
        lower.above.append(upper)
    slots = [*boxes, *lanes.values()]
    rows: list[list[_Slot]] = [[] for _ in range(max((box.row for box in boxes), default=-1) + 1)]
    for slot in slots:
        rows[slot.row].append(slot)
    for sweep in range(2 * _SWEEPS + 1):
        # All but the last sweeps pull towards the middle, or separate parts of the graph would drift apart.
        pull = 0.3 if sweep < 2 * _SWEEPS else 0
        for row in rows[:: -1 if sweep % 2 else 1]:
            _place(row, upwards=sweep % 2 == 1, pull=pull)

    left = min((slot.x - slot.width / 2 for slot in slots), default=0) - _MARGIN
    tops, bottoms = [], [float(_MARGIN - _ROW_GAP)]
    for row in rows:
        tops.append(bottoms[-1] + _ROW_GAP)
        bottoms.append(tops[-1] + max((slot.height for slot in row), default=0))

    def route(path: list[_Slot]) -> list[Point]:
        first, last = path[0], path[-1]
        start, end = _socket(first, path[1], first.below) - left, _socket(last, path[-2], last.above) - left
        points = [(start, tops[first.row] + first.height), (start, bottoms[first.row + 1])]
        for lane in path[1:-1]:
            points += [(lane.x - left, tops[lane.row]), (lane.x - left, bottoms[lane.row + 1])]
        return [*points, (end, tops[last.row])]

    return Layout(
        max((slot.x + slot.width / 2 for slot in slots), default=0) - left + _MARGIN,
        max(bottoms[-1], 0) + _MARGIN,
        [(box.x - box.width / 2 - left, tops[box.row]) for box in boxes],
        list(map(route, paths)),
    )


def _assign_rows(widths: Sequence[float], edges: Sequence[tuple[int, int]]) -> list[int]:
    """A box goes right below what it reads, or right above its first reader if it reads nothing."""
    count, sources, readers = len(widths), defaultdict(list), defaultdict(list)
    for source, target in edges:
        sources[target].append(source)
        readers[source].append(target)
    leading = [box for box in range(count) if readers[box] and not sources[box]]
    rows = dict.fromkeys(leading, -count)
    filled: dict[int, float] = defaultdict(float)

    def put(box: int, row: int, direction: int) -> None:
        # Wide boxes leave room in a row for narrow ones, which are inputs and results.
        while filled[row] and filled[row] + 2 * widths[box] > _ROW_WIDTH:
            row += direction
        rows[box] = row
        filled[row] += widths[box] + _GAP

    for box in range(count):
        if box not in rows:
            put(box, max([0, *(rows[source] + 1 for source in sources[box])]), 1)
    for box in leading:
        put(box, min(rows[reader] for reader in readers[box]) - 1, -1)
    first = min(rows.values(), default=0)
    return [rows[box] - first for box in range(count)]


def _place(row: list[_Slot], upwards: bool, pull: float) -> None:
    """Move a row's slots as near to their neighbours in the row before as they fit."""
    targets = {slot: (1 - pull) * _barycentre(slot, slot.below if upwards else slot.above) for slot in row}
    row.sort(key=targets.__getitem__)
    offsets, end = [], 0.0
    for slot in row:
        offsets.append(end + slot.width / 2)
        end += slot.width + _GAP
    # Isotonic regression: slots that would collide move as one block. Lanes give way to boxes.
    blocks: list[tuple[float, float, int]] = []
    for slot, offset in zip(row, offsets, strict=True):
        weight = 1 + 10 * slot.width
        moment, count = (targets[slot] - offset) * weight, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > moment / weight:
            earlier = blocks.pop()
            moment, weight, count = moment + earlier[0], weight + earlier[1], count + earlier[2]
        blocks.append((moment, weight, count))
    shifts = (moment / weight for moment, weight, count in blocks for _ in range(count))
    for slot, offset, shift in zip(row, offsets, shifts, strict=True):
        slot.x = offset + shift


def _barycentre(slot: _Slot, neighbours: list[_Slot]) -> float:
    """Boxes line up with boxes, and lanes with lanes, where they can."""
    alike = [each for each in neighbours if bool(each.width) == bool(slot.width)] or neighbours
    return sum(each.x for each in alike) / len(alike) if alike else slot.x


def _socket(box: _Slot, other: _Slot, neighbours: list[_Slot]) -> float:
    """Return where on a box's border the edge to `other` ends: as near to it as the corners allow."""
    reach = max(box.width / 2 - 12, 0)
    if len(neighbours) == 1 and abs(other.x - box.x) <= other.width / 2:
        return box.x
    return min(max(other.x, box.x - reach), box.x + reach)
