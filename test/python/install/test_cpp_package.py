"""What `cmake --install` gives, used from outside the tree."""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from torch import nn

import aten_aot

ROOT = Path(__file__).parents[3]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The package is moved after it is installed."""
    folder = tmp_path_factory.mktemp("install")
    done = run("cmake", "--install", ROOT / "build/release", "--prefix", folder / "first")
    assert done.returncode == 0, done.stderr
    shutil.copytree(ROOT / "examples/cpp", folder / "example")
    return (folder / "first").rename(folder / "café prefix")


def configure(prefix, build, *options):
    source = prefix.parent / "example"
    return run("cmake", "-S", source, "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", *options)


def test_only_public_headers_and_symbols_are_installed(prefix):
    headers = {str(path.relative_to(prefix / "include")) for path in prefix.rglob("*.h")}
    assert headers == {"aten-aot/Artifact/Error.h", "aten-aot/Runtime/Model.h", "aten-aot/Runtime/Types.h"}
    (library,) = prefix.rglob("libaten_aot.so")
    symbols = run("nm", "--dynamic", "--demangle", "--defined-only", "--just-symbols", library).stdout
    ours = {line.split("::")[1] for line in symbols.splitlines() if line.startswith("aten_aot::")}
    assert "Model" in ours and ours <= {"Model", "Error"}


def test_the_runtime_needs_no_symbol_that_clang_cannot_link_in_an_older_libtorch(prefix):
    (library,) = prefix.rglob("libaten_aot.so")
    symbols = run("nm", "--dynamic", "--demangle", "--undefined-only", "--just-symbols", library).stdout
    assert "at::" in symbols and "const_data_ptr<" not in symbols


@pytest.mark.parametrize("name", ["aten-opt", "aten-aot-compile", "aten-aot-run"])
def test_the_commands_find_their_libraries(prefix, name):
    done = run(prefix / "bin" / name, "--version")
    assert done.stdout.startswith(name), done.stderr


def test_the_example_runs_a_model_and_catches_our_errors(prefix, tmp_path):
    done = configure(prefix, tmp_path, "-DCMAKE_CXX_COMPILER=g++")
    assert done.returncode == 0, done.stderr
    done = run("cmake", "--build", tmp_path)
    assert done.returncode == 0, done.stdout

    model, x = nn.Sequential(nn.Linear(3, 4), nn.Sigmoid()), torch.ones(2, 3)
    aten_aot.compile(model, (x,)).save(tmp_path / "model.aot")
    done = run(tmp_path / "run_model", tmp_path / "model.aot")
    assert "sizes [2, 4]" in done.stdout, done.stderr
    assert float(done.stdout.split()[-1]) == pytest.approx(model(x).sum().item(), rel=1e-5)

    done = run(tmp_path / "run_model", tmp_path / "absent.aot")
    assert done.returncode == 1 and done.stderr.startswith("error: ") and "absent.aot" in done.stderr


def test_another_libtorch_is_refused(prefix, tmp_path):
    for folder in ("lib", "include/torch/headeronly"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "lib/libtorch_cpu.so").touch()
    (tmp_path / "include/torch/headeronly/version.h").write_text(
        "#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 99\n#define TORCH_VERSION_PATCH 0\n"
    )
    done = configure(prefix, tmp_path / "build", f"-DATEN_AOT_TORCH_ROOT={tmp_path}")
    message = " ".join(done.stderr.split())
    assert done.returncode == 1 and "was built for LibTorch 2." in message and "version 2.99.0" in message
