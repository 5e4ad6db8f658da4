"""A plugin of scikit-build-core: a wheel requires the PyTorch that it was built against."""

import importlib.metadata
from collections.abc import Mapping
from typing import Any


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, list[str]]:
    try:
        version = importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        raise SystemExit("error: without build isolation, install torch before aten-aot") from None
    # The local part, as in +cu130, is left out: one runtime serves PyTorch's CPU and CUDA builds.
    return {"dependencies": [f"torch=={version.partition('+')[0]}", *settings["others"]]}


def dynamic_wheel(settings: Mapping[str, Any]) -> dict[str, bool]:
    """Wheels that are built from one source archive may differ in these fields."""
    return {"dependencies": True}
