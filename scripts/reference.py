"""Write docs/reference: the dialects and passes from their .td files, and the pipelines from their source."""

import argparse
import html
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LLVM = Path(os.environ.get("ATEN_AOT_LLVM_ROOT", "/usr/lib/llvm-22"))
COMMAND = ".venv/bin/python scripts/reference.py"

DIALECTS = {"aten": "ATen/ATenOps.td", "kernel": "Kernel/Kernel.td", "plan": "Plan/PlanOps.td"}
INDEX = f"""# Reference

`{COMMAND}` generates these pages, and `scripts/test reference` checks them.

| Page | Content |
|---|---|
| [The aten dialect](aten.md) | Calls, sizes, control flow and the boundary of a program |
| [The kernel dialect](kernel.md) | Targets, schedules and tiles |
| [The plan dialect](plan.md) | What the runtime does around kernels |
| [Passes](passes.md) | Each pass, with its options |
| [Pipelines](pipelines.md) | The flags of `aten-opt` that run several passes |

[dialect.md](../dialect.md) introduces the aten dialect, and [operators.md](../operators.md) lists its
declared operators. [architecture.md](../architecture.md) follows a model through the passes.
"""

_STRINGS = r'(?:\s*"(?:[^"\\]|\\.)*")+'  # adjacent literals of C++


def tablegen(root: Path, source: Path, *options: str) -> str:
    command = [LLVM / "bin/mlir-tblgen", "-I", root / "include", "-I", LLVM / "include", *options, source]
    text = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
    text = text.partition("\n")[2]  # its own notice
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](../\1)", text)


def table(columns: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (columns, *rows)]
    return "\n".join([f"| {lines[0]} |", "|---" * len(columns) + "|", *(f"| {line} |" for line in lines[1:])])


def contents(page: str) -> str:
    """Link to each heading of the third level, under its anchor on GitHub, and give its summary."""
    rows, seen = [], Counter[str]()
    for level, title, summary in re.findall(r"^(#+) (.*)\n\n(?:_(.*)_$)?", page, re.MULTILINE):
        anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        if level == "###":
            rows.append([f"[{title}](#{anchor}{f'-{seen[anchor]}' if seen[anchor] else ''})", summary])
        seen[anchor] += 1
    return table(["Name", "Summary"], rows)


def dialect_page(root: Path, name: str) -> str:
    source = root / "include/aten-aot/Dialect" / DIALECTS[name]
    page = tablegen(root, source, "-gen-dialect-doc", f"-dialect={name}")
    page = page.replace(f"# '{name}' Dialect", f"# The {name} dialect")
    # Name things as the IR spells them, and leave out what only matters in C++.
    page = re.sub(r"^(### `.*`) \(.*\)$", r"\1", page, flags=re.MULTILINE)
    page = re.sub(r"^(?:Traits|Interfaces|Effects): .*\n", "", page, flags=re.MULTILINE)
    page = re.sub(r"::(?:mlir|llvm|aten_aot)::", "", page)
    # The syntax of an attribute would show its parameters without their keys.
    syntax = r"^### \w+\n\n(_.*_\n\n)?Syntax:\s+`+\s*([#!][\w.]+)[^`]*`+\n"
    page = re.sub(syntax, r"### `\2`\n\n\1", page, flags=re.MULTILINE)
    page = re.sub(r"<table>\n.*?</table>", _attribute_table, page, flags=re.DOTALL)
    page = re.sub(r"^\|(?: :?-+:? \|)+$", lambda rule: "|---" * rule[0].count(" |") + "|", page, flags=re.M)
    page = re.sub(r"^(#### \w+):$", r"\1", page, flags=re.MULTILINE)
    return page.replace("[TOC]", contents(page))


def _attribute_table(match: re.Match[str]) -> str:
    rows = re.findall(
        r"<tr><td><code>(.*?)</code></td><td>(.*?)</td><td>(.*?)</td></tr>", match[0], re.DOTALL
    )
    cells = [[f"`{name}`", f"`{html.unescape(kind)}`", " ".join(text.split())] for name, kind, text in rows]
    return table(["Attribute", "C++ type", "Description"], cells)


def passes_page(root: Path) -> str:
    folder, body = root / "include/aten-aot", ""
    for source in sorted(folder.rglob("Passes.td")):
        body += f"\n## {source.parent.relative_to(folder)}\n{tablegen(root, source, '-gen-pass-doc')}"
    body = re.sub(r"^### `-", "### `", body, flags=re.MULTILINE)
    body = re.sub(r"^#### Options\n+```\n(.*?)\n```", _option_table, body, flags=re.M | re.S)
    usage = "`aten-opt --NAME` runs a pass, and `--NAME='OPTION=VALUE ...'` sets its options."
    return f"# Passes\n\n{usage}\n\n{contents(body)}\n{body}"


def _option_table(match: re.Match[str]) -> str:
    rows = re.findall(r"^-?([\w-]+) *: (.*)", match[1], re.MULTILINE)
    return table(["Option", "Meaning"], [[f"`{name}`", text] for name, text in rows])


def pipelines_page(root: Path) -> str:
    """TableGen has no pipelines. A test holds this page against `aten-opt --help`."""
    source = "".join(path.read_text() for path in sorted((root / "lib/Pipelines").glob("*.cpp")))
    registered = re.findall(rf'PassPipelineRegistration<(\w*)>\(\s*"([\w-]+)",({_STRINGS})', source)
    usage = "Each is a flag of `aten-opt`. Add `--dump-pass-pipeline` to see its [passes](passes.md)."
    page = f"# Pipelines\n\n{usage}\n"
    for flags, name, summary in sorted(registered, key=lambda each: each[1]):
        page += f"\n## `{name}`\n\n_{_joined(summary)}_\n"
        if flags:
            fields = source.partition(f"struct {flags} ")[2].partition("\n};")[0]
            options = re.findall(rf'\*this,\s*"([\w-]+)"[^;]*?desc\(({_STRINGS})', fields)
            page += f"\n{table(['Option', 'Meaning'], [[f'`{a}`', _joined(b)] for a, b in options])}\n"
    return page


def _joined(literals: str) -> str:
    return "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', literals))


def pages(root: Path) -> dict[str, str]:
    texts = {name: dialect_page(root, name) for name in DIALECTS}
    texts |= {"passes": passes_page(root), "pipelines": pipelines_page(root), "README": INDEX}
    notice = "<!-- Generated by scripts/reference.py. Do not edit it. -->\n\n"
    return {
        f"{name}.md": notice + re.sub(r"\n{3,}", "\n\n", text).strip() + "\n" for name, text in texts.items()
    }


def update(root: Path, only_check: bool) -> int:
    folder, wanted = root / "docs/reference", pages(root)
    found = {path.name: path.read_text() for path in folder.glob("*.md")}
    stale = [name for name, text in wanted.items() if found.get(name) != text]
    if stale and only_check:
        print(f"docs/reference is out of date ({', '.join(stale)}); run {COMMAND}", file=sys.stderr)
        return 1
    for name in stale:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(wanted[name])
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a page is out of date"
    )
    sys.exit(update(ROOT, parser.parse_args().check))
