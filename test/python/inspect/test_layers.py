"""Profiles and reports of a model with equal layers, and the progress of its compile."""

import io
import sys

import pytest
import torch
from torch import nn

import aten_aot
from aten_aot import _progress

LAYERS = 5
X = torch.randn(8, 64)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64)) for _ in range(LAYERS))
        )

    def forward(self, x):
        return self.layers(x).topk(2).values


@pytest.fixture(scope="module")
def stack():
    return aten_aot.compile(Stack(), (X,))


def test_a_profile_sums_by_operator_and_by_module(stack):
    profile = stack.profile(X)
    assert set(profile.by_operator) == {"aten.linear.default", "aten.layer_norm.default", "aten.topk.default"}
    assert set(profile.by_module) == {"layers.*.*", ""}
    products = [step.seconds for step in profile.steps if step.schedule == "contraction"]
    assert len(products) == LAYERS
    assert profile.by_operator["aten.linear.default"] == pytest.approx(sum(products))
    assert "By module" in profile.render()


def test_a_report_lists_repeated_steps_once(stack):
    report = stack.report()
    text = report.render().partition("Once, at load")[0]
    assert "more times" in text
    assert (
        text.count("row reduction")
        < LAYERS
        == sum(step.schedule == "row reduction" for step in report.entry_points["main"].steps)
    )


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(_progress, "DELAY_SECONDS", 0)
    aten_aot.compile(nn.ReLU(), (X,))
    assert ("aten-aot: " in screen.getvalue()) == is_terminal
