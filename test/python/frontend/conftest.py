import subprocess
from pathlib import Path

import pytest
from torch import nn

import aten_aot
from benchmarks.workloads import Function


@pytest.fixture
def imported(tmp_path):
    """Return the text of a function, module or program, once aten-opt has verified it."""

    def run(model, *args, **options):
        if callable(model) and not isinstance(model, nn.Module) and args:
            model = Function(model)
            if "dynamic_shapes" in options:
                options["dynamic_shapes"] = (options["dynamic_shapes"],)
        path = tmp_path / "model.mlir"
        aten_aot.export(model, args or None, path=path, **options)
        tool = Path(aten_aot.__file__).parent / "_bin" / "aten-opt"
        done = subprocess.run([tool, path], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return path.read_text()

    return run
