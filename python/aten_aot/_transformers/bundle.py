"""What a language model's artifact holds beside its program: a ZIP file of what transformers saves."""

import io
import json
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

_DESCRIPTION = "aten_aot.json"
# transformers writes down where it has loaded a tokenizer from.
_LOCAL_KEYS = ("name_or_path", "_name_or_path", "is_local", "local_files_only")


class Description(NamedTuple):
    model_class: str
    preprocessor_class: str | None  # a tokenizer, or a processor that holds one
    batch: int
    max_length: int
    is_model_limit: bool  # the model has no more positions than `max_length`
    takes_positions: bool  # or else it counts them, padding included
    has_window: bool
    vocabulary: int
    source: str | None  # the encoder's input


def pack(description: Description, parts: Iterable[Any]) -> bytes:
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as name, zipfile.ZipFile(archive, "w") as file:
        folder = Path(name)
        (folder / _DESCRIPTION).write_text(json.dumps(description._asdict()))
        for part in parts:
            part.save_pretrained(folder)
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            content = path.read_bytes()
            if path.name.endswith("config.json"):
                content = json.dumps(json.loads(content, object_hook=_without_paths)).encode()
            # An entry has no date of its own, so that two compiles give the same bytes.
            file.writestr(zipfile.ZipInfo(path.relative_to(folder).as_posix()), content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def _without_paths(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in settings.items() if key not in _LOCAL_KEYS and not key.endswith("_file")
    }


def describe(bundle: bytes) -> Description:
    with zipfile.ZipFile(io.BytesIO(bundle)) as file:
        return Description(**json.loads(file.read(_DESCRIPTION)))


@contextmanager
def unpacked(bundle: bytes) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(bundle)) as file:
        file.extractall(folder)
        yield folder
