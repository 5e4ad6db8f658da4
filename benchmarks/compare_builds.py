"""Compare the code that two builds of aten-aot-compile generate for the benchmark's workloads, byte for byte.

A refactoring should change none of it. Both builds compile the same exported models, which are kept in the
work folder with each build's code, so that a second comparison compiles only with a build that has changed.
"""

import argparse
import hashlib
import itertools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import aten_aot

from . import workloads
from .case import Case, Settings

ROOT = Path(__file__).parent.parent
VARIANTS = {
    "static": Settings(threads=1),
    "dynamic": Settings(threads=1, dynamic=True),
    "bfloat16": Settings(threads=1, dtype="bfloat16"),
}
TARGETS = ("cpu:x86-64-v3", "cpu:x86-64-v4-bf16", "cuda:sm_90")


def export(name: str, variant: str, work: Path) -> Path:
    """Return the workload's exported model. Code does not depend on the weights, so those are not kept."""
    path = work / "models" / f"{name}-{variant}.mlir"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            aten_aot.export(Case(name, VARIANTS[variant]).export(), path=Path(folder, path.name))
            shutil.move(Path(folder, path.name), path)
    return path


class Build:
    def __init__(self, compiler: Path, work: Path) -> None:
        self.compiler = compiler.absolute()
        self.folder = work / hashlib.sha256(compiler.read_bytes()).hexdigest()[:16]
        self.folder.mkdir(parents=True, exist_ok=True)

    def generate(self, model: Path, target: str) -> Path:
        """Return the file with the model's assembly or PTX."""
        form = "ptx" if target.startswith("cuda") else "asm"
        path = self.folder / f"{model.stem}-{target.replace(':', '-')}.{form}"
        if not path.exists() or path.stat().st_mtime < model.stat().st_mtime:
            subprocess.run(
                [self.compiler, model, f"--target={target}", f"--emit={form}", "-o", path], check=True
            )
        return path


def main(arguments: Sequence[str] | None = None) -> int:
    names = [*workloads.PATTERNS, *workloads.MODELS]
    parser = argparse.ArgumentParser(prog="scripts/compare-builds", description=__doc__)
    parser.add_argument("old", type=Path, help="an aten-aot-compile")
    parser.add_argument(
        "new",
        type=Path,
        nargs="?",
        default=ROOT / "build/release/bin/aten-aot-compile",
        help="default: this tree's",
    )
    parser.add_argument("--workloads", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--targets", nargs="+", default=TARGETS, metavar="TARGET")
    parser.add_argument("--work", type=Path, default=ROOT / "build/compare-builds", help="the work folder")
    options = parser.parse_args(arguments)
    for compiler in (options.old, options.new):
        if not compiler.is_file():
            parser.error(f"there is no compiler at {compiler}")

    builds = Build(options.old, options.work), Build(options.new, options.work)
    same = different = 0
    for name, variant, target in itertools.product(options.workloads, options.variants, options.targets):
        model = export(name, variant, options.work)
        old, new = (build.generate(model, target) for build in builds)
        if old.read_bytes() == new.read_bytes():
            same += 1
        else:
            different += 1
            print(f"{name}, {variant}, {target}: diff {old} {new}", flush=True)
    print(f"{same} the same, {different} different")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
