"""What earlier releases wrote still opens, and does what it did (docs/artifact.md)."""

import copy
import json
import re
import struct
import subprocess
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_flatten

import aten_aot
from support.compare import assert_matches, sharing

ROOT = Path(__file__).parents[3]
SCHEMA = ROOT / "include/aten-aot/Artifact/Program.fbs"
VERSIONS = sorted((ROOT / "test/fixtures").glob("v*"))
ARTIFACTS = [path for folder in VERSIONS for path in sorted(folder.glob("*.aot"))]
MODULES = [path for folder in VERSIONS for path in sorted(folder.glob("*.mlir"))]


def name_of(path):
    return f"{path.parent.name}/{path.name}"


def records_of(path):
    return torch.load(path.with_name(f"{path.name.partition('.')[0]}.pt"), weights_only=True)


def assert_repeats(model, record):
    for call in record["calls"]:
        args = copy.deepcopy(call["args"])
        got, nesting = tree_flatten((model.run(call["entry"], *args, **call["kwargs"]), args))
        want, wanted_nesting = tree_flatten((call["results"], call["args_after"]))
        assert nesting == wanted_nesting
        assert sharing(got) == sharing(want)
        for value, expected in zip(got, want, strict=True):
            assert type(value) is type(expected)
            if isinstance(value, float):
                value, expected = torch.tensor([value, expected], dtype=torch.float64)
            assert_matches(value, expected)


def assert_works(path, records, simulate=False):
    model = aten_aot.load(path, simulate=simulate)
    assert_repeats(model, records["compiled"])
    assert "models.py" in model.report().render("json")
    model.load_weights(records["swapped"]["weights"])
    model.reset_state()
    assert_repeats(model, records["swapped"])


@pytest.mark.parametrize("path", ARTIFACTS, ids=name_of)
def test_stored_artifact(path):
    assert_works(path, records_of(path), simulate=".cuda." in path.name)


@pytest.mark.parametrize("path", [path for path in ARTIFACTS if ".cpu." in path.name], ids=name_of)
def test_stored_artifact_on_an_older_cpu(path, monkeypatch):
    monkeypatch.setenv("ATEN_AOT_HIDE_CPU_FEATURES", "avx512f")
    assert_works(path, records_of(path))


@pytest.mark.parametrize("path", [path for path in ARTIFACTS if path.name.startswith("decoder")], ids=name_of)
def test_an_index_out_of_range_is_an_index_error(path, tmp_path):
    """Version 1 has no field for that. Saving it with other weights writes today's version."""
    records, simulate = records_of(path), ".cuda." in path.name
    model = aten_aot.load(path, simulate=simulate)
    model.load_weights(records["swapped"]["weights"])
    model.save(tmp_path / "saved.aot")
    call = records["compiled"]["calls"][0]
    tokens, *others = call["args"]
    for each in (model, aten_aot.load(tmp_path / "saved.aot", simulate=simulate)):
        with pytest.raises(IndexError, match=r"aten\.embedding"):
            each.run(call["entry"], tokens + 1000, *others, **call["kwargs"])


@pytest.mark.parametrize("path", MODULES, ids=name_of)
def test_stored_module(path, tools, tmp_path):
    subprocess.run([tools / "aten-aot-compile", path, "-o", tmp_path / "model.aot"], check=True)
    assert_works(tmp_path / "model.aot", records_of(path))


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_the_schema_has_only_grown(folder):
    subprocess.run(["flatc", "--conform", folder / "Program.fbs", SCHEMA], check=True)


def test_fixtures_use_all_of_the_schema(tmp_path):
    """Whoever adds an instruction or a kind must add a fixture that holds it."""
    for number, path in enumerate(ARTIFACTS):
        data = path.read_bytes()
        blobs, _, size = struct.unpack_from("<IQQ", data, 12)
        (tmp_path / f"{number}.bin").write_bytes(data[48 + 24 * blobs :][:size])
    options = ["--json", "--strict-json", "--defaults-json", "--raw-binary", "-o", tmp_path]
    subprocess.run(["flatc", *options, SCHEMA, "--", *tmp_path.glob("*.bin")], check=True)
    tables = []
    for path in tmp_path.glob("*.json"):
        json.loads(path.read_text(), object_hook=tables.append)

    # For each enum, the field that holds it, and another that tells its table.
    places = {
        "Operation": ("operation_type", "operation"),
        "ArgumentKind": ("kind", "integer"),
        "RegisterKind": ("kind", "index"),
        "SlotKind": ("kind", "blob"),
        "SavedValue": ("saved", "blob"),
        "ScalarOpcode": ("opcode", "result"),
        "CodeFormat": ("format", "blob"),
        "Device": ("device", "target"),
    }
    for enum, (field, other) in places.items():
        members = re.search(rf"(?:enum|union) {enum}\b.*?{{(.*?)}}", SCHEMA.read_text(), re.DOTALL)[1]
        used = {table[field] for table in tables if field in table and other in table}
        assert used == set(re.findall(r"\w+", re.sub("//.*", "", members))), enum

    for field in (
        "variant_of",
        "required",
        "in_place",
        "shared_bytes",
        "capturable",
        "capture_obstacle",
        "least",
        "dropped",
        "zeros",
    ):
        assert any(table.get(field) for table in tables), field
    assert any(table.get("storage_offset", -1) >= 0 for table in tables)
