"""Draws the partitioned graph as inline SVG. The page needs no script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from aten_aot._inspect.document import escape_html, printable
from aten_aot._inspect.plan import Node, Plan
from aten_aot._inspect.report.data import EntryPointReport, common_module
from aten_aot._inspect.report.drawing.graph import Box, Group, Item, Port, edges_of, partition
from aten_aot._inspect.report.drawing.layout import Point, lay_out

STYLE = """<style>
h4 { margin: .8rem 0 0; font-family: monospace; }
.drawings { display: flex; flex-wrap: wrap; gap: 1rem 3rem; align-items: flex-start; }
.drawings > div { max-width: 100%; overflow-x: auto; }
.drawings summary { cursor: pointer; padding: .1rem 0; }
.drawings text { font: 12px "DejaVu Sans Mono", Menlo, Consolas, monospace; fill: #1b1f24; white-space: pre; }
.drawings .title { font-weight: bold; }
.drawings .faint { fill: #57606a; }
.drawings a:hover text { text-decoration: underline; }
.drawings rect { fill: var(--fill); stroke: var(--line); }
.edge { fill: none; stroke: #6e7781; stroke-width: 1.2; }
.edge:hover { stroke: #0550ae; stroke-width: 3; }
.key { padding: .1rem .5rem; border: 1px solid var(--line); border-radius: 4px; background: var(--fill); }
.kernel { --fill: #e3f5e6; --line: #2d8a46; }
.library { --fill: #e0eefe; --line: #2a6fc9; }
.fallback { --fill: #ffe3dc; --line: #cf3a1b; }
.port { --fill: #f3f4f6; --line: #8c959f; }
.folded rect { stroke-width: 2.5; }
</style>"""

_KEY = (
    '<p><span class="key kernel">generated kernel</span> <span class="key library">library call</span> '
    '<span class="key fallback">fallback</span> <span class="key port">input or result</span> '
    "Views and other removed operators are left out. Names link to the tables.</p>"
)
_COLUMNS, _NARROW = 42, 30  # the characters in a line of a box, and of a narrow one
_CHARACTER, _LINE, _PADDING = 7.25, 15, 7  # in pixels, for the font of STYLE
_MOST_LINES = 9
_SHAPE = re.compile(r"T\((\[.*?\])")
_NOUNS = {"kernel": "kernel", "library": "library call", "fallback": "fallback"}


@dataclass(frozen=True)
class _Line:
    text: str
    note: str = ""  # at the right
    style: str = ""
    link: str = ""


@dataclass(frozen=True)
class _Label:
    style: str
    lines: Sequence[_Line]
    tooltip: Sequence[str]
    columns: int = _COLUMNS

    @property
    def size(self) -> Point:
        return self.columns * _CHARACTER + 2 * _PADDING, len(self.lines) * _LINE + _PADDING


def draw(plan: Plan, report: EntryPointReport, prefix: str) -> str:
    """`prefix` starts the anchors of this entry point's tables."""
    return _Drawer(plan, report, prefix).draw()


class _Drawer:
    def __init__(self, plan: Plan, report: EntryPointReport, prefix: str) -> None:
        self._prefix = prefix
        self._whole = partition(plan)
        self._groups = {group: f"{prefix}-layer{n}" for n, group in enumerate(_groups_in(self._whole))}
        self._operators = {each.operator: f"{prefix}-operator{n}" for n, each in enumerate(report.operators)}
        self._box_counts = Counter(node.id for box in self._whole.boxes for node in box.nodes)

    def draw(self) -> str:
        if not self._whole.boxes:
            return "<p>A call launches no kernel and calls no operator.</p>"
        # The layer that is open at first is the one that most needs a look.
        shown = max(self._groups, key=lambda group: _kinds(group)["fallback"], default=None)
        layers = "\n".join(
            f"<details{' open' * (group is shown)}><summary><b>{escape_html(group.name)}</b>: "
            f'{_contents(group)}</summary><div id="{anchor}">{self._svg(group)}</div></details>'
            for group, anchor in self._groups.items()
        )
        return f'{_KEY}\n<div class="drawings"><div>{self._svg(self._whole)}</div>\n<div>{layers}</div></div>'

    def _svg(self, group: Group) -> str:
        items, edges = edges_of(group, self._whole)
        labels = [self._label(item, group) for item in items]
        numbers = {item: number for number, item in enumerate(items)}
        layout = lay_out([label.size for label in labels], [(numbers[a], numbers[b]) for a, b in edges])
        shapes = [*map(_edge, layout.routes), *map(_box, labels, layout.corners)]
        return "\n".join(
            [f'<svg width="{layout.width:.0f}" height="{layout.height:.0f}">', *shapes, "</svg>"]
        )

    def _label(self, item: Item, parent: Group) -> _Label:
        if isinstance(item, Port):
            more = f" and {len(item.names) - 1} more" if len(item.names) > 1 else ""
            text = _fit(item.names[0], _COLUMNS - len(more)) + more
            return _Label("port", [_Line(text)], item.names, _width(text))
        if isinstance(item, Group):
            kind = next(kind for kind in ("fallback", "kernel", "library") if _kinds(item)[kind])
            name, contents = _fit(item.name, _COLUMNS, keep_end=True), _contents(item)
            if _width(name) + len(contents) < _COLUMNS:
                lines = [_Line(name, contents, "title", self._groups[item])]
            else:
                lines = [_Line(name, "", "title", self._groups[item]), _Line(contents, style="faint")]
            return _Label(f"folded {kind}", lines, [item.name, contents])
        return self._box_label(item, parent)

    def _box_label(self, box: Box, parent: Group) -> _Label:
        lines = [
            _Line(step.name, step.schedule or step.kind, "title", f"{self._prefix}-step{step.number}")
            for step in box.steps
        ]
        lines = _at_most(lines, "launches")
        calls = Counter(map(self._node_line, box.nodes)).items()
        repeated = [_Line(line.text + f" x{n}" * (n > 1), line.note, link=line.link) for line, n in calls]
        lines += _at_most(repeated, "operators")
        module = common_module(box.nodes)
        if module != parent.module and module:
            lines.append(
                _Line(_fit(module.removeprefix(parent.module + "."), _COLUMNS, keep_end=True), style="faint")
            )
        tooltip = [step.reason for step in box.steps if step.reason]
        tooltip += [f"{node.operator} {node.location}" for node in box.nodes]
        widest = max(_width(line.text) + _width(line.note) + 2 for line in lines)
        return _Label(
            box.steps[0].kind, lines, tooltip, _COLUMNS if widest > _NARROW or self._groups else _NARROW
        )

    def _node_line(self, node: Node) -> _Line:
        name = node.operator.removeprefix("aten.")
        name = name.rpartition(".")[0] if node.operator.count(".") > 1 else name
        shape = _SHAPE.match(node.results)
        part = " (part)" * (self._box_counts[node.id] > 1)
        return _Line(
            name + part, shape[1].replace(" ", "") if shape else "", link=self._operators[node.operator]
        )


def _groups_in(group: Group) -> Iterator[Group]:
    for member in group.members:
        if isinstance(member, Group):
            yield member
            yield from _groups_in(member)


def _kinds(group: Group) -> Counter[str]:
    return Counter(step.kind for box in group.boxes for step in box.steps)


def _contents(group: Group) -> str:
    kinds = _kinds(group)
    return ", ".join(
        f"{kinds[kind]} {noun}{'s' * (kinds[kind] > 1)}" for kind, noun in _NOUNS.items() if kinds[kind]
    )


def _at_most(lines: list[_Line], what: str) -> list[_Line]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [
        *lines[: _MOST_LINES - 2],
        _Line(f"{len(lines) - _MOST_LINES + 1} more {what}", style="faint"),
        lines[-1],
    ]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def _fit(text: str, columns: int, keep_end: bool = False) -> str:
    text = printable(text)
    if _width(text) <= columns:
        return text
    kept = text[::-1][:columns] if keep_end else text[:columns]
    while _width(kept) >= columns:
        kept = kept[:-1]
    return "…" + kept[::-1] if keep_end else kept + "…"


def _box(label: _Label, corner: Point) -> str:
    width, height = label.size
    parts = [
        f'<g class="box {label.style}" transform="translate({corner[0]:.0f} {corner[1]:.0f})">',
        "<title>" + "\n".join(map(escape_html, label.tooltip)) + "</title>",
        f'<rect width="{width:.0f}" height="{height:.0f}" rx="{11 if label.style == "port" else 5}"/>',
    ]
    for number, line in enumerate(label.lines, 1):
        text = _fit(line.text, label.columns)
        shape = f'<text class="{line.style}" x="{_PADDING}" y="{number * _LINE}">{escape_html(text)}</text>'
        parts.append(f'<a href="#{line.link}">{shape}</a>' if line.link else shape)
        if line.note and _width(text) + _width(printable(line.note)) < label.columns:
            place = f'x="{width - _PADDING:.0f}" y="{number * _LINE}" text-anchor="end"'
            parts.append(f'<text class="faint" {place}>{escape_html(line.note)}</text>')
    return "".join([*parts, "</g>"])


def _edge(route: list[Point]) -> str:
    """Curves stay in the gaps between rows. The last one ends in an arrow."""
    *points, (x, y) = route
    path = [f"M{points[0][0]:.0f} {points[0][1]:.0f}"]
    for (x0, y0), (x1, y1) in pairwise([*points, (x, y - 5)]):
        middle = f"{(y0 + y1) / 2:.0f}"
        is_straight = round(x0) == round(x1)
        path.append(
            f"V{y1:.0f}" if is_straight else f"C{x0:.0f} {middle} {x1:.0f} {middle} {x1:.0f} {y1:.0f}"
        )
    return f'<path class="edge" d="{"".join(path)}v4m-3 -5l3 5l3 -5"/>'
