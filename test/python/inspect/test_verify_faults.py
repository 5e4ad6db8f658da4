"""Planted faults are traced to their kernels."""

import copy
import ctypes
import inspect
import json
import platform
import shlex
import struct
import subprocess
from pathlib import Path

import pytest
import torch
import torchvision
from torch import nn
from torch._higher_order_ops import scan

import aten_aot
from aten_aot import _compiler
from aten_aot._cli import main
from aten_aot._inspect.plan import read_plan
from aten_aot._inspect.verify import verify

RETURN = {"x86_64": bytes.fromhex("31c0 c3"), "aarch64": bytes.fromhex("00008052 c0035fd6")}  # with status 0


def checksum(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.argtypes, function.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint64
    return struct.pack("<Q", function(bytes(data), len(data)))


def file_offset(library, symbol, folder):
    (folder / "kernels.so").write_bytes(library)
    listing = subprocess.run(["nm", "-D", folder / "kernels.so"], capture_output=True, text=True, check=True)
    (address,) = (int(line.split()[0], 16) for line in listing.stdout.splitlines() if line.endswith(symbol))
    table, size, count = struct.unpack_from("<32xQ14xHH", library)
    segments = (struct.unpack_from("<I4xQQ8xQ", library, table + i * size) for i in range(count))
    return next(
        at + address - base for kind, at, base, n in segments if kind == 1 and 0 <= address - base < n
    )


def disable_kernel(path, name):
    """Make a kernel's machine code return at once, and redo the checksums (docs/artifact.md)."""
    data = bytearray(path.read_bytes())
    count, program_size = struct.unpack_from("<12xI8xQ", data)
    for entry in range(48, 48 + 24 * count, 24):
        start, size = struct.unpack_from("<QQ", data, entry)
        if data[start : start + 4] == b"\x7fELF":
            place, code = (
                start + file_offset(data[start : start + size], name, path.parent),
                RETURN[platform.machine()],
            )
            data[place : place + len(code)] = code
            data[entry + 16 : entry + 24] = checksum(data[start : start + size])
    data[32:40] = checksum(data[48 : 48 + 24 * count + program_size])
    data[40:48] = checksum(data[:40])
    path.write_bytes(data)


def test_a_broken_kernel_of_resnet18_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = torch.export.export(torchvision.models.resnet18().eval(), (torch.randn(1, 3, 64, 64),))
    torch.export.save(program, "model.pt2")
    compiled = aten_aot.compile(program)
    compiled.save("model.aot")
    command = ["verify", "model.pt2", "--artifact", "model.aot", "--reproducer", "found", "--format", "json"]
    assert main(command) == 0
    capsys.readouterr()

    # The product inside a Winograd convolution: nothing in eager is its result, and more kernels follow.
    plan = read_plan(compiled._model)
    (node,) = (node for node in plan.nodes.values() if node.module == "layer2.0.conv2")
    step = next(step for step in plan.steps_of(node) if step.schedule == "contraction")
    disable_kernel(Path("model.aot"), step.name)
    assert main(command) == 1
    fault = json.loads(capsys.readouterr().out)["fault"]
    assert (fault["kernel"]["name"], fault["kernel"]["launch"], fault["suspects"]) == (step.name, 1, [])
    operator = fault["kernel"]["operators"][0]
    assert (operator["name"], operator["module"]) == ("aten.conv2d.default", "layer2.0.conv2")
    file, _, line = operator["location"].rpartition(":")
    assert file == "torchvision/models/resnet.py"
    assert "self.conv2(out)" in inspect.getsource(torchvision.models.resnet).splitlines()[int(line) - 1]
    assert "aten.conv2d" in fault["force_fallback"] and fault["fallback_avoids_it"]
    assert Path("found/reproducer.pt2").stat().st_size < Path("model.pt2").stat().st_size / 20


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = (nn.Linear(32, 32) for _ in range(3))

    def forward(self, x):
        x = self.first(x).relu_()
        x = self.second(x).sin()
        return self.third(x).softmax(-1)


def replace_sine(source):
    source.write_text(source.read_text().replace("aten.sin %", "aten.cos %"))


def line_of(function, text):
    lines, start = inspect.getsourcelines(function)
    return f"test_verify_faults.py:{start + next(i for i, line in enumerate(lines) if text in line)}"


def test_an_operator_that_was_changed_in_the_module_is_named(tmp_path, target):
    model, args = Layers(), (torch.randn(32, 32),)
    aten_aot.export(model, args, path=tmp_path / "model.mlir")
    replace_sine(tmp_path / "model.mlir")
    _compiler.compile_file(tmp_path / "model.mlir", tmp_path / "model.aot", target, True, ())
    found = verify(model, args, artifact=tmp_path / "model.aot", reproducer=tmp_path)
    last = found.fault.kernel.operators[-1]
    assert (last.name, last.location) == ("aten.sin.default", line_of(Layers.forward, ".sin()"))
    assert "in this artifact alone" in str(found) and not found.fault.reproducer.reproduces


@pytest.fixture
def faulty_compiler(monkeypatch, tmp_path_factory):
    """It generates a cosine for each sine."""
    compile_file = _compiler.compile_file

    def miscompile(source, output, target, fallback, force_fallback, *rest):
        copied = tmp_path_factory.mktemp("faulty") / "copy.mlir"
        copied.write_text(source.read_text())
        if "aten.sin" not in force_fallback:
            replace_sine(copied)
        return compile_file(copied, output, target, fallback, force_fallback, *rest)

    monkeypatch.setattr(_compiler, "compile_file", miscompile)


@pytest.mark.parametrize("level", ["x86-64-v3", "x86-64-v4-bf16"])
def test_a_compiler_fault_gets_a_reproducer_and_a_workaround(level, tmp_path, faulty_compiler, capsys):
    model, x = Layers().bfloat16(), torch.randn(32, 32).bfloat16()
    found = verify(model, (x,), target=f"cpu:_as-{level}", reproducer=tmp_path / "it's <b>here")
    fault = found.fault
    # Without a bf16 dot product, the kernel also widens its result for the next layer.
    assert " ".join(each.node for each in fault.kernel.operators) in ("linear_1 sin", "linear_1 sin linear_2")
    assert all(each.at_load for each in fault.suspects)  # the packing of its weight
    assert (fault.force_fallback, fault.fallback_avoids_it) == (["aten.linear", "aten.sin"], True)
    assert "<b>" not in found.render("html") and "\\<b\\>" in found.render("markdown")

    (entering,), _ = torch.export.load(fault.reproducer.path).example_inputs
    assert torch.equal(entering, model.first(x).relu()) and fault.reproducer.reproduces
    command = shlex.split(fault.reproducer.command)[1:]
    assert main([*command, "--reproducer", str(tmp_path)]) == 1
    assert line_of(Layers.forward, ".sin()") in capsys.readouterr().out
    assert main([*command, "--force-fallback=aten.linear,aten.sin"]) == 0


class Attention(nn.Module):
    """Before the fault, kernels copy factors: transposed, and out of one merged product."""

    def __init__(self):
        super().__init__()
        self.projections, self.layers = nn.ModuleList(nn.Linear(32, 32) for _ in range(3)), Layers()

    def forward(self, x):
        heads = (layer(x).view(1, 32, 2, 16).transpose(1, 2) for layer in self.projections)
        x = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(32, 32) + x
        return self.layers((x.t() @ x.tanh().t()) / 8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_copy_of_a_factor_is_held_against_its_own_node(dtype, tmp_path, faulty_compiler):
    model, x = Attention().to(dtype), torch.randn(32, 32, dtype=dtype)
    fault = verify(model, (x,), target="cpu:_as-x86-64-v3", reproducer=tmp_path).fault
    assert "sin" in [each.node for each in fault.kernel.operators]
    assert all(each.at_load for each in fault.suspects)  # the packing of its weight
    assert "that of sin:" in fault.evidence


class Branches(nn.Module):
    def forward(self, x):
        with torch.no_grad():
            y = x.softmax(0).sort(1).values
        return torch.cond(y.sum() > 0, lambda y: (y * 9).sin().sort(0).values + 1, lambda y: -y, (y,))


class Loop(nn.Module):
    def forward(self, x):
        start = torch.zeros((), dtype=torch.int64), x
        return torch.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x + x.sin() * (i == 1)), start)[1]


class Scan(nn.Module):
    def forward(self, x):
        return scan(lambda total, row: (total + row, (total - row).sin()), x[0].clone(), x)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(16, 8))

    def forward(self, x):
        x = x.index_put((torch.tensor([1, 5]),), x[:2] * 3, accumulate=True)  # a copy, and then a scatter
        self.cache[4:12] = x.sin()
        return x + 1


class Choice(nn.Module):
    def forward(self, x):
        return (x * 1.1).sin().argmax(-1)


@pytest.mark.parametrize("model", [Branches, Loop, Scan, Counter, Choice])
def test_a_fault_is_found_in_a_body_a_buffer_or_an_index(model, tmp_path, faulty_compiler):
    found = verify(model(), (torch.randn(8, 8),), reproducer=tmp_path)
    assert "aten.sin.default" in [each.name for each in found.fault.kernel.operators], found
    assert found.fault.fallback_avoids_it and found.fault.reproducer.reproduces, found
    assert ("turn 2" in found.fault.evidence) == (model is Loop)


def test_an_artifact_of_other_weights_is_told_apart(tmp_path):
    model, args = Layers(), (torch.randn(32, 32),)
    older = copy.deepcopy(model)
    older.second.weight.data[3] += 0.01
    found = verify(model, args, artifact=aten_aot.compile(older, args), reproducer=tmp_path)
    assert found.notes == [
        "The artifact was not compiled from this model: it has other values for second.weight."
    ]
    assert found.fault.kernel.operators[0].module == "second"


def test_an_artifact_of_another_graph_is_told_apart(tmp_path):
    first, args = nn.Linear(32, 32), (torch.randn(32, 32),)
    artifact = aten_aot.compile(nn.Sequential(first, nn.LeakyReLU(0.2)), args)
    found = verify(nn.Sequential(first, nn.LeakyReLU(0.1)), args, artifact=artifact, reproducer=tmp_path)
    assert found.notes == ["The artifact was not compiled from this model: its graph differs at leaky_relu."]
    assert found.fault.kernel.operators[-1].node == "leaky_relu"
