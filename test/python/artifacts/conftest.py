from pathlib import Path

import pytest

import aten_aot


@pytest.fixture(scope="session")
def tools():
    """The folder of aten-aot-compile and aten-aot-run."""
    return Path(aten_aot.__file__).parent / "_bin"


@pytest.fixture(scope="session")
def stored():
    """The artifacts and exported modules of format version 1."""
    return Path(__file__).parents[2] / "fixtures" / "v1"
