"""Faults planted in the PTX of our own tensor-core kernel are caught."""

import re

import pytest
import torch
import torch.nn.functional as F

import aten_aot
from aten_aot import _compiler
from support import Function, assert_matches
from support.ptx import SimulatorError, run_ptx

SCHEDULE = '#kernel.tiled<instruction = "mma.bf16", block = [64, 64, 32], tile = [32, 32], stages = 3>'


@pytest.fixture(scope="module")
def factors():
    """Whole numbers, so that every order of summing gives the same."""
    generator = torch.Generator().manual_seed(0)
    return tuple(torch.randint(-3, 4, (64, 256), generator=generator).bfloat16() for _ in range(2))


@pytest.fixture(scope="module")
def ptx(factors, tmp_path_factory):
    source = tmp_path_factory.mktemp("linear") / "model.mlir"
    aten_aot.export(Function(F.linear), factors, path=source)
    for stage in ("schedules", "ptx"):
        result = source.with_suffix(f".{stage}")
        options = ("--target=cuda:sm_80", "--libraries=none", f"--emit={stage}")
        _compiler._run(str(source), *options, "-o", str(result))
        source.write_text(re.sub(r"#kernel.tiled<.*?>", SCHEDULE, result.read_text()))
    return result.read_text()


def multiply(ptx, factors):
    result = torch.zeros(64, 64, dtype=torch.bfloat16)
    run_ptx(ptx, (*factors, result), outputs=[result], grid=1, threads=128)
    return result


def plant(ptx, pattern, replacement):
    faulty, count = re.subn(pattern, replacement, ptx)
    assert count
    return faulty


def test_the_kernel_as_it_is_gives_eagers_answer(ptx, factors):
    assert_matches(multiply(ptx, factors), F.linear(*factors), exact=True)


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        pytest.param(r"(ldmatrix\S*)\.shared", r"\1.trans.shared", id="transposed fragments"),
        pytest.param(r"(ldmatrix\S*\s+\{%\w+), (%\w+), (%\w+)", r"\1, \3, \2", id="exchanged fragments"),
    ],
)
def test_a_wrong_layout_gives_a_wrong_answer(ptx, factors, pattern, replacement):
    assert not torch.equal(multiply(plant(ptx, pattern, replacement), factors), F.linear(*factors))


@pytest.mark.parametrize(
    ("pattern", "replacement", "finding"),
    [
        pytest.param(r"cp\.async\.wait_group\s+1;", "", "wait", id="no wait"),
        pytest.param(r"(cp\.async\.wait_group\s+)1;", r"\g<1>2;", "wait", id="one group too few"),
        pytest.param(r"bar\.sync\s+0;", "", "barrier|race|wait", id="no barrier"),
    ],
)
def test_a_missing_wait_is_a_finding(ptx, factors, pattern, replacement, finding):
    with pytest.raises(SimulatorError, match=finding):
        multiply(plant(ptx, pattern, replacement), factors)
