"""Write a reader's first corpus and its dictionary, from what the product itself writes."""

import argparse
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import aten_aot
from aten_aot import _notation

ROOT = Path(__file__).resolve().parents[2]
COMPILER = Path(sys.executable).with_name("aten-aot-compile")
FIXTURES = ROOT / "test" / "fixtures"
HEADER, BLOB_ENTRY = struct.Struct("<8sIIQQQQ"), struct.Struct("<QQQ")


class Varied(torch.nn.Module):
    def forward(self, x):
        wide, whole = x.double(), x.long()
        return [
            *(x.half() * x.bfloat16(), wide.sin(), x.tanh().to(torch.int8), x.softmax(1), x.T.contiguous()),
            *(whole // 3 << 2, x.argmax(0), x.cumsum(1), x.index_add(0, whole[:, 0].clamp(0, 1), x)),
            functional.avg_pool2d(x[None], 2),
            torch.full_like(x, -torch.inf, dtype=torch.float64, memory_format=torch.preserve_format),
        ]


def without_code(artifact):
    """Mutations of machine code would be wasted. The fuzzer supplies the checksums."""
    magic, version, count, _, program_bytes, _, _ = HEADER.unpack_from(artifact)
    table_end = HEADER.size + count * BLOB_ENTRY.size
    table, rest = b"", artifact[table_end : table_end + program_bytes]
    for offset, size, _ in BLOB_ENTRY.iter_unpack(artifact[HEADER.size : table_end]):
        blob = artifact[offset : offset + size]
        blob = blob[:4] if blob.startswith(b"\x7fELF") or b".address_size" in blob else blob
        rest += bytes(-(table_end + len(rest)) % 64)
        table += BLOB_ENTRY.pack(table_end + len(rest), len(blob), 0)
        rest += blob
    return HEADER.pack(magic, version, count, table_end + len(rest), program_bytes, 0, 0) + table + rest


def artifact_seeds():
    return [without_code(path.read_bytes()) for path in sorted(FIXTURES.glob("v*/*.aot"))]


def safetensors_seeds():
    return [path.read_bytes() for path in sorted(FIXTURES.glob("v*/*.safetensors"))]


def ptx_seeds():
    """One for each kernel, with the declarations and functions that it may need."""
    with tempfile.TemporaryDirectory() as folder:
        aten_aot.export(Varied(), (torch.randn(64, 96),), path=(varied := Path(folder, "varied.mlir")))
        for module in [varied, *sorted(FIXTURES.glob("v*/*.mlir"))]:
            text = subprocess.check_output([COMPILER, module, "--target=cuda:sm_90", "--emit=ptx"], text=True)
            kernels = re.findall(r"^\.visible \.entry .*?^}", text, re.DOTALL | re.MULTILINE)
            common = text
            for kernel in kernels:
                common = common.replace(kernel, "")
            for kernel in kernels:
                yield re.sub(r"//.*|\n\s*(?=\n)", "", common + kernel).encode()


def trace_seeds():
    seeds = []

    class Tracer(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seeds.append(f"Operator: {operator}\ncnt: 2, {_notation.spell_call(args, kwargs or {})}\n")
            return operator(*args, **kwargs or {})

    with Tracer():
        Varied()(torch.randn(4, 6))
        torch.ones(2) * (1 - 2j)
    joined = "A title\r\n" + "".join(seeds[:3])
    return [*map(str.encode, seeds), joined.encode("utf-8-sig"), joined.encode("utf-16")]


READERS = {
    "artifact": (artifact_seeds, "lib/Runtime/Eager/Operand.cpp"),
    "ptx": (ptx_seeds, "lib/Simulator/[DPS]*.cpp"),
    "safetensors": (safetensors_seeds, "lib/Artifact/[DS]*.cpp"),
    "trace": (trace_seeds, "python/aten_aot/_inspect/replay/trace.py"),
}


def dictionary(pattern):
    """The strings in a reader's sources include the words of its language."""
    sources = "".join(path.read_text() for path in sorted(ROOT.glob(pattern)))
    return "".join(f"{word}\n" for word in sorted(set(re.findall(r'"[\w.:%]+"', sources, re.ASCII))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    seeds, sources = READERS[options.reader]
    corpus = options.folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    (options.folder / "dictionary").write_text(dictionary(sources))
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
