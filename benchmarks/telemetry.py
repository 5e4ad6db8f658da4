"""Imports the peers so that they send nothing to their makers."""

import importlib
import os
import sys
from typing import Any


def import_quietly(name: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # `import openvino` tries its conversion tool, which reports the import, and goes on if that is missing.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    return importlib.import_module(name)
