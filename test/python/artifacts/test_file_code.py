"""Python reads and writes files through lib/Artifact, whose safetensors agree with the package's."""

import errno

import pytest
import safetensors.torch
import torch
from torch import nn

import aten_aot
from aten_aot import _artifact, _safetensors

BASE = torch.arange(12.0).view(3, 4)
TENSORS = {
    "base": BASE,
    "shared and transposed": BASE.t(),
    "conjugate": torch.tensor([1 + 2j]).conj(),
    "bytes": torch.arange(3, dtype=torch.uint8),
    "\u00e9mpty": torch.empty(0, 2, dtype=torch.int64),
    "scalar": torch.tensor(1.5, dtype=torch.bfloat16),
}


def test_safetensors_both_ways(tmp_path):
    with _artifact.AtomicFile(path := tmp_path / "ours.safetensors") as file:
        _safetensors.write(file, TENSORS, {"key": "value"})
    with safetensors.safe_open(path, "pt") as opened:
        assert opened.metadata() == {"key": "value"}
    theirs = safetensors.torch.load_file(path)
    torch.testing.assert_close(theirs, TENSORS, rtol=0, atol=0)
    torch.testing.assert_close(_safetensors.parse(safetensors.torch.save(theirs)), TENSORS, rtol=0, atol=0)
    assert BASE.untyped_storage().resizable()


@pytest.mark.parametrize(
    ("description", "message"),
    [(("qint8", [2]), "cannot hold"), (("uint8", [3]), "do not match"), (("uint8", [-2]), "impossible")],
)
def test_a_tensor_that_cannot_be_written_leaves_no_file(tmp_path, description, message):
    with pytest.raises(ValueError, match=message), _artifact.AtomicFile(tmp_path / "out") as file:
        _artifact.write_safetensors(file, {"x": description}, lambda name: b"12", {})
    assert not any(tmp_path.iterdir())
    with pytest.raises(ValueError, match="closed"):
        file.write(b"late")


def test_a_failed_write_has_its_errno(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        _artifact.AtomicFile(path := tmp_path / "absent" / "out")
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, str(path))
    with pytest.raises(IsADirectoryError):
        _artifact.AtomicFile(tmp_path)


def test_an_artifact_tells_its_blobs_and_its_forced_operators(tmp_path):
    from aten_aot import _native

    model, path = nn.Sequential(nn.Linear(4, 3), nn.GELU()), tmp_path / "model.aot"
    aten_aot.compile(model, (BASE,), force_fallback=["aten.gelu", "aten.sin"]).save(path)
    assert _native.Model.load(path).force_fallback == ["aten.gelu"]
    data = path.read_bytes()
    blobs = {data[offset : offset + size] for offset, size in _artifact.list_blobs(path)}
    assert {bytes(_safetensors.content_of(weight)) for weight in model.parameters()} < blobs
    path.write_bytes(data[:-1])
    with pytest.raises(ValueError, match="truncated"):
        _artifact.list_blobs(path)
