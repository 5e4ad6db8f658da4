"""Draw the times that `scripts/benchmark --json` has written, as SVG on standard output."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

from .runners import OURS, RUNNERS

COLOURS = {
    "eager": "#c3c8ce",
    "aotinductor": "#8b949e",
    "onnxruntime": "#57606a",
    "openvino": "#24292f",
    OURS: "#d1510a",
}
LEFT, WIDTH, TOP, BAR, GAP = 130, 500, 56, 12, 14


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, runner: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 2}" fill="{COLOURS[runner]}"/>'


def draw(document: dict[str, Any]) -> str:
    speeds = {}
    for workload, row in document["workloads"].items():
        times = {name: cell["seconds"] for name in COLOURS if (cell := row["runners"].get(name))}
        times = {name: seconds for name, seconds in times.items() if seconds}
        if peers := [seconds for name, seconds in times.items() if name != OURS]:
            speeds[workload] = {name: min(peers) / seconds for name, seconds in times.items()}
    scale = WIDTH / max(speed for row in speeds.values() for speed in row.values())

    shapes = [text(LEFT, 18, "Speed relative to the fastest peer; longer is faster")]
    for position, name in enumerate(name for name in COLOURS if any(name in row for row in speeds.values())):
        x = LEFT + 110 * position
        shapes += [bar(x, 30, BAR, name), text(x + BAR + 4, 39, RUNNERS[name].title)]
    y = TOP
    for workload, row in speeds.items():
        shapes.append(text(LEFT - 8, y + BAR * len(row) / 2 + 3, workload, "end"))
        for name, speed in row.items():
            shapes.append(bar(LEFT, y, speed * scale, name))
            if name == OURS:
                shapes.append(text(LEFT + speed * scale + 5, y + BAR - 3, f"{speed:.2f}x"))
            y += BAR
        y += GAP
    one = LEFT + scale
    shapes.append(f'<path d="M{one:.0f} {TOP - 4}V{y - GAP + 2}" stroke="#24292f" stroke-dasharray="3"/>')
    size = f'width="{LEFT + WIDTH + 50}" height="{y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    print(draw(json.loads(parser.parse_args().results.read_text())))
