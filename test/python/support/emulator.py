"""AMX and AVX-VNNI for a CPU that lacks them, from test/emulator."""

import ctypes
import functools
from pathlib import Path
from typing import NamedTuple

import aten_aot


class Counts(NamedTuple):
    products: int
    loads: int
    stores: int
    configurations: int
    vector_products: int


@functools.cache
def install():
    """It takes the signal over from faulthandler, so this must run after pytest has started."""
    build = (Path(aten_aot.__file__).parent / "_bin" / "aten-opt").resolve().parents[1]
    library = ctypes.CDLL(build / "test" / "emulator" / "libemulator.so")
    library.takeCount.restype = ctypes.c_int64
    return library


def take_counts():
    """Return what was emulated since the last call."""
    return Counts(*map(install().takeCount, range(len(Counts._fields))))
