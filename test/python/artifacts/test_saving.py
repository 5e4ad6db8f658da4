"""A full disk or a kill during a save leaves the earlier file whole."""

import contextlib
import os
import resource
import signal
import subprocess
import threading

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import aten_aot
from aten_aot import _artifact, _files
from aten_aot._importer import ImportedModule

ROOM = 200_000  # for the compiler's scratch files, but not for the weights or the result


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    program = torch.export.export(nn.Embedding(1000, 100), (torch.arange(1000),))
    aten_aot.export(program, path=folder / "model.mlir")
    aten_aot.compile(program).save(folder / "model.aot")
    save_file({"input": torch.arange(1000)}, folder / "inputs.safetensors")
    return folder, program


@pytest.fixture
def earlier(tmp_path):
    """The files of a folder, which must be the same after the test."""
    _files.write_module(module_of(1), tmp_path / "out.mlir")
    (tmp_path / "out.aot").write_text("earlier")
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    yield tmp_path
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


@contextlib.contextmanager
def full_disk():
    """A write beyond this size fails. In a process that does not ignore SIGXFSZ, it kills."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_save_on_a_full_disk(made, earlier):
    model = aten_aot.load(made[0] / "model.aot")
    with pytest.raises(OSError, match=r"out\.aot': File too large"), full_disk():
        model.save(earlier / "out.aot")
    assert model(torch.arange(1000)).shape == (1000, 100)


def test_export_on_a_full_disk(made, earlier):
    with pytest.raises(OSError, match=r"File too large: .*out\.safetensors"), full_disk():
        aten_aot.export(made[1], path=earlier / "out.mlir")


@pytest.mark.parametrize(
    ("tool", "kills"),
    [("aten-aot-compile", False), ("aten-aot-compile", True), ("aten-aot-run", False)],
    ids=["compile, full disk", "compile, killed", "run, full disk"],
)
def test_a_tool_that_cannot_finish(made, earlier, tools, tool, kills):
    arguments = {
        "aten-aot-compile": ["model.mlir", "-o", earlier / "out.aot"],
        "aten-aot-run": ["model.aot", "--inputs=inputs.safetensors", f"--outputs={earlier}/out.safetensors"],
    }
    # The signal kills the compiler unless it is blocked. The runner ignores it.
    limit = f'ulimit -c 0 -f {ROOM // 1024}; exec env {"" if kills else "--block-signal=XFSZ"} "$@"'
    command = ["bash", "-c", limit, "bash", tools / tool, *arguments[tool]]
    done = subprocess.run(command, cwd=made[0], capture_output=True, text=True)
    if kills:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert done.returncode == 1 and f"cannot write '{earlier}/out." in done.stderr


def module_of(version):
    body = """
      aten.global @w names ["w"] : tensor<1xui8>
      func.func @main() -> tensor<1xui8> {
        %w = aten.load @w : tensor<1xui8>
        return %w : tensor<1xui8>
      }"""
    return ImportedModule(body, {"w": torch.tensor([version], dtype=torch.uint8)})


def test_no_moment_of_an_export_mixes_two_pairs(tmp_path, tools, monkeypatch):
    path, seen = tmp_path / "model.mlir", []
    _files.write_module(module_of(1), path)

    class Watched(_artifact.AtomicFile):
        def __exit__(self, *exception):
            super().__exit__(*exception)
            done = subprocess.run([tools / "aten-aot-compile", path], capture_output=True, text=True)
            seen.append(done.stderr or aten_aot.load(path.with_suffix(".aot"))().item())

    monkeypatch.setattr(_artifact, "AtomicFile", Watched)
    _files.write_module(module_of(2), path)
    assert "does not hold the weights that were exported with this module" in seen[0]
    assert seen[1:] == [2]


def test_a_file_in_the_making_has_no_name(earlier):
    """So a kill leaves nothing behind."""
    before = sorted(earlier.iterdir())
    with pytest.raises(KeyboardInterrupt), _artifact.AtomicFile(earlier / "out.mlir") as file:
        file.write(b"later")
        assert sorted(earlier.iterdir()) == before
        raise KeyboardInterrupt


def test_links_permissions_and_pipes_stay(tmp_path):
    (real := tmp_path / "real").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(real)
    os.mkfifo(pipe := tmp_path / "pipe")
    piped = []
    reader = threading.Thread(target=lambda: piped.append(pipe.read_bytes()), daemon=True)
    reader.start()
    for path in (link, pipe):
        with _artifact.AtomicFile(path) as file:
            file.write(b"later")
    assert link.is_symlink() and pipe.is_fifo()
    reader.join()
    assert (real.read_bytes(), real.stat().st_mode & 0o777, piped) == (b"later", 0o600, [b"later"])


def test_a_link_to_a_file_that_does_not_exist_yet_is_followed(made, tmp_path):
    model = aten_aot.load(made[0] / "model.aot")
    (tmp_path / "releases").mkdir()
    (tmp_path / "releases/latest").symlink_to("v2")
    (current := tmp_path / "current").symlink_to("releases/latest")
    (loop := tmp_path / "loop").symlink_to("loop")
    for write in (model.save, model.profile(torch.arange(1000)).save_trace):
        write(current)
        assert current.is_symlink() and (tmp_path / "releases/latest").is_symlink()
        (tmp_path / "releases/v2").unlink()
        with pytest.raises(OSError, match="levels of symbolic links"):
            write(loop)
