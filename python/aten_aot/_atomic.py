"""Writes a file whole or not at all, as the runtime's AtomicFile does."""

import contextlib
import errno
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_DESCRIPTORS = Path("/proc/self/fd")


def _link(file: BinaryIO, name: Path) -> None:
    """Give an open file its first name."""
    # Python follows the symbolic link only if it is also given a descriptor.
    os.link(_DESCRIPTORS / str(file.fileno()), name, src_dir_fd=file.fileno(), follow_symlinks=True)


def sync(file: BinaryIO) -> None:
    """After a power cut, a rename could otherwise be on the disk without the data."""
    file.flush()
    try:
        os.fdatasync(file.fileno())
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` if the block succeeds.

    A symbolic link is followed. A device or a pipe is written directly.
    """
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    destination = Path(os.path.realpath(path))
    if destination.is_symlink():
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
    temporary = destination.with_name(f".aten-aot-{secrets.token_hex(8)}.tmp")
    try:
        is_special = path.exists() and not path.is_file()
        with path.open("wb") if is_special else _renamed(temporary, destination) as file:
            yield file
    except OSError as error:
        if error.errno and (error.filename is None or str(temporary) in (error.filename, error.filename2)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


@contextlib.contextmanager
def _renamed(temporary: Path, destination: Path) -> Iterator[BinaryIO]:
    unnamed = _open_unnamed(destination.parent)
    try:
        with unnamed or temporary.open("xb") as file:
            if replaces_file := destination.exists():
                with contextlib.suppress(OSError):  # some file systems have no permissions to keep
                    os.fchmod(file.fileno(), destination.stat().st_mode & 0o777)
            yield file
            file.flush()
            if replaces_file:
                sync(file)
            if unnamed:
                _link(file, temporary)
        os.replace(temporary, destination)
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """Such a file vanishes with its process, so a kill leaves nothing behind. Not all file systems can."""
    if not _DESCRIPTORS.is_dir():
        return None
    try:
        return open(os.open(folder, os.O_WRONLY | os.O_TMPFILE, 0o666), "wb")
    except OSError:
        return None
