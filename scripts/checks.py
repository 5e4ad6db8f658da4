"""Run the linters and the tests. Go on after a failure, and end with one line that counts them all."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "release"
LLVM = Path(os.environ.get("ATEN_AOT_LLVM_ROOT", "/usr/lib/llvm-22")) / "bin"
PYTHON = (sys.executable, "-m")
JOBS = str(len(os.sched_getaffinity(0)))

Counts = tuple[int, int]  # passed, failed


def cpp_files(*suffixes: str) -> list[Path]:
    folders = ("benchmarks", "examples", "include", "lib", "python", "test", "tools")
    return sorted(path for name in folders for path in Path(name).rglob("*") if path.suffix in suffixes)


def shell_scripts() -> list[Path]:
    return sorted(path for name in (".ci", "scripts") for path in Path(name).iterdir() if _is_script(path))


def _is_script(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(b"#!/usr/bin/env bash")


def succeeds(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL).returncode == 0
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", flush=True)
        return False


def linter(*command: str | Path) -> Counts:
    return (1, 0) if succeeds(*command) else (0, 1)


def suite(*command: str | Path) -> Counts:
    """Run a test runner whose last argument takes the path of a JUnit report, and count the cases in it."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        succeeded = succeeds(*command, report)
        try:
            cases = [{child.tag for child in case} for case in ElementTree.parse(report).iter("testcase")]
        except (OSError, ElementTree.ParseError):
            cases = []
    passed = sum(not tags & {"failure", "error", "skipped"} for tags in cases)
    failed = sum(bool(tags & {"failure", "error"}) for tags in cases)
    # A runner that crashes or finds nothing to run has failed, whatever its report says.
    return passed, failed if succeeded and passed else max(failed, 1)


LINTERS: dict[str, Callable[[], Counts]] = {
    "clang-format": lambda: linter(LLVM / "clang-format", "--dry-run", "--Werror", *cpp_files(".cpp", ".h")),
    "clang-tidy": lambda: linter(
        sys.executable,
        "scripts/clang_tidy.py",
        "--tool",
        LLVM / "clang-tidy",
        "-p",
        BUILD,
        *cpp_files(".cpp"),
    ),
    "ruff-format": lambda: linter(*PYTHON, "ruff", "format", "--check"),
    "ruff": lambda: linter(*PYTHON, "ruff", "check"),
    "mypy": lambda: linter(*PYTHON, "mypy"),
    "shellcheck": lambda: linter("shellcheck", *shell_scripts()),
    "reference": lambda: linter(sys.executable, "scripts/reference.py", "--check"),
}
SUITES: dict[str, Callable[[], Counts]] = {
    "lit": lambda: suite(LLVM / "lit", "-sv", "--no-progress-bar", "test", "--xunit-xml-output"),
    "unit": lambda: suite(
        "ctest", "--test-dir", BUILD, "-j", JOBS, "--progress", "--output-on-failure", "--output-junit"
    ),
    "pytest": lambda: suite(
        *PYTHON, "pytest", "-q", "-n", JOBS, "--dist=worksteal", "--durations=5", "--junit-xml"
    ),
}
CHECKS = LINTERS | SUITES
GROUPS = {"linters": LINTERS, "tests": SUITES, "all": CHECKS}


def fix() -> None:
    """Whatever these cannot mend, the checks that follow will report."""
    succeeds(LLVM / "clang-format", "-i", *cpp_files(".cpp", ".h"))
    succeeds(*PYTHON, "ruff", "check", "--fix-only")
    succeeds(*PYTHON, "ruff", "format")


def run(checks: dict[str, Callable[[], Counts]]) -> int:
    counts: dict[str, Counts] = {}
    for name, check in checks.items():
        print(f"== {name}", flush=True)
        start = time.monotonic()
        counts[name] = check()
        verdict = "FAILED" if counts[name][1] else "ok"
        print(f"== {name}: {verdict} ({time.monotonic() - start:.0f} s)\n", flush=True)
    failures = [name for name, (_, failed) in counts.items() if failed]
    if failures:
        print(f"FAILED: {', '.join(failures)}")
    passed, failed = map(sum, zip(*counts.values(), strict=True))
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test", description=__doc__)
    choices = [*GROUPS, *CHECKS]
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"any of: {', '.join(choices)}")
    parser.add_argument("--fix", action="store_true", help="reformat the code first")
    options = parser.parse_args()
    for word in options.checks:
        if word not in choices:
            parser.error(f"expected one of {', '.join(choices)}, got '{word}'")

    os.chdir(ROOT)
    if options.fix:
        fix()
    return run(
        {name: CHECKS[name] for word in options.checks or ["all"] for name in GROUPS.get(word, [word])}
    )


if __name__ == "__main__":
    sys.exit(main())
