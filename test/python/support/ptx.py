"""Run raw PTX in the simulator, on CPU tensors."""

import ctypes
import functools
import json
import re
import struct
from collections.abc import Sequence
from types import SimpleNamespace

from torch import Tensor

from _aten_aot_tools import executable


class SimulatorError(Exception):
    """The simulator refused the PTX or the launch, or found a fault in the kernel."""


def run_ptx(
    ptx: str,
    args: Sequence[Tensor | int | float | bytes],
    *,
    outputs: Sequence[Tensor],
    grid: int | Sequence[int],
    threads: int | Sequence[int],
    shared_bytes: int = 0,
    kernel: str | None = None,
    raise_shared_limit: bool = True,
    count: bool = False,
) -> SimpleNamespace:
    """Launch one kernel on the GPU that the PTX targets, and return its counters.

    args: one for each parameter. A tensor passes its address, and the kernel may use only the bytes from its
        first element to its last.
    outputs: those of the tensors that the kernel may write.
    kernel: its name, if the PTX has several.
    shared_bytes: of dynamic shared memory. `raise_shared_limit` asks the driver to allow that much first.
    count: besides `warp_instructions`, fill in `shared_requests`, `bank_conflicts` and `tensors`, which has
        the `reads` and `writes` of each tensor in `args`.
    """
    entries = dict(re.findall(r"\.entry\s+([\w$]+)\s*\(([^)]*)\)", ptx))
    if kernel is None and len(entries) == 1:
        (kernel,) = entries
    if kernel not in entries:
        raise ValueError(f"expected `kernel` to be one of {list(entries)}, found {kernel!r}")
    parameters = [text for text in entries[kernel].split(",") if text.strip()]
    if len(args) != len(parameters):
        raise ValueError(f"{kernel} has {len(parameters)} parameters, and the launch has {len(args)}")

    values = [ctypes.create_string_buffer(_encode(*pair)) for pair in zip(args, parameters, strict=True)]
    ranges = [
        _Range(arg.data_ptr(), _extent(arg), any(arg is output for output in outputs))
        for arg in args
        if isinstance(arg, Tensor)
    ]
    launch = _Launch(
        ptx.encode(),
        kernel.encode(),
        (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values)),
        (_Range * len(ranges))(*ranges),
        len(ranges),
        int(re.findall(r"\.target\s+sm_(\d+)", ptx)[0]),
        shared_bytes,
        _three(grid),
        _three(threads),
        raise_shared_limit,
        count,
    )
    text = ctypes.c_char_p()
    if not _library().runPTX(ctypes.byref(launch), ctypes.byref(text)):
        raise SimulatorError(text.value.decode())
    return json.loads(text.value, object_hook=lambda fields: SimpleNamespace(**fields))


class _Range(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t), ("writable", ctypes.c_bool))


class _Launch(ctypes.Structure):
    """As in test/unit/simulator/RunPTX.cpp."""

    _fields_ = (
        ("ptx", ctypes.c_char_p),
        ("kernel", ctypes.c_char_p),
        ("arguments", ctypes.POINTER(ctypes.c_void_p)),
        ("ranges", ctypes.POINTER(_Range)),
        ("range_count", ctypes.c_uint),
        ("architecture", ctypes.c_uint),
        ("shared_bytes", ctypes.c_uint),
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("raises_shared_limit", ctypes.c_bool),
        ("counting", ctypes.c_bool),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    build = executable("aten-aot-run").resolve().parents[1]
    library = ctypes.CDLL(str(build / "test/unit/simulator/libAtenAOTRunPTX.so"))
    library.runPTX.restype = ctypes.c_bool
    return library


def _encode(arg: Tensor | int | float | bytes, parameter: str) -> bytes:
    bits, count = re.findall(r"\.[bsuf](\d+)\b[^[]*(?:\[(\d+)\])?", parameter)[0]
    size = int(bits) // 8 * int(count or 1)
    if isinstance(arg, Tensor):
        arg = arg.data_ptr()
    if isinstance(arg, int):
        arg = arg.to_bytes(size, "little", signed=arg < 0)
    if isinstance(arg, float):
        arg = struct.pack({2: "e", 4: "f", 8: "d"}[size], arg)
    if len(arg) != size:
        raise ValueError(f"expected {size} bytes for '{parameter.strip()}', found {len(arg)}")
    return arg


def _extent(tensor: Tensor) -> int:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size() if tensor.numel() else 0


def _three(sizes: int | Sequence[int]) -> tuple[int, ...]:
    return (*([sizes] if isinstance(sizes, int) else sizes), 1, 1)[:3]
