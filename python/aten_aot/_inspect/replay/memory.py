"""How much memory the run of a call needs, and how much there is."""

import re
from pathlib import Path

import torch

from aten_aot._importer.meta import leaves
from aten_aot._inspect.replay.alone import FakeCall

_SIZE = re.compile(r"(\d+(?:\.\d*)?) *(?:([KMGT])i?)?B?", re.IGNORECASE)
_UNITS = "KMGT"


def parse_size(size: int | str) -> int:
    """Units are powers of 1024, however they are spelled."""
    found = _SIZE.fullmatch(str(size).strip())
    if found is None:
        raise ValueError(f"the memory limit must be a size such as 500M or 2G, but is {size!r}")
    return int(float(found[1]) * 1024 ** (_UNITS.index(found[2].upper()) + 1 if found[2] else 0))


def spell_size(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(_UNITS))
    return f"{size / 1024**power:.1f} {_UNITS[power - 1]}iB" if power else f"{size:.0f} bytes"


def needed(call: FakeCall, arena_bytes: int | None) -> int:
    """An estimate on the safe side: the values, both runs, the one in f64, and eager's workspace."""

    def elements(tensor: torch.Tensor) -> int:
        count = tensor.numel()
        if not isinstance(count, int):  # it depends on data
            return sum(each.numel() * max(each.ndim, 1) for each in call.inputs)
        if tensor.layout != torch.strided:
            return count
        return max(count, tensor.untyped_storage().nbytes() // tensor.itemsize)

    tensors = [each for each in leaves([list(call.inputs), call.results]) if isinstance(each, torch.Tensor)]
    copies = sum(elements(each) * (3 * each.itemsize + 8) for each in tensors)
    return copies + 8 * max(map(elements, tensors), default=0) + (arena_bytes or 0)


def free(device: str) -> int:
    """Values are made up and compared on the host, so its memory counts for a GPU too."""
    available = re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
    amounts = [int(available[1]) * 1024] if available else []
    # A container's share, in either version of cgroups.
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        path = Path("/sys/fs/cgroup", limit)
        if path.exists() and (text := path.read_text().strip()).isdigit():
            used = re.search(r"^(?:anon|total_rss) (\d+)", path.with_name("memory.stat").read_text(), re.M)
            amounts.append(max(int(text) - (int(used[1]) if used else 0), 0))
    if device != "cpu":
        amounts.append(torch.cuda.mem_get_info(device)[0])
    return min(amounts)
