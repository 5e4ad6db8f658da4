"""A fast path that the compiler declines says why, in the artifact and in each form of the report."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import torch
from markdown_it import MarkdownIt
from torch import nn

import aten_aot
from _aten_aot_tools import executable
from aten_aot._cli import main
from support import Function

MERGED = "merged projections"
NARROW = "the rows of its result are not a multiple of 16 bytes"
HOSTILE = '<img src=x onerror="ran=1">|[a](b)*c*'
X = torch.randn(5, 5)


class Scores(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key = nn.Linear(5, 5), nn.Linear(5, 5)

    def forward(self, x):
        return self.query(x) @ self.key(x).t()


def merges(report, entry="main"):
    return [each for each in report.entry_points[entry].declined if each.fast_path == MERGED]


@pytest.fixture(scope="module")
def compiled():
    model = nn.Sequential()
    model.add_module(HOSTILE, nn.Sequential(Scores(), Scores(), Scores()))
    return aten_aot.compile(model, (X,))


def test_one_reason_for_all_layers_is_one_row(compiled, tmp_path, capsys):
    (found,) = merges(compiled.report())
    assert (found.reason, found.operators, found.module) == (NARROW, ["aten.linear.default"] * 6, HOSTILE)
    assert found.locations

    compiled.save(path := tmp_path / "model.aot")
    assert main(["report", str(path)]) == 0
    assert len(re.findall(rf"{MERGED} +{NARROW} +aten.linear.default x6 ", capsys.readouterr().out)) == 1
    assert main(["report", str(path), "--format=json"]) == 0
    assert vars(found) in json.loads(capsys.readouterr().out)["entry_points"]["main"]["declined"]


def test_the_names_in_a_remark_stay_text(compiled):
    page = compiled.report().render("html")
    assert f"<td>{NARROW}</td><td>aten.linear.default x6</td><td>&lt;img" in page and "<img" not in page
    tokens = MarkdownIt("commonmark").enable("table").parse(compiled.report().render("markdown"))
    spans = [child for token in tokens for child in token.children or []]
    assert {span.type for span in spans} == {"text"}
    texts = [span.content for span in spans]
    assert texts[texts.index(NARROW) + 2] == HOSTILE


def test_an_entry_point_shows_only_its_own():
    models = {"scores": Scores(), "other": Function(torch.exp)}
    report = aten_aot.compile({name: torch.export.export(m, (X,)) for name, m in models.items()}).report()
    assert [len(each.operators) for each in merges(report, "scores")] == [2]
    assert report.entry_points["other"].declined == []


def test_each_plan_has_them_whatever_the_threads_do(tmp_path):
    aten_aot.export(nn.Sequential(Scores(), Scores()), (X,), path=tmp_path / "model.mlir")
    command = [executable("aten-aot-compile"), "model.mlir", "--target=cpu:_as-x86-64-v3,_as-x86-64-v4"]
    subprocess.run([*command, "-o", "many.aot"], cwd=tmp_path, check=True)
    subprocess.run([*command, "-o", "one.aot", "--mlir-disable-threading"], cwd=tmp_path, check=True)
    data = (tmp_path / "many.aot").read_bytes()
    assert data == (tmp_path / "one.aot").read_bytes()
    assert data.count(NARROW.encode()) == 2


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_artifact_without_the_field_has_none(version, capsys):
    path = min((Path(__file__).parents[2] / "fixtures" / version).glob("*.aot"))
    assert main(["report", str(path), "--format=json"]) == 0
    entry_points = json.loads(capsys.readouterr().out)["entry_points"]
    assert entry_points and all(each["declined"] == [] for each in entry_points.values())
