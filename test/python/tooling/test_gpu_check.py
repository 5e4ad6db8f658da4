"""The parts of scripts/gpu-check that need no second build of the runtime."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

ROOT = Path(__file__).parents[3]
sys.path.insert(0, str(ROOT / "scripts"))

from gpu_check import pack, trials, weights  # noqa: E402


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu-check") / "bundle"
    pack.make_bundle(folder, "cuda:sm_90", re.compile("indexing|lstm"))
    return folder


@pytest.fixture
def subject(bundle, monkeypatch):
    monkeypatch.setattr(trials, "ROOT", bundle)
    monkeypatch.syspath_prepend(bundle)
    cases = json.loads((bundle / "cases" / "manifest.json").read_text())["cases"]
    with torch.no_grad():  # restores the mode that a subject sets
        yield lambda name: trials.Subject(name, cases[name], simulate=True)


@pytest.mark.filterwarnings("ignore:The tensor attributes")  # export, about the LSTM's flat weights
def test_weights_are_left_out_and_come_back(bundle, subject):
    lstm = subject("lstm")
    assert lstm.case.module.weight_hh_l0.numpy().tobytes() not in (bundle / "cases" / "lstm").read_bytes()
    assert "matches eager" in trials.compare(lstm)
    lstm.case.module.bias_hh_l0 += 0.01
    with pytest.raises(AssertionError, match="result 0"):
        trials.compare(lstm)


def test_index_trial(subject):
    assert trials.refuse_index(subject("indexing")) == "an index out of range fails"


def test_another_model_is_refused():
    with pytest.raises(RuntimeError, match="another model: see the weight 'bias'"):
        weights.fill(nn.Linear(2, 2), weights.measure(nn.Linear(2, 2, bias=False)))


def test_a_folder_of_other_files_is_kept(tmp_path):
    (tmp_path / "notes").touch()
    done = subprocess.run(
        [ROOT / "scripts/gpu-check", "pack", "-o", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 1 and "something other than a bundle" in done.stderr
    assert (tmp_path / "notes").exists()
