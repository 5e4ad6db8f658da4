"""Headings, paragraphs and tables, as text, Markdown or HTML. Whatever they hold stays text in each."""

import html
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias

FORMATS = ("text", "markdown", "json", "html")

_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\w):(?=//)|(?<=www)\.|@")
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #1b1f24; background: #fff; margin: 1.5rem 2rem; }
table { border-collapse: collapse; margin: .5rem 0 1.5rem; }
th, td { text-align: left; vertical-align: top; padding: .2rem .7rem; border-bottom: 1px solid #d8dee4; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
tr:target, h4:target { background: #fff3bf; }
:target { scroll-margin-top: 3rem; }
"""


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2
    anchor: str = ""  # what a link in a page may name


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    numbers: Sequence[str] = ()  # the columns that are aligned to the right
    anchors: Sequence[str] = ()  # one for each row, or none


@dataclass(frozen=True)
class Markup:
    """HTML that its maker has escaped. The other formats leave it out."""

    html: str


Block: TypeAlias = Heading | Paragraph | Table | Markup


def render(title: str, blocks: Sequence[Block], format: str) -> str:
    """JSON is no such document: it follows the data."""
    if format == "html":
        return _page(title, blocks)
    if format not in ("text", "markdown"):
        raise ValueError(f"the format must be one of {', '.join(FORMATS)}, but is {format!r}")
    shown = (block for block in (Heading(title, 1), *blocks) if not isinstance(block, Markup))
    return "\n\n".join(map(_as_text if format == "text" else _as_markdown, shown)) + "\n"


def as_json(data: object) -> str:
    """JSON has no number that is not finite, so those become "inf", "-inf" and "nan"."""

    def legal(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: legal(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(legal, value))
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(legal(data), indent=1) + "\n"


def counted(names: Iterable[str]) -> str:
    """Name each once, as in "add x2, mul"."""
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in Counter(names).items())


def spell_figure(value: float | None) -> str:
    """About three digits, and no exponent."""
    return "-" if value is None else f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def spell_time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{spell_figure(seconds * scale)} {unit}"


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:400] or type(error).__name__


def printable(value: object) -> str:
    """Spell out what would break a line or steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))


def escape_html(value: object) -> str:
    return html.escape(printable(value))


def _escape_markdown(value: object) -> str:
    return _MARKDOWN_SIGNS.sub(lambda sign: "\\" + sign[0], printable(value))


def _aligned(table: Table, rows: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if name in table.numbers else str.ljust for name in table.columns]
    return [[pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)] for row in rows]


def _as_text(block: Heading | Paragraph | Table) -> str:
    if isinstance(block, Table):
        rows = [list(map(printable, row)) for row in (block.columns, *block.rows)]
        return "\n".join("  ".join(row).rstrip() for row in _aligned(block, rows))
    text = printable(block.text)
    if isinstance(block, Heading) and block.level <= 2:
        return f"{text}\n{'=-'[block.level - 1] * len(text)}"
    return text


def _as_markdown(block: Heading | Paragraph | Table) -> str:
    if isinstance(block, Table):
        head, *rows = [list(map(_escape_markdown, row)) for row in (block.columns, *block.rows)]
        rule = ["--:" if name in block.numbers else "---" for name in block.columns]
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))
    return ("#" * block.level + " " if isinstance(block, Heading) else "") + _escape_markdown(block.text)


def as_html(block: Block) -> str:
    if isinstance(block, Markup):
        return block.html
    if not isinstance(block, Table):
        tag = f"h{block.level}" if isinstance(block, Heading) else "p"
        anchor = block.anchor if isinstance(block, Heading) else ""
        return f"<{tag}{_id(anchor)}>{escape_html(block.text)}</{tag}>"
    classes = [' class="number"' if name in block.numbers else "" for name in block.columns]

    def row(tag: str, cells: Sequence[object], anchor: str = "") -> str:
        pairs = zip(classes, cells, strict=True)
        inner = "".join(f"<{tag}{kind}>{escape_html(cell)}</{tag}>" for kind, cell in pairs)
        return f"<tr{_id(anchor)}>{inner}</tr>"

    rows = (row("td", *each) for each in zip_longest(block.rows, block.anchors, fillvalue=""))
    return "\n".join(["<table>", row("th", block.columns), *rows, "</table>"])


def _id(anchor: str) -> str:
    return f' id="{escape_html(anchor)}"' if anchor else ""


def _page(title: str, blocks: Sequence[Block]) -> str:
    head = f'<meta charset="utf-8">\n<title>{escape_html(title)}</title>\n<style>{_STYLE}</style>'
    body = "\n".join(map(as_html, (Heading(title, 1), *blocks)))
    return f'<!doctype html>\n<html lang="en">\n<head>\n{head}\n</head>\n<body>\n{body}\n</body>\n</html>\n'
