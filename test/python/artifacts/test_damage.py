"""A truncated, damaged or foreign artifact is refused before any of it runs."""

import random
import subprocess

import pytest
import torch
from torch import nn

import aten_aot


def test_truncations_and_flips_are_all_refused(tmp_path):
    path = tmp_path / "model.aot"
    model = nn.Sequential(nn.Linear(40, 50), nn.GELU(), nn.Linear(50, 3))
    aten_aot.compile(model, (torch.ones(2, 40),)).save(path)
    whole = path.read_bytes()
    aten_aot.load(path)(torch.ones(2, 40))

    chance = random.Random(0)
    # Each byte of the header and the table of blobs, the last one, then a sample.
    places = [*range(200), len(whole) - 1, *chance.sample(range(200, len(whole) - 1), 799)]
    for place in places:
        flipped = bytearray(whole)
        flipped[place] ^= chance.randrange(1, 256)
        cases = [
            (whole[:place], "is truncated" if place else "is empty"),
            (flipped, "is damaged" if place >= 8 else "is not an aten-aot artifact"),
        ]
        for contents, message in cases:
            path.unlink()
            path.write_bytes(contents)
            with pytest.raises(RuntimeError, match=message):
                aten_aot._api._open(path, None, defer=True)  # which loads no code and runs no init program


@pytest.mark.parametrize("suffix", ["mlir", "safetensors", "pt"])
def test_a_foreign_file_is_refused_as_such(stored, suffix):
    with pytest.raises(RuntimeError, match=f"decoder.{suffix}' is not an aten-aot artifact"):
        aten_aot.load(stored / f"decoder.{suffix}")


def test_the_runner_refuses_with_one_line(stored, tools, tmp_path):
    (path := tmp_path / "half.aot").write_bytes((stored / "control.cpu.aot").read_bytes()[:9000])
    done = subprocess.run([tools / "aten-aot-run", path], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "half.aot' is truncated" in line
