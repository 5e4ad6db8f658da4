"""scripts/test counts every failure, and remembers a clean file only while nothing that it reads changes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from scripts import checks

SCRIPTS = Path(__file__).parents[3] / "scripts"


def runner(cases, status):
    report = f"<testsuite>{''.join(f'<testcase>{case}</testcase>' for case in cases)}</testsuite>"
    return sys.executable, "-c", f"import sys; open(sys.argv[1], 'w').write({report!r}); sys.exit({status})"


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        (runner(["", "", "<skipped/>"], 0), (2, 0)),
        (runner(["", "<failure/>", "<error/>"], 1), (1, 2)),
        (runner([""], 1), (1, 1)),
        (runner([], 0), (0, 1)),
        (("false",), (0, 1)),
        (("./no-such-runner",), (0, 1)),
    ],
)
def test_a_suite_is_counted_from_its_report_and_its_status(command, counts):
    assert checks.suite(*command) == counts


def test_checks_go_on_after_a_failure(capsys):
    assert checks.run({"first": lambda: (2, 1), "second": lambda: (3, 0)}) == 1
    assert capsys.readouterr().out.endswith("FAILED: first\n5 passed, 1 failed\n")


def test_clang_tidy_runs_again_when_a_header_changes(tmp_path):
    compile_a = "clang++-22 -MD -MF a.d -c a.cpp -o a.o"
    files = {
        ".clang-tidy": (SCRIPTS.parent / ".clang-tidy").read_text(),
        "a.cpp": '#include "a.h"\n',
        "a.h": "inline int goodName;\n",
        "build.ninja": f"rule cxx\n command = {compile_a}\nbuild a.o: cxx\n depfile = a.d\n deps = gcc\n",
        "compile_commands.json": json.dumps(
            [{"directory": str(tmp_path), "file": str(tmp_path / "a.cpp"), "command": compile_a}]
        ),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    subprocess.run(["ninja"], cwd=tmp_path, check=True, capture_output=True)

    def tidy():
        command = [sys.executable, SCRIPTS / "clang_tidy.py", "-p", ".", "a.cpp"]
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert tidy().returncode == 0
    assert len(list(tmp_path.glob("cache/aten-aot/clang-tidy/*"))) == 1
    (tmp_path / "a.h").write_text("inline int Bad_Name;\n")
    for result in (tidy(), tidy()):
        assert result.returncode == 1
        assert "Bad_Name" in result.stdout
