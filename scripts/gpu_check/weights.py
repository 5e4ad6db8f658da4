"""Ships an artifact without its weights, and makes them again from seeds.

Uniform numbers from NumPy are the same bits on every host, unlike PyTorch's normal ones. The artifact's
checksums prove it when it is loaded.
"""

import hashlib
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

Ranges = dict[str, tuple[float, float]]  # the lowest value of each weight, and the width of its range
Holes = list[tuple[int, str]]  # where each weight was in the artifact, in order


def _weights(module: nn.Module) -> dict[str, Tensor]:
    tensors = dict(module.named_parameters()) | dict(module.named_buffers())
    return {name: tensor.detach() for name, tensor in tensors.items() if tensor.dtype == torch.float32}


def _bytes(tensor: Tensor) -> bytes:
    return tensor.contiguous().numpy().tobytes()


def measure(module: nn.Module) -> Ranges:
    """Return ranges that keep the mean and variance of each weight."""
    widths = {
        name: (t.mean().item(), t.std(correction=0).item() * 12**0.5) for name, t in _weights(module).items()
    }
    return {name: (mean - width / 2, width) for name, (mean, width) in widths.items()}


def fill(module: nn.Module, ranges: Ranges) -> None:
    weights = _weights(module)
    if different := weights.keys() ^ ranges.keys():
        raise RuntimeError(f"this host's libraries build another model: see the weight '{min(different)}'")
    for name, tensor in weights.items():
        lowest, width = map(np.float32, ranges[name])
        uniform = np.random.default_rng(zlib.crc32(name.encode())).random(tensor.numel(), np.float32)
        tensor.copy_(torch.from_numpy(uniform * width + lowest).view(tensor.shape))


def remove(artifact: Path, module: nn.Module, stripped: Path) -> Holes:
    """Cut out each blob that is a weight."""
    from aten_aot import _artifact  # a bundle does without it

    names = {hashlib.sha256(_bytes(tensor)).digest(): name for name, tensor in _weights(module).items()}
    data = memoryview(artifact.read_bytes())
    holes, end = [], 0
    with stripped.open("wb") as file:
        for offset, size in _artifact.list_blobs(artifact):
            if name := names.get(hashlib.sha256(data[offset : offset + size]).digest()):
                file.write(data[end:offset])
                holes.append((offset, name))
                end = offset + size
        file.write(data[end:])
    return holes


def restore(stripped: Path, module: nn.Module, holes: Holes, artifact: Path) -> None:
    weights = _weights(module)
    with stripped.open("rb") as source, artifact.open("wb") as file:
        for offset, name in holes:
            file.write(source.read(offset - file.tell()))
            file.write(_bytes(weights[name]))
        file.write(source.read())
