"""scripts/compare-builds tells equal code from different code, and compiles only with a new build."""

import subprocess

import pytest

from benchmarks import compare_builds

# Its arguments are MODEL --target=... --emit=... -o FILE.
COMPILER = """#!/bin/sh
# {name}
echo "$2" >> "$0.log"
case $3 in
  --emit=ptx) {ptx} ;;
  *) cat "$1" ;;
esac > "$5"
"""


@pytest.fixture
def compare(tmp_path):
    def build(name, ptx):
        (tmp_path / name).write_text(COMPILER.format(name=name, ptx=ptx))
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    def run(ptx):
        options = ["--workloads=rms_norm", "--variants=static", f"--work={tmp_path / 'work'}"]
        return compare_builds.main([build("old", "echo fma"), build("new", ptx), *options])

    return run


def test_only_the_code_that_differs_is_named(compare, tmp_path, capsys):
    assert compare("echo fma") == 0
    assert capsys.readouterr().out == "3 the same, 0 different\n"

    assert compare("echo mul") == 1
    difference, summary = capsys.readouterr().out.splitlines()
    assert summary == "2 the same, 1 different"
    name, _, command = difference.partition(": ")
    assert name == "rms_norm, static, cuda:sm_90"
    assert "< fma\n---\n> mul" in subprocess.run(command.split(), capture_output=True, text=True).stdout

    compiles = [len((tmp_path / f"{name}.log").read_text().split()) for name in ("old", "new")]
    assert compiles == [3, 6]


def test_a_compiler_that_fails_is_no_agreement(compare):
    with pytest.raises(subprocess.CalledProcessError):
        compare("echo fma; exit 1")
