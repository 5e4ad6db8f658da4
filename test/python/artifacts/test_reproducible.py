"""An artifact and an exported module hold the model, and nothing of the machine or the process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from aten_aot._importer.origins import short_path

SCRIPT = """
import sys, torch, aten_aot

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
        self.total = torch.nn.Buffer(torch.zeros(8))
        self.sparse = torch.nn.Buffer(torch.eye(8).to_sparse())
        self.generator = torch.Generator().manual_seed(1)

    def forward(self, x, y, count):
        torch._check((n := count.item()) > 0)
        self.total += x.sum((0, 1)) + torch.rand(8, generator=self.generator)
        z = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        rest = self.sparse @ self.total[:, None], x.shape[0] // y.shape[0] * n
        return self.layer(z).sort().values, y[y > 0].exp(), torch.nn.functional.one_hot(count, 9), rest

if sys.argv[1] == "second":  # with a history
    aten_aot.compile(torch.nn.ReLU(), (torch.ones(3),), dynamic_shapes=({0: torch.export.Dim("n")},))
torch.manual_seed(0)
model, args, size = Model(), (torch.ones(3, 5, 8), torch.ones(4), torch.tensor(2)), torch.export.Dim.DYNAMIC
program = torch.export.export(model, args, dynamic_shapes=({0: size, 1: size}, {0: size}, None))
aten_aot.export(program, path="model.mlir")
aten_aot.compile(program).save("cpu.aot")
aten_aot.compile(program, target="cuda:sm_90").save("cuda.aot")
"""


def test_the_same_bytes_from_any_folder_and_process(tmp_path, tools):
    outputs = []
    for seed, name in enumerate(["first", "second"]):
        (folder := tmp_path / f"{name}_customer").mkdir()
        (folder / "model.py").write_text(SCRIPT)
        environment = os.environ | {"PYTHONHASHSEED": str(seed), "TMPDIR": str(folder)}
        subprocess.run([sys.executable, folder / "model.py", name], cwd=folder, env=environment, check=True)
        files = ["model.mlir", "model.safetensors", "cpu.aot", "cuda.aot"]
        outputs.append({file: (folder / file).read_bytes() for file in files})
    subprocess.run([tools / "aten-aot-compile", folder / "model.mlir"], check=True)
    assert (folder / "model.aot").read_bytes() == outputs[1]["cpu.aot"]

    for file, contents in outputs[0].items():
        assert contents == outputs[1][file], file
        for local in ("_customer", "/proc/", Path(torch.__file__).parents[1], sys.prefix, tools.resolve()):
            assert os.fsencode(local) not in contents, file
    assert b"model.py:" in outputs[0]["cpu.aot"]


@pytest.mark.parametrize(
    ("path", "short"),
    [
        ("/home/ada/secret/model.py", "model.py"),
        ("../secret/model.py", "model.py"),
        (r"C:\Users\ada\model.py", "model.py"),
        ("/opt/env/lib/python3.13/site-packages/timm/layers/mlp.py", "timm/layers/mlp.py"),
        (torch.nn.functional.__file__, "torch/nn/functional.py"),
        ("<stdin>", "<stdin>"),
    ],
)
def test_short_paths(path, short):
    assert short_path(path) == short
