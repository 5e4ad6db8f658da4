"""Run clang-tidy on a finished Ninja build, in parallel, and skip the files that were clean before.

A clean result is remembered under a digest of the tool, its configuration, the compile command and the
contents of every file that the build read for it. Checkouts share the results, as they share ccache.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aten-aot" / "clang-tidy"


class Tidy:
    def __init__(self, tool: str, build: Path) -> None:
        self.command = [tool, "--quiet", "-p", str(build)]
        if (plugin := build / "libTidyScope.so").exists():
            self.command.append(f"--load={plugin}")
        self.version = _output(tool, "--version")
        self.inputs = _inputs_by_source(build)
        database = json.loads((build / "compile_commands.json").read_text())
        self.compile_commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}

    def check(self, source: Path) -> bool:
        mark = self._mark(source)
        if mark and mark.exists():
            return True
        result = subprocess.run([*self.command, source], capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
        elif mark:
            CACHE.mkdir(parents=True, exist_ok=True)
            mark.touch()
        return result.returncode == 0

    def _mark(self, source: Path) -> Path | None:
        """The file that says that this source is clean, or None if the build does not know what it reads."""
        if source not in self.inputs or source not in self.compile_commands:
            return None
        configurations = [folder / ".clang-tidy" for folder in source.parents]
        contents = [_digest(path) for path in (*configurations, *self.inputs[source])]
        parts = [self.version, _portable(self.compile_commands[source]), *filter(None, contents)]
        return CACHE / hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """Ninja lists each object, then its source and headers on indented lines, then a blank line."""
    inputs = {}
    for record in _output("ninja", "-C", str(build), "-t", "deps").split("\n\n"):
        paths = [build / line.strip() for line in record.splitlines() if line.startswith(" ")]
        # A precompiled header differs between checkouts. The headers in it are listed too.
        paths = [path for path in paths if path.suffix != ".pch"]
        for path in paths:
            if path.suffix == ".cpp":
                inputs[path.resolve()] = paths
    return inputs


@cache
def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _portable(command: str) -> str:
    return command.replace(str(Path.cwd()), ".")


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("-p", dest="build", type=Path, default=Path("build/release"), help="the build folder")
    parser.add_argument("--tool", default="clang-tidy-22")
    options = parser.parse_args()

    tidy = Tidy(options.tool, options.build.resolve())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(tidy.check, (source.resolve() for source in options.sources)))
    print(f"{sum(clean)} of {len(clean)} files are clean")
    return int(not all(clean))


if __name__ == "__main__":
    sys.exit(main())
