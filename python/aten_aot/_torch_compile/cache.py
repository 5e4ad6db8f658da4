"""Keeps compiled graphs on disk.

An entry is an artifact, named by a digest of all that it was compiled from. It appears by a rename, so
processes need no lock, and loading checks every byte of it.
"""

import contextlib
import functools
import hashlib
import os
import platform
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from aten_aot import _artifact, _compiler
from aten_aot._scratch import Scratch

Loaded = TypeVar("Loaded")

LIMIT_BYTES = 1 << 30


def fetch(
    sources: Sequence[Path], settings: str, build: Callable[[Path], None], load: Callable[[Path], Loaded]
) -> Loaded:
    """Load the artifact of these files, which is built unless the cache has it whole."""
    entry = _folder() / f"{_key(sources, settings)}.aot"
    if not os.environ.get("ATEN_AOT_DUMP"):
        with contextlib.suppress(OSError, RuntimeError):  # missing or damaged
            loaded = load(entry)
            with contextlib.suppress(OSError):
                os.utime(entry)
            return loaded

    with Scratch() as scratch:
        build(built := scratch.new_file())
        try:
            _store(built, entry)
        except OSError as error:
            warnings.warn(f"aten-aot cannot keep compiled graphs in {entry.parent}: {error}", stacklevel=2)
        return load(built)


def _folder() -> Path:
    if chosen := os.environ.get("ATEN_AOT_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "aten-aot", "graphs")


@functools.cache
def _processor() -> str:
    """The target "cpu" means this one, and machines may share a folder."""
    features = re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return platform.machine() + (features[1] if features else "")


def _key(sources: Sequence[Path], settings: str) -> str:
    parts = [_compiler.build_identity(), _processor(), settings]
    parts += [hashlib.sha256(source.read_bytes()).hexdigest() for source in sources]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _store(built: Path, entry: Path) -> None:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # an artifact is code
    with _artifact.AtomicFile(entry) as file:
        file.write(built.read_bytes())
    _prune(entry.parent)


def _prune(folder: Path) -> None:
    """Drop the entries that have been unused for longest. Another process may be doing the same."""
    entries = []
    for path in folder.glob("[0-9a-f]" * 64 + ".aot"):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    room = LIMIT_BYTES
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            path.unlink(missing_ok=True)
