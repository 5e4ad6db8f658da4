"""No command replaces its own input, or by default a file that it did not write."""

import os
import shutil
import subprocess

import pytest
import safetensors
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import aten_aot
from aten_aot import _cli

X = torch.ones(1, 2)


@pytest.fixture(scope="module")
def made(tmp_path_factory, tools):
    folder = tmp_path_factory.mktemp("made")
    program = torch.export.export(nn.Linear(2, 2), (X,))
    torch.export.save(program, folder / "model.pt2")
    aten_aot.export(program, path=folder / "model.mlir")
    subprocess.run([tools / "aten-aot-compile", folder / "model.mlir"], check=True)
    save_file({"input": X}, folder / "in.safetensors")
    (folder / "index.json").write_text(
        '{"weight_map": {"weight": "model.safetensors", "bias": "model.safetensors"}}'
    )
    return folder


@pytest.fixture
def folder(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def refuses(folder, tools, capsys):
    """Runs a command, which must fail and change no file. Returns its message."""

    def run(tool, *words):
        before = {path: path.read_bytes() for path in folder.iterdir()}
        if tool == "aten-aot":
            status, message = _cli.main(words), capsys.readouterr().err
        else:
            done = subprocess.run([tools / tool, *words], capture_output=True, text=True)
            status, message = done.returncode, done.stderr
        assert status == 1 and {path: path.read_bytes() for path in folder.iterdir()} == before
        return message

    return run


RUN = "aten-aot-run model.aot --weights index.json --inputs in.safetensors --outputs"


@pytest.mark.parametrize(
    ("command", "read"),
    [
        (RUN, "model.aot"),
        (RUN, "in.safetensors"),
        (RUN, "index.json"),
        (RUN, "model.safetensors"),
        ("aten-aot-compile model.mlir -o", "model.mlir"),
        ("aten-aot-compile model.mlir -o", "model.safetensors"),
        ("aten-opt model.mlir -o", "model.mlir"),
        ("aten-aot export model.pt2 -o", "model.pt2"),
        ("aten-aot report model.aot -o", "model.aot"),
        ("aten-aot profile model.aot --inputs in.safetensors --trace", "in.safetensors"),
        ("aten-aot verify model.pt2 --artifact model.aot -o", "model.aot"),
    ],
)
def test_an_output_that_is_a_link_to_an_input(refuses, command, read):
    os.link(read, "hard")
    os.symlink("hard", "soft")
    assert "the output would" in refuses(*command.split(), "./soft")


@pytest.mark.parametrize(
    ("command", "output"),
    [("aten-aot-compile model.mlir", "model.aot"), ("aten-aot export model.pt2", "model.mlir")],
)
def test_a_default_name_that_another_file_has(refuses, folder, command, output):
    (folder / output).write_text("my notes")
    assert "wrote" in refuses(*command.split())


def test_export_keeps_checkpoints(refuses):
    torch.save(nn.Linear(2, 2).state_dict(), "best.pt")
    assert "the module would replace" in refuses("aten-aot", "export", "model.pt2", "-o", "best.pt")
    with safetensors.safe_open("model.safetensors", "pt") as file:
        metadata = file.metadata()
    trained = {name: tensor + 1 for name, tensor in load_file("model.safetensors").items()}
    for kept in (None, metadata):
        save_file(trained, "model.safetensors", kept)
        assert "the weights would replace" in refuses("aten-aot", "export", "model.pt2")


def test_export_keeps_weights_that_were_changed_in_place(refuses, folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert "the weights would replace" in refuses("aten-aot", "export", "model.pt2")


def test_a_module_refuses_the_weights_of_another_export(refuses):
    os.rename("model.mlir", "old.mlir")
    nn.init.ones_((other := nn.Linear(2, 2)).weight)
    aten_aot.export(other, (X,), path="model.mlir")
    assert "does not hold the weights that were exported" in refuses("aten-aot-compile", "old.mlir")


def test_weights_of_version_1_go_only_with_their_module(refuses, stored):
    save_file({"real": X}, "numbers.safetensors", {"producer": "aten-aot"})
    assert "the weights would replace" in refuses("aten-aot", "export", "model.pt2", "-o", "numbers.mlir")
    shutil.copy(stored / "numbers.mlir", ".")
    assert _cli.main(["export", "model.pt2", "-o", "numbers.mlir"]) == 0


@pytest.mark.parametrize("has_room", [True, False], ids=["copy on disk", "copy in memory"])
@pytest.mark.parametrize("fate", ["overwritten", "truncated"])
def test_a_loaded_model_outlives_its_file(stored, tmp_path, monkeypatch, fate, has_room):
    original, path = (stored / "decoder.cpu.aot").read_bytes(), tmp_path / "model.aot"
    path.write_bytes(original)
    monkeypatch.setenv("TMPDIR", str(tmp_path if has_room else tmp_path / "absent"))
    model, tokens = aten_aot.load(path), torch.arange(5)
    before = model.run("prefill", tokens)
    path.write_bytes(b"\xff" * len(original) if fate == "overwritten" else b"")
    assert list(tmp_path.iterdir()) == [path]
    model.save(path.with_name("copy.aot"))
    assert path.with_name("copy.aot").read_bytes() == original
    model.load_weights({"scale": torch.ones(16)}, strict=False)
    assert torch.equal(model.new_instance().run("prefill", tokens), before)
    assert model.report().kernel_count > 0
