"""Loads the .pt2 files that torch.export.save writes."""

import logging
import zipfile
from pathlib import Path
from typing import BinaryIO

import torch


class _Failures(logging.Filter):
    """torch.export.load logs why it failed, and then raises an error that only points at the log."""

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[BaseException] = []

    def filter(self, record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            self.errors.append(record.exc_info[1])
        return not record.exc_info


def _is_export(file: BinaryIO) -> bool:
    """A checkpoint from torch.save is a zip file too."""
    try:
        with zipfile.ZipFile(file) as archive:
            return not any(name.partition("/")[2] == "data.pkl" for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def load_program(path: Path) -> torch.export.ExportedProgram:
    with path.open("rb") as file:
        if not _is_export(file):
            raise ValueError(f"{path} is not a file that torch.export.save wrote")
        file.seek(0)
        logger, failures = logging.getLogger("torch.export"), _Failures()
        logger.addFilter(failures)
        try:
            return torch.export.load(file)
        except Exception as error:
            cause = failures.errors[0] if failures.errors else error
            while cause.__cause__ is not None:
                cause = cause.__cause__
            reason = str(cause).strip().partition("\n")[0]
            hint = "If it needs custom operators or output classes, name their module with --import."
            raise ValueError(f"cannot load {path}: {reason}\n{hint}") from error
        finally:
            logger.removeFilter(failures)
