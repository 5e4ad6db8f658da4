"""Each folder of the runtime includes only the layers below it (docs/architecture.md)."""

import re
from pathlib import Path

RUNTIME = Path(__file__).parents[3] / "lib/Runtime"
LEVELS = {
    "Support": 0,
    "Device": 1,
    "CPU": 2,
    "CUDA": 2,
    "Eager": 2,
    "Interpreter": 3,
    "Weights": 4,
    "Model": 5,
}
TARGETS = ("CPU", "CUDA")


def may_include(layer, header):
    if header.startswith("aten-aot/"):
        return header != "aten-aot/Runtime/Model.h" or layer == "Model"
    other = Path(header).relative_to("Runtime").parent.name
    return other == layer or (LEVELS[other] < LEVELS[layer] and (other not in TARGETS or layer == "Model"))


def test_includes_point_down():
    assert {path.name for path in RUNTIME.iterdir()} == {*LEVELS, "CMakeLists.txt"}
    wrong = [
        f"{path.relative_to(RUNTIME)} includes {header}"
        for path in RUNTIME.glob("*/*")
        for header in re.findall(r'#include "(.*)"', path.read_text())
        if not may_include(path.parent.name, header)
    ]
    assert not wrong
