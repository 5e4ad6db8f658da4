"""The steps of check-install and check-torch that need Python. Their files go in the current folder."""

import importlib.metadata
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

import aten_aot

COMMANDS = Path(sys.executable).parent
PACKAGE = Path(aten_aot.__file__).parent
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|stdc\+\+|z))\.so\.\d+")
OTHER_LIBRARIES = {"libaten_aot_compiler.so", "libc10.so", "libtorch_cpu.so", "libtorch_python.so"}


class Model(nn.Module):
    """Has generated kernels, packed weights, calls to SLEEF, fallbacks, state and a dynamic size."""

    total: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(3, 8, 3)
        self.linear = nn.Linear(8, 16)
        self.register_buffer("total", torch.zeros(16))

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        hidden = self.linear(self.convolution(x).relu().mean((2, 3)))
        hidden = torch.atan2(hidden.sin(), hidden.cosh()).softmax(1)
        self.total += hidden.sum(0)
        return {"sorted": hidden.sort(1).values + self.total, "spectrum": torch.fft.rfft(hidden).abs()}


def command(name: str, *arguments: str) -> str:
    return subprocess.run([COMMANDS / name, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def make() -> None:
    """Export and compile with the commands, and record eager's results for two calls."""
    torch.manual_seed(0)
    model, x = Model().eval(), torch.randn(5, 3, 12, 12)
    program = torch.export.export(model, (x[:2].clone(),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    torch.export.save(program, "model.pt2")
    command("aten-aot", "export", "model.pt2", "-o", "model.mlir")
    assert "linalg.generic" in command("aten-opt", "--fuse-elementwise", "model.mlir")
    assert "Sleef_" in command("aten-aot-compile", "model.mlir", "--emit=llvm")
    command("aten-aot-compile", "model.mlir")
    safetensors.torch.save_file({"x": x}, "in.safetensors")
    for call in ("first", "second"):
        safetensors.torch.save_file(model(x), f"{call}.safetensors")


def matches_record(compiled: aten_aot.CompiledModel) -> None:
    inputs = safetensors.torch.load_file("in.safetensors")
    for call in ("first", "second"):
        torch.testing.assert_close(compiled(**inputs), safetensors.torch.load_file(f"{call}.safetensors"))


def run() -> None:
    """Run what `make` left, from Python and from the command line."""
    compiled = aten_aot.load("model.aot")
    assert compiled.report().kernel_count and "fallback" in command("aten-aot", "report", "model.aot")
    matches_record(compiled)
    command("aten-aot-run", "model.aot", "--inputs", "in.safetensors", "--outputs", "out.safetensors")
    torch.testing.assert_close(*map(safetensors.torch.load_file, ("out.safetensors", "first.safetensors")))


def cuda() -> None:
    """Compile for a GPU, with the command and from Python, and run in the simulator."""
    command("aten-aot-compile", "model.mlir", "-o", "model.cubin", "--target=cuda:sm_90", "--emit=cubin")
    assert Path("model.cubin").read_bytes().startswith(b"\x7fELF")
    aten_aot.compile(torch.export.load("model.pt2"), target="cuda:sm_80,sm_90").save("gpu.aot")
    matches_record(aten_aot.load("gpu.aot", simulate=True))


def backend() -> None:
    x = torch.randn(4, 8)
    torch.testing.assert_close(torch.compile(nn.GELU(), backend="aten_aot")(x), nn.GELU()(x))


def binaries() -> None:
    """They need only the system's basic libraries and torch's, and know no path of the build."""
    paths = [*PACKAGE.glob("_bin/*"), *PACKAGE.rglob("*.so")]
    assert paths
    for path in paths:
        entries = subprocess.check_output(["readelf", "--dynamic", path], text=True)
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", entries):
            assert SYSTEM_LIBRARIES.fullmatch(library) or library in OTHER_LIBRARIES, (path, library)
        for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", entries):
            assert all(folder.startswith("$ORIGIN") for folder in folders.split(":")), (path, folders)
    assert f"torch=={torch.__version__.partition('+')[0]}" in (importlib.metadata.requires("aten-aot") or [])


STEPS: dict[str, Callable[[], None]] = {step.__name__: step for step in (make, run, cuda, backend, binaries)}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        with torch.no_grad():
            STEPS[name]()
        print(f"ok: {name}, with PyTorch {torch.__version__}")
