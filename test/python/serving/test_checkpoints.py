"""Sharded checkpoints, and those of a narrower dtype."""

import codecs
import json
import subprocess
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.testing import assert_close

import aten_aot

X = torch.randn(1, 2)
SHARDS = {"weight": "model-00001-of-00002.safetensors", "bias": "parts/modèle 2.safetensors"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoints") / "model.aot"
    aten_aot.compile(nn.Linear(2, 2), (X,)).save(path)
    return path


@pytest.fixture
def sharded(tmp_path):
    """As in Hugging Face's cache, where each file is a link."""
    model, folder = nn.Linear(2, 2).bfloat16(), tmp_path / "snapshot"
    (folder / "parts").mkdir(parents=True)
    for name, file in SHARDS.items():
        save_file({name: model.state_dict()[name]}, tmp_path / name, {"format": "pt"})
        (folder / file).symlink_to(tmp_path / name)
    text = json.dumps({"metadata": {"total_size": 12}, "weight_map": SHARDS}, indent=2, ensure_ascii=False)
    (tmp_path / "index").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    (index := folder / "model.safetensors.index.json").symlink_to(tmp_path / "index")
    return model.float(), index


def test_shards_load_in_python_and_in_the_runner(saved, sharded, tmp_path):
    (model, index), compiled = sharded, aten_aot.load(saved)
    compiled.load_weights(index)
    save_file({"input": X}, tmp_path / "in")
    runner = Path(aten_aot.__file__).parent / "_bin/aten-aot-run"
    command = [runner, saved, "--weights", index.name, "--inputs=../in", "--outputs=../out"]
    subprocess.run(command, cwd=index.parent, check=True)
    assert_close([compiled(X), load_file(tmp_path / "out")["0"]], [model(X)] * 2)


def test_a_bad_index_changes_nothing(saved, sharded, tmp_path):
    index, compiled = sharded[1], aten_aot.load(saved)
    before = compiled(X)
    for bias, error, message in [
        ("../bias", RuntimeError, "is not inside its folder"),
        ("parts/../../bias", RuntimeError, "is not inside its folder"),
        (str(tmp_path / "bias"), RuntimeError, "is not inside its folder"),
        (SHARDS["bias"] + "\0", RuntimeError, "is not inside its folder"),
        (2, RuntimeError, "names no file for 'bias'"),
        ("absent.safetensors", OSError, "absent.safetensors': No such file"),
        (SHARDS["weight"], RuntimeError, "has no tensor 'bias'"),
    ]:
        index.write_text(json.dumps({"weight_map": SHARDS | {"bias": bias}}))
        with pytest.raises(error, match=message):
            compiled.load_weights(index)
    for text, message in [("", "not a JSON object"), ("[" * 100_000, "not a JSON"), ("{}", "no weight_map")]:
        index.write_text(text)
        with pytest.raises(RuntimeError, match=message):
            compiled.load_weights(index)
    assert torch.equal(compiled(X), before)


INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e5m2fnuz, torch.half, torch.bfloat16]
DTYPES = [*INTEGERS, *FLOATS, torch.float, torch.double, torch.cfloat, torch.cdouble]


def extremes(dtype):
    """Three values, of which any dtype that lacks some of this one's lacks one."""
    if dtype == torch.bool:
        return torch.tensor([True, False, True])
    if dtype in INTEGERS:
        return torch.tensor([torch.iinfo(dtype).min, torch.iinfo(dtype).max - 2, 1], dtype=dtype)
    info = torch.finfo(dtype)
    eps = 0.25 if dtype == torch.float8_e5m2fnuz else info.eps
    values = torch.tensor([info.min, info.smallest_normal * eps, 1 + eps], dtype=torch.double)
    return (values * 1j if dtype.is_complex else values).to(dtype)


class Table(nn.Module):
    def __init__(self):
        super().__init__()
        for number, dtype in enumerate(DTYPES):
            self.register_buffer(f"w{number}", torch.ones(3).to(dtype))

    def forward(self):
        return list(self.buffers())


@pytest.mark.filterwarnings("ignore:Casting complex")
def test_a_dtype_loads_exactly_if_it_loses_nothing():
    compiled = aten_aot.compile(Table(), ())
    for number, wide in enumerate(DTYPES):
        for given in map(extremes, DTYPES):
            if wide == torch.cdouble and not given.is_complex():
                continue  # it is stored as pairs, so a real tensor has the wrong shape
            if given.to(wide).tolist() == given.tolist() and (wide.itemsize > 1 or wide not in FLOATS):
                compiled.load_weights({f"w{number}": given}, strict=False)
                assert compiled()[number].tolist() == given.tolist()
            elif given.dtype != wide:
                with pytest.raises(TypeError, match="without loss"):
                    compiled.load_weights({f"w{number}": given}, strict=False)
