"""The back end's cache on disk."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from aten_aot import _compiler
from aten_aot._torch_compile import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ATEN_AOT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """Runs a function in a fresh Dynamo, and tells whether that took the compiler."""
    calls, compile_file = [], _compiler.compile_file
    monkeypatch.setattr(_compiler, "compile_file", lambda *args: calls.append(compile_file(*args)))

    def run(constant=2.0, **options):
        def function(x):
            return x * torch.tensor([constant] * 20)

        calls.clear()
        torch._dynamo.reset()
        x = torch.randn(20)
        assert torch.equal(torch.compile(function, backend="aten_aot", options=options)(x), function(x))
        return bool(calls)

    return run


def test_an_entry_is_for_one_graph_target_and_build(folder, compiles, monkeypatch):
    assert compiles()
    assert not compiles()
    assert compiles(constant=3.0)
    assert compiles(target="cuda:sm_90", simulate=True)
    assert compiles(target="cuda:sm_90", simulate=True, libraries="none")
    monkeypatch.setattr(_compiler, "build_identity", lambda: "another")
    assert compiles()


def test_a_damaged_entry_is_replaced(folder, compiles):
    compiles()
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-9], whole[:-1] + bytes([whole[-1] ^ 1])):
        entry.unlink()
        entry.write_bytes(damaged)
        assert compiles()
    assert not compiles()


def test_a_folder_that_cannot_be_made_only_warns(folder, compiles):
    folder.write_text("a file")
    with pytest.warns(UserWarning, match="cannot keep compiled graphs"):
        assert compiles()


def test_racing_writers_leave_whole_entries_within_the_limit(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 250_000)
    folder.mkdir()
    (folder / "mine.aot").write_bytes(bytes(300_000))

    def fetch(number):
        source, content = tmp_path / f"{number}.mlir", bytes([number % 3]) * 100_000
        source.write_bytes(content)
        return (
            cache.fetch([source], "", lambda path: path.write_bytes(content), type(source).read_bytes)
            == content
        )

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(fetch, range(60)))
    assert sum(path.stat().st_size for path in folder.iterdir()) - 300_000 in (100_000, 200_000)
