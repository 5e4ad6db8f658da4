"""A path may hold any bytes, in each command and in Python, and a module may come from any editor."""

import codecs
import os
import shutil
import subprocess

import pytest
import safetensors.torch
import torch

import aten_aot
from aten_aot._cli import main

NAME = os.fsdecode("a b é日本 'q\" ".encode() + b"\xe9\xff")  # the last two bytes are not UTF-8
SOURCE = """
import torch

class Model(torch.nn.Linear):
    def forward(self, x):
        return torch.sort(x @ self.weight + self.bias).values
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The artifact records the name of its source, which torch.export needs in UTF-8."""
    (folder := tmp_path_factory.mktemp("paths") / NAME).mkdir()
    (source := folder.with_name("a b é日本 'q.py")).write_text(SOURCE)
    namespace = {"__name__": "odd"}
    exec(compile(SOURCE, source, "exec"), namespace)
    return namespace["Model"](3, 3).requires_grad_(False), torch.randn(2, 3), folder


def test_commands(model, tools, capsys):
    module, x, folder = model
    pt2, mlir, aot, inputs, outputs, report, trace, weights = (
        str(folder / f"{NAME}.{suffix}")
        for suffix in ("pt2", "mlir", "aot", "in", "out", "html", "json", "safetensors")
    )
    with open(pt2, "wb") as file:
        torch.export.save(torch.export.export(module, (x,)), file)
    with open(inputs, "wb") as file:
        file.write(safetensors.torch.save({"x": x}))

    assert main(["export", pt2]) == 0
    subprocess.run([tools / "aten-opt", mlir, "-o", outputs], check=True)
    subprocess.run([tools / "aten-aot-compile", mlir], check=True)
    run = [tools / "aten-aot-run", aot, "--inputs", inputs, "--outputs", outputs, "--weights", weights]
    subprocess.run(run, check=True)
    with open(outputs, "rb") as file:
        torch.testing.assert_close(*safetensors.torch.load(file.read()).values(), module(x))

    for command in (
        ["report", aot],
        ["report", aot, "-o", report],
        ["verify", pt2, "--artifact", aot, "--inputs", inputs, "-o", report],
        ["profile", aot, "--inputs", inputs, "--trace", trace, "-o", report],
        ["replay", pt2, "--compile-only", "-o", report],
    ):
        assert main(command) == 0, capsys.readouterr().err


def test_python(model, monkeypatch):
    module, x, folder = model
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    aten_aot.export(module, (x,), path=folder / f"{NAME}2.mlir")
    aten_aot.compile(module, (x,)).save(folder / NAME)
    loaded = aten_aot.load(str(folder / NAME))
    loaded.load_weights(folder / f"{NAME}2.safetensors")
    torch.testing.assert_close(loaded(x), module(x))
    for format in ("text", "markdown", "json", "html"):
        assert "sort" in loaded.report().render(format).encode().decode()


def test_errors_name_the_path(model, capsys):
    path = model[2] / "absent.aot"
    with pytest.raises(OSError, match=r"a b é日本.*absent\.aot"):
        aten_aot.load(path)
    assert main(["report", str(path)]) == 1
    assert "a b é日本" in capsys.readouterr().err


def test_a_module_with_crlf_and_a_byte_order_mark(stored, tools, tmp_path):
    shutil.copy(stored / "numbers.safetensors", tmp_path)
    plain, outputs = (stored / "numbers.mlir").read_bytes(), []
    for text in (plain, codecs.BOM_UTF8 + plain.replace(b"\n", b"\r\n")):
        (path := tmp_path / "numbers.mlir").write_bytes(text)
        subprocess.run([tools / "aten-aot-compile", path], check=True)
        outputs.append(
            (path.with_suffix(".aot").read_bytes(), subprocess.check_output([tools / "aten-opt", path]))
        )
    assert outputs[0] == outputs[1]
