"""scripts/gpu-check, apart from its second build of the runtime."""

import importlib
import json
import os
import subprocess
import sys
import time
import weakref
from functools import partial
from multiprocessing import Pipe
from pathlib import Path

import pytest
import torch
from torch import nn

import aten_aot
from _aten_aot_tools import compiler_environment, executable

ROOT = Path(__file__).parents[3]
sys.path.insert(0, str(ROOT / "scripts"))

from gpu_check import install, pack, race, timing  # noqa: E402
from gpu_check.bench import Bench, Record, Setup  # noqa: E402
from gpu_check.check import Answers  # noqa: E402
from gpu_check.pool import Pool  # noqa: E402
from gpu_check.report import Report  # noqa: E402

H100 = Setup("an H100", "cuda:0", "cuda:sm_90", 50 << 20, 80 << 30, 3e12, small=False)

TOY_CASES = """
import os, pathlib, signal, time

def wait_until(condition):
    while not condition():
        time.sleep(0.01)

def fine(bench):
    bench.passed(str(os.getpid()))

def wrong(bench):
    fine(bench)
    with bench.alone():
        raise AssertionError("off by one")

def crash(bench):
    with bench.alone():
        os.kill(os.getpid(), signal.SIGSEGV)

def hang(bench):
    with bench.alone():
        signal.pause()

def slow(bench):
    fine(bench)
    signal.pause()

def bystander(folder, bench):
    (folder / "stat").symlink_to(f"/proc/{os.getpid()}/stat")
    wait_until((folder / "timed").exists)

def timer(folder, bench):
    wait_until((folder / "stat").exists)
    with bench.alone():
        wait_until(lambda: (folder / "stat").read_text().rpartition(") ")[2].startswith("T"))
        (folder / "timed").touch()
"""


@pytest.fixture
def toys(tmp_path, monkeypatch):
    (tmp_path / "toys.py").write_text(TOY_CASES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{ROOT / 'scripts'}")
    yield importlib.import_module("toys")
    del sys.modules["toys"]


def run_pool(folder, cases, jobs=1, seconds_alone=60):
    report = Report(folder / "run", H100, cases, "2.11")
    with open(folder / "log", "w") as log:
        Pool(H100, jobs, log, report.add, seconds_alone).run(cases, time.monotonic() + 120)
    return report.records


def test_a_failure_costs_one_case_and_its_process(toys, tmp_path):
    cases = {"a": toys.fine, "wrong": toys.wrong, "b": toys.fine, "crash": toys.crash, "c": toys.fine}
    a, wrong, b, crash, c = run_pool(tmp_path, cases).values()
    assert [each.status for each in (a, wrong, b, crash, c)] == ["ok", "failed", "ok", "failed", "ok"]
    assert (wrong.error, crash.error) == ("AssertionError: off by one", "its process ended with SIGSEGV")
    assert a.checks == wrong.checks != b.checks


def test_a_hang_is_ended(toys, tmp_path):
    hang, after = run_pool(tmp_path, {"hang": toys.hang, "after": toys.fine}, seconds_alone=0.1).values()
    assert "it hung" in hang.error and after.status == "ok"


def test_the_others_stop_for_a_timing_and_then_go_on(toys, tmp_path):
    cases = {case.__name__: partial(case, tmp_path) for case in (toys.bystander, toys.timer)}
    assert [record.status for record in run_pool(tmp_path, cases, jobs=2).values()] == ["ok", "ok"]


def test_a_run_that_is_cut_off_keeps_its_results_and_names_the_rest(toys, tmp_path):
    cases = {"first": toys.fine, "slow": toys.slow, "last": toys.fine}
    report = Report(tmp_path / "run", H100, cases, "2.11")

    def add(record):
        report.add(record)
        if record.name == "slow" and record.checks:
            raise KeyboardInterrupt

    with open(tmp_path / "log", "w") as log, pytest.raises(KeyboardInterrupt):
        Pool(H100, 1, log, add, 60).run(cases, time.monotonic() + 120)
    saved = json.loads((tmp_path / "run.json").read_text())["cases"]
    assert [case["status"] for case in saved] == ["ok", "unfinished", "not reached"]
    assert not Path("/proc", saved[1]["checks"][0]).exists()
    report.summarize(1)
    assert "right so far, but unfinished: slow\nnot reached: last\n" in (tmp_path / "run.txt").read_text()


def test_figures_and_aims(tmp_path):
    def timed(name, aim, peer):
        record = Record(name, "ok", aim=aim, bytes=240_000_000, flops=40_000_000_000)
        record.in_graph = {"aten-aot": [99, 100, 500], peer: [60, 60, 60]}
        record.from_python = {"aten-aot": [110], peer: [220]}
        return record

    records = [timed("a", "bandwidth", "eager"), timed("b", "cuBLAS", "cuBLAS")]
    records.append(timed("c", "torch.compile", "torch.compile"))
    report = Report(tmp_path / "run", H100, "abc", "2.11")
    for record in records:
        report.add(record)
    report.summarize(1)
    text = " ".join((tmp_path / "run.txt").read_text().split())
    assert "aten-aot 100.0 401% 400.0 2400 80% 110.0" in text
    assert "80.0% of the bandwidth (aim 85%: MISSED)" in text
    assert "60.0% of cuBLAS's speed (aim 55%: met)" in text
    assert "speed in a graph: met by 0 of 1; missed by c 60.0%" in text
    assert "200.0% of torch.compile's speed from Python (aim 100%: met)" in text


def test_operands_and_results_leave_the_cache(monkeypatch):
    assert [race.count_sets(H100, mib << 20) for mib in (3, 100, 199, 500)] == [67, 2, 2, 1]
    results, alive = [], []

    def call():
        alive.append(sum(result() is not None for result in results))
        results.append(weakref.ref(result := torch.empty(1)))
        return result

    monkeypatch.setattr(timing, "time_on_gpu", lambda _: timing.BURST_SECONDS / 5)
    timing.Burst([call] * 3, rehearse=False)()
    assert alive == [0, 1, 2, 3, 3, 3]


def test_one_wrong_element_is_found():
    ours, _pool = Pipe()
    bench, layer, x = Bench(Setup(), Record("case"), ours), nn.Linear(64, 64).bfloat16(), torch.randn(64, 64)
    with torch.no_grad():
        answers, result = Answers(bench, layer, [x.bfloat16()]), layer(x.bfloat16())
    answers.compare(result, "at first")
    result[3, 5] += 1
    with pytest.raises(AssertionError, match=r"result 0 is wrong later, most at \[3, 5\]"):
        answers.compare(result, "later")
    assert bench.record.checks == ["at first"]
    with pytest.raises(AssertionError, match="nothing can be told"):
        Answers(bench, nn.ReLU(), [-x.abs()])


def gpu_check(folder, command, *arguments, **environment):
    done = subprocess.run(
        [ROOT / "scripts/gpu-check", command, "-o", folder, "--jobs=1", *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.stdout == (folder / f"{command}.txt").read_text(), done.stderr
    return done, json.loads((folder / f"{command}.json").read_text())["cases"]


def test_on_the_stand_ins(tmp_path):
    library = executable("aten-aot-run").resolve().parents[1] / "test" / "stand-ins" / "libcuda.so.1"
    options = "--small", "--peers=library,eager", "--only=launch/indexing|rows/1_norm_gate$"
    done, (launch, rows) = gpu_check(
        tmp_path, "run", *options, LD_PRELOAD=str(library), CUDA_VISIBLE_DEVICES="0"
    )
    assert (launch["status"], rows["status"], done.returncode) == ("ok", "ok", 0), done.stdout
    assert launch["checks"][-2:] == ["on a busy stream", "in a graph"]
    assert list(rows["in_graph"]) == list(rows["from_python"]) == ["aten-aot", "cuBLAS", "eager"]


def test_schedules_in_the_simulator(tmp_path):
    schedules = "block = [32, 32, 32], tile = [16, 32], stages = 3", "block = [32, 32, 32], tile = [24, 32]"
    done, (default, given, misfit) = gpu_check(
        tmp_path, "schedules", "--simulate", "--shape=48x40x96", *schedules
    )
    assert [case["status"] for case in (default, given, misfit)] == ["ok", "ok", "failed"], done.stdout
    assert given["notes"] == [f'#kernel.tiled<instruction = "mma.bf16", {schedules[0]}>']
    assert "error:" in misfit["error"] and done.returncode == 1


def test_the_bundles_compiler_needs_no_llvm(tmp_path):
    pack.make_bundle(tmp_path / "bundle")
    install.unpack_compiler(tmp_path / "bundle", tmp_path)
    compiler = tmp_path / "_bin" / "aten-aot-compile"
    needed = {line.split()[0] for line in subprocess.check_output(["ldd", compiler], text=True).splitlines()}
    assert {name.split(".")[0] for name in needed if name.startswith("lib")} <= {
        "libc",
        "libm",
        "libz",
        "libgcc_s",
    }

    aten_aot.export(
        nn.Linear(64, 64).bfloat16(), (torch.ones(64, 64).bfloat16(),), path=tmp_path / "model.mlir"
    )
    options = "model.mlir", "--target=cuda:sm_90", "--libraries=none", "--emit=ptx"
    carried, built = (
        subprocess.check_output([each, *options], cwd=tmp_path, env=compiler_environment())
        for each in (compiler, executable("aten-aot-compile"))
    )
    assert carried == built


def test_a_folder_of_other_files_is_kept(tmp_path):
    (tmp_path / "notes").touch()
    with pytest.raises(RuntimeError, match="something other than a bundle"):
        pack.make_bundle(tmp_path)
    assert (tmp_path / "notes").exists()
