"""A full disk or a kill during a save leaves the earlier file whole."""

import contextlib
import errno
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
from aten_aot import _atomic, _files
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
    contents = {tmp_path / name: name.encode() for name in ("out.mlir", "out.safetensors", "out.aot")}
    for path, data in contents.items():
        path.write_bytes(data)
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


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_export_on_a_full_disk(made, earlier, has_unnamed_files, monkeypatch):
    if not has_unnamed_files:
        monkeypatch.setattr(_atomic, "_open_unnamed", lambda folder: None)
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
    return ImportedModule(f"// version {version}", {"w": torch.tensor([version], dtype=torch.uint8)})


def versions_at(path):
    """Of the module, and of the weights that it names."""
    text = path.read_text()
    weights = path.with_name(text.split('"')[1])
    return int(text.partition("// version ")[2][0]), weights.read_bytes()[-1]


@pytest.mark.parametrize("has_links", [True, False])
def test_no_moment_of_an_export_mixes_two_pairs(tmp_path, monkeypatch, has_links):
    path, seen = tmp_path / "model.mlir", []
    _files.write_module(module_of(1), path)

    def watched(function):
        def call(*args, **kwargs):
            function(*args, **kwargs)
            seen.append(versions_at(path) if path.exists() else None)

        return call

    def refuse(*args, **kwargs):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "replace", watched(os.replace))
    monkeypatch.setattr(os, "link", watched(os.link) if has_links else refuse)
    if not has_links:
        monkeypatch.setattr(_atomic, "_open_unnamed", lambda folder: None)
    _files.write_module(module_of(2), path)
    assert set(seen) == {(1, 1) if has_links else None, (2, 2)}
    assert versions_at(path) == (2, 2)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model.mlir", "model.safetensors"]


def test_a_file_in_the_making_has_no_name(earlier):
    """So a kill leaves nothing behind."""
    before = sorted(earlier.iterdir())
    with pytest.raises(KeyboardInterrupt), _atomic.replacing(earlier / "out.mlir") as file:
        file.write(b"later")
        file.flush()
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
        with _atomic.replacing(path) as file:
            file.write(b"later")
    assert link.is_symlink() and pipe.is_fifo()
    reader.join()
    assert (real.read_bytes(), real.stat().st_mode & 0o777, piped) == (b"later", 0o600, [b"later"])
