"""aten-aot tune and its file. The search gets made-up times, so that no test depends on a clock."""

import json
import math
import re
import time

import pytest
import torch
from torch import nn

import aten_aot
from aten_aot import _api
from aten_aot._cli import main
from aten_aot._scratch import Scratch
from aten_aot._tuning import bench as bench_module
from aten_aot._tuning.bench import Bench, Build, Times
from aten_aot._tuning.search import Search
from support import assert_matches, runnable

X = torch.randn(96, 64)


@pytest.fixture(scope="module")
def model():
    return nn.Sequential(nn.Linear(64, 128), nn.LayerNorm(128)).requires_grad_(False)


@pytest.fixture(scope="module")
def program(model):
    return torch.export.export(model, (X,))


@pytest.fixture
def bench(program):
    with Scratch() as scratch:
        yield Bench(_api.export_module(program, None, None, None, False, None, None), ((X,), {}), scratch)


def block_rows(schedule):
    return int(re.search(r"block = \[(\d+)", schedule)[1])


def product_of(bench, choices=None):
    return next(each for each in bench.list_kernels(choices or {}) if "#kernel.tiled" in each.schedule)


def test_the_search_climbs_from_a_bad_schedule(bench):
    product = product_of(bench)
    height = re.search(r"tile = \[(\d+)", product.schedule)[1]
    bad = re.sub(r"block = \[\d+", f"block = [{height}", product.schedule)
    # Here a block is the faster the more rows it has, up to four tiles.
    bench.build = lambda choices: Build(choices[product.digest], {}, {product.name: "linear"})
    seconds = lambda build: 1 / min(block_rows(build.caller), 4 * int(height))  # noqa: E731
    bench.race = lambda builds, _: [Times(seconds(each), {product.name: seconds(each)}) for each in builds]

    result = Search(bench, math.inf).run({product.digest: bad})
    (found,) = result.schedules
    assert (block_rows(found.schedule), found.default_schedule) == (4 * int(height), bad)
    assert result.seconds == result.default_seconds / 4


def test_nothing_is_kept_if_the_whole_call_gets_slower(bench):
    product = product_of(bench)
    bench.build = lambda choices: Build(bool(choices), {}, {product.name: "linear"})
    bench.race = lambda builds, _: [
        Times(1 + each.caller, {product.name: 1 - each.caller / 2}) for each in builds
    ]
    result = Search(bench, math.inf).run({})
    assert result.tried and not result.schedules


def test_an_interrupt_keeps_what_has_been_confirmed(bench):
    product = product_of(bench)
    bench.build = lambda choices: Build(bool(choices), {}, {product.name: "linear"})
    bench.race = lambda builds, _: [Times(2 - b.caller, {product.name: 2 - b.caller}) for b in builds]

    def list_kernels(choices):
        if choices:
            raise KeyboardInterrupt
        return [product]

    bench.list_kernels = list_kernels
    result = Search(bench, math.inf).run({})
    assert (len(result.schedules), result.is_complete) == (1, False)


def test_on_a_gpu_the_whole_call_chooses_between_a_kernel_and_the_library(tmp_path):
    model = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 32)).requires_grad_(False).half()
    x = X.half()
    exported = _api.export_module(model, (x,), None, None, False, None, "cuda:sm_90")
    with Scratch() as scratch:
        bench = Bench(exported, ((x,), {}), scratch)
        products = [each for each in bench.list_kernels({}) if each.is_product]
        assert [each.schedule for each in products] == ["library"] * 2
        first = next(each for each in products if "96x64" in each.name)
        bench.build = lambda choices: Build(dict(choices), {}, {})
        seconds = lambda choices: 4 + len(choices) - 2 * (first.digest in choices)  # noqa: E731
        bench.race = lambda builds, _: [Times(seconds(each.caller), {}) for each in builds]
        result = Search(bench, math.inf).run({})
    assert [(each.kernel, each.schedule) for each in result.schedules] == [(first.digest, "generated")]
    assert (result.default_seconds, result.seconds) == (4, 3)

    (path := tmp_path / "tuned.json").write_text(json.dumps({"schedules": [vars(result.schedules[0])]}))
    compiled = runnable(model, (x,), target="cuda:sm_90", schedules=path)
    assert [step.kind for step in compiled.report().entry_points["main"].steps] == ["kernel", "library"]
    assert_matches(compiled(x), model(x), normwise=True)
    with pytest.warns(UserWarning, match="is left out"):
        aten_aot.compile(model, (x,), target="cuda:sm_90", libraries="all", schedules=path)


def test_no_trial_begins_without_time_for_it(bench):
    result = Search(bench, time.monotonic()).run({})
    assert (result.tried, result.is_complete) == (0, False)


def test_every_neighbour_gives_the_defaults_results(bench):
    assert bench.build({})
    kernels = [each for each in bench.list_kernels({}) if each.neighbours]
    for number in range(max(len(each.neighbours) for each in kernels)):
        assert bench.build({each.digest: each.neighbours[number % len(each.neighbours)] for each in kernels})


def test_a_build_with_other_results_is_dropped(bench, monkeypatch):
    assert bench.build({})
    outcome = bench_module.Caller.outcome
    monkeypatch.setattr(bench_module.Caller, "outcome", lambda self: [x * 1.01 for x in outcome(self)])
    with pytest.raises(RuntimeError, match="results differ"):
        bench.build({})


def test_the_search_outlives_a_trial_that_fails(bench):
    product = product_of(bench)

    def build(choices):
        if choices.get(product.digest) == product.neighbours[0]:
            raise aten_aot.CompileError("no code")
        return Build(None, {}, {})

    bench.build, bench.race = build, lambda builds, _: [Times(1, {product.name: 1})] * len(builds)
    result = Search(bench, math.inf).run({})
    assert (result.dropped, result.tried) == (["no code"], len(product.neighbours) - 1)


def test_a_file_is_used_where_it_fits_and_the_rest_is_named(bench, model, program, tmp_path):
    product = product_of(bench)
    other = product.neighbours[0]
    assert product_of(bench, {product.digest: other}).schedule == other
    entries = [
        {"kernel": product.digest, "schedule": "#kernel.cpu_loops<tile = [1]>", "computes": "misfit"},
        {"kernel": product.digest, "schedule": "#kernel.tiled<newer = 1>", "computes": "newer"},
        {"kernel": product.digest, "schedule": other, "computes": "fits"},
        {"kernel": "0123", "schedule": other, "computes": "foreign\x1b[2J"},
    ]
    (path := tmp_path / "tuned.json").write_text(json.dumps({"schedules": entries}), encoding="utf-8-sig")
    with pytest.warns(UserWarning) as caught:
        compiled = aten_aot.compile(program, schedules=path)
    misfit, newer, foreign = str(caught[0].message).splitlines()
    assert "(misfit) is left out: the schedule of" in misfit and "(newer) is left out" in newer
    assert "no such kernel" in foreign and "\x1b" not in foreign
    assert_matches(compiled(X), model(X), normwise=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "no file of schedules"),
        ("[]", "a list named"),
        pytest.param("[" * 10**6, "nest at most", id="deep"),
        ('{"schedules": [{"kernel": "0"}]}', "of schedule 1"),
    ],
)
def test_a_malformed_file_is_refused(program, tmp_path, text, message):
    (path := tmp_path / "tuned.json").write_text(text)
    with pytest.raises(aten_aot.CompileError, match=message):
        aten_aot.compile(program, schedules=path)


def test_the_command_writes_a_file_that_compiles(model, program, tmp_path, capsys):
    torch.export.save(program, saved := tmp_path / "model.pt2")
    assert main(["tune", str(saved), "-o", str(saved)]) == 1
    assert main(["tune", str(saved), "--seconds", "0"]) == 1
    path = tmp_path / "tuned.json"
    assert main(["tune", str(saved), "-o", str(path), "--seconds", "8"]) == 0
    assert re.search("replace the input.*positive number.*Timed", capsys.readouterr().err, re.DOTALL)
    assert_matches(aten_aot.compile(program, schedules=path)(X), model(X), normwise=True)
