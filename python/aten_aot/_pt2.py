"""Loads the .pt2 files that torch.export.save writes."""

import json
import logging
import zipfile
from pathlib import Path
from typing import BinaryIO

import torch

from aten_aot._errors import CompileError
from aten_aot._torch.fakes import is_fake
from aten_aot._torch.tensors import bytes_in
from aten_aot._torch.trees import tree_leaves

_REMEDY = "Export and save the model with its real weights"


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


def _weight_without_data(file: BinaryIO) -> str | None:
    """A fake or meta tensor is saved as no bytes, which torch.export.load turns into zeros."""
    with zipfile.ZipFile(file) as archive:
        for path in archive.namelist():
            if not path.endswith(("_weights_config.json", "_constants_config.json")):
                continue
            for name, entry in json.loads(archive.read(path))["config"].items():
                sizes = (entry["tensor_meta"] or {}).get("sizes", ())
                record = archive.getinfo(f"{path.rpartition('/')[0]}/{entry['path_name']}")
                if not record.file_size and all(size["as_int"] for size in sizes):
                    return str(name)
    return None


def check_loaded_weights(program: torch.export.ExportedProgram) -> None:
    """Refuse a program for which torch.export.load has made up all the weights.

    Those are zeros in new storage, whereas it reads real ones into storage that cannot be resized.
    """
    is_loaded = "treespec_namedtuple_fields" in program.graph_module.meta  # only the reader sets this
    weights = {
        name: weight
        for name, weight in program.state_dict.items()
        if type(weight) in (torch.Tensor, torch.nn.Parameter)
        and weight.layout == torch.strided
        and weight.numel()
    }
    # Buffers may well be all zeros, and a move to a GPU makes new storage.
    is_telling = any(isinstance(weight, torch.nn.Parameter) and weight.is_cpu for weight in weights.values())
    is_telling |= any(map(is_fake, tree_leaves(program.example_inputs)))
    storages = (weight.untyped_storage() for weight in weights.values())
    if is_loaded and weights and is_telling and all(map(_is_made_up, storages)):
        name = next(iter(weights))
        raise CompileError(f"'{name}' has no data: the program was saved with fake weights. {_REMEDY}")


def _is_made_up(storage: torch.UntypedStorage) -> bool:
    if not storage.resizable() or storage.device.type == "meta":
        return False
    return not bytes_in(storage).any()


def load_program(path: Path) -> torch.export.ExportedProgram:
    with path.open("rb") as file:
        if not _is_export(file):
            raise ValueError(f"{path} is not a file that torch.export.save wrote")
        logger, failures = logging.getLogger("torch.export"), _Failures()
        logger.addFilter(failures)
        try:
            if (empty := _weight_without_data(file)) is None:
                file.seek(0)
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
    raise ValueError(f"{path} has no data for '{empty}': it was saved with fake or meta weights. {_REMEDY}")
