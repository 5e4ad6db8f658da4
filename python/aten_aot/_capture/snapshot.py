"""The Python state that a model can reach: its attributes, and its functions' closures and globals."""

import enum
import functools
import inspect
import numbers
import random
import sys
import types
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import nn

from aten_aot._capture import frames
from aten_aot._capture.bytecode import names_in
from aten_aot._importer.weights import has_data
from aten_aot._torch import modules
from aten_aot._torch.sources import is_pytorch
from aten_aot._torch.tensors import attributes_of
from aten_aot._torch.trees import tree_leaves

Path: TypeAlias = tuple[Any, ...]

_MAX_DEPTH = 8  # below a module
_MAX_ITEMS = 1024  # a larger container, such as a vocabulary, is only hashed
_OUTSIDE = "<outside>"  # in a path, the step from a function to a variable that it sees
_TABLES = (*modules.TABLES, "__dict__", _OUTSIDE)
_REGISTERED = [(name,) for name in modules.TENSOR_TABLES]
_MISSING = object()


@dataclass
class _Holder:
    """Something with items that can be replaced."""

    read: Callable[[], dict[Any, Any]]
    write: Callable[[dict[Any, Any]], Any]

    def __post_init__(self) -> None:
        self.items = self.read()

    def has_changed(self, key: Any) -> bool:
        old, new = self.items.get(key, _MISSING), self.read().get(key, _MISSING)
        return old is not new and not (isinstance(old, bytes) and old == new)

    def restore(self) -> None:
        now = self.read()
        if now.keys() != self.items.keys() or any(now[key] is not old for key, old in self.items.items()):
            self.write(self.items)


def _refilling(container: Any, fill: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda items: (container.clear(), fill(items))


def _is_installed(file: str) -> bool:
    """A library is taken to keep no state of a model in its globals, and may not expect them restored."""
    return is_pytorch(file) or "-packages" in file or not frames.is_model_code(file)


def _variables(function: types.FunctionType) -> _Holder:
    code, scope = function.__code__, function.__globals__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    names = [] if _is_installed(code.co_filename) else [n for n in names_in(code) if n in scope]

    def read() -> dict[Any, Any]:
        filled = {name: cell.cell_contents for name, cell in cells.items() if cell != types.CellType()}
        own = {"__dict__": vars(function), "__defaults__": function.__defaults__}
        return {name: scope[name] for name in names if name in scope} | filled | own

    def write(items: dict[Any, Any]) -> None:
        for name, value in items.items():
            if name in cells:
                cells[name].cell_contents = value
            elif name in names:
                scope[name] = value

    return _Holder(read, write)


def _attributes(owner: Any, names: Callable[[], Iterable[str]]) -> _Holder:
    def write(items: dict[Any, Any]) -> None:
        for name, value in items.items():
            setattr(owner, name, value)

    def read() -> dict[Any, Any]:
        public = (name for name in names() if not name.startswith("__"))
        return {name: inspect.getattr_static(owner, name) for name in public}

    return _Holder(read, write)


def _slots(value: Any) -> _Holder | None:
    members = [
        member
        for cls in type(value).__mro__
        for member in vars(cls).values()
        if isinstance(member, types.MemberDescriptorType) and "__slots__" in vars(cls)
    ]

    def write(items: dict[Any, Any]) -> None:
        for name, item in items.items():
            object.__setattr__(value, name, item)

    names = [member.__name__ for member in members]
    return _Holder(lambda: {name: getattr(value, name, None) for name in names}, write) if names else None


def _of_tensor(tensor: torch.Tensor) -> _Holder:
    def write(items: dict[Any, Any]) -> None:
        for name in attributes_of(tensor):
            del vars(tensor)[name]
        vars(tensor).update(items)

    return _Holder(lambda: attributes_of(tensor), write)


def _position(iterator: Any) -> Any:
    if isinstance(iterator, types.GeneratorType):
        frame = iterator.gi_frame
        return frame and (frame.f_lasti, [*map(_summary, frame.f_locals.values())])
    try:
        return [*map(_summary, tree_leaves(iterator.__reduce__()[1:]))]
    except TypeError:  # such as a file
        return None


def _hidden_state(value: Any) -> Callable[[], Any] | None:
    numpy = sys.modules.get("numpy.random")
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return lambda: hash(value.getstate())
    if numpy and isinstance(value, numpy.RandomState):
        return lambda: (state := value.get_state())[1].tobytes() + repr(state[2:]).encode()
    if numpy and isinstance(value, numpy.Generator):
        return lambda: value.bit_generator.state
    return (lambda: _position(value)) if isinstance(value, Iterator) and _is_machinery(type(value)) else None


def _holder_of(value: Any) -> _Holder | None:
    if isinstance(value, torch.Tensor):
        return _of_tensor(value)
    if isinstance(value, dict):
        return _Holder(lambda: dict(dict.items(value)), _refilling(value, value.update))
    if isinstance(value, list | deque):
        return _Holder(lambda: dict(enumerate(value)), _refilling(value, lambda i: value.extend(i.values())))
    if isinstance(value, set):
        return _Holder(lambda: dict.fromkeys(value), _refilling(value, value.update))
    if isinstance(value, tuple):
        return _Holder(lambda: dict(enumerate(value)), lambda items: None)
    if isinstance(value, types.FunctionType):
        return None if is_pytorch(value.__code__.co_filename) else _variables(value)
    if isinstance(value, types.MethodType):
        return _Holder(lambda: {"self": value.__self__, "function": value.__func__}, lambda items: None)
    if isinstance(value, functools.partial):
        return _holder_of((value.func, value.args, value.keywords))
    if state := _hidden_state(value):
        return _Holder(lambda: {"state": repr(state()).encode()}, lambda items: None)
    if isinstance(value, type | types.ModuleType):
        module = sys.modules.get(value.__module__) if isinstance(value, type) else value
        name, file = getattr(module, "__name__", ""), vars(module or object).get("__file__")
        is_users = name == "__main__" or (file and not _is_installed(file) and not _is_standard(name))
        return _attributes(value, lambda: list(vars(value))) if is_users else None
    if isinstance(value, nn.Module | types.SimpleNamespace) or not _is_machinery(type(value)):
        attributes = getattr(value, "__dict__", None)
        return _holder_of(attributes) if isinstance(attributes, dict) else _slots(value)
    return None


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names and module != "__main__"


def _is_machinery(cls: type) -> bool:
    return str(cls.__module__).partition(".")[0] == "torch" or _is_standard(str(cls.__module__))


def _summary(value: Any) -> Any:
    """Return what stands for a value that has no items. Tensors and symbolic numbers stay as they are."""
    if isinstance(value, torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool):
        return value
    if value is None or isinstance(value, numbers.Number | str | bytes | torch.dtype | torch.device):
        return repr(value)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        return value.shape, zlib.crc32(value.tobytes())
    if isinstance(value, dict | list | tuple | set | deque):
        items = dict.values(value) if isinstance(value, dict) else value
        return len(value), hash(tuple(item for item in items if isinstance(item, int | float)))
    return type(value).__name__, value.name if isinstance(value, enum.Enum) else None


def spell(path: Path) -> str:
    if _OUTSIDE in path:
        path = path[len(path) - path[::-1].index(_OUTSIDE) :]
    parts = (f".{key}" if isinstance(key, str) else f"[{key!r}]" for key in path if key not in _TABLES)
    return "".join(parts).removeprefix(".")


def tensors_in(arguments: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)]


class Snapshot:
    def __init__(self, model: nn.Module, arguments: Any = ()) -> None:
        """Of the arguments, only the attributes of their tensors count."""
        self.values: dict[Path, Any] = {}
        self.arrays: dict[Path, Any] = {}  # those of NumPy
        self._tuples: set[Path] = set()
        self._holders: dict[Path, _Holder] = {}
        self._seen: dict[int, Any] = {}
        self._pending: deque[tuple[Path, Any, int]] = deque([((), model, 0)])
        self._pending.append((("random",), random.random.__self__, 0))  # type: ignore[attr-defined]
        if numpy := sys.modules.get("numpy.random"):
            self._pending.append((("numpy.random",), numpy.random.__self__, 0))
        for index, tensor in enumerate(tensors_in(arguments)):
            self._add_items(("inputs", index), _of_tensor(tensor), 0)
        while self._pending:  # breadth first, so that each thing gets its shortest path
            self._visit(*self._pending.popleft())

    def differences(self, other: "Snapshot") -> list[Path]:
        pairs = ((p, self.values.get(p), other.values.get(p)) for p in self.values | other.values)
        return [path for path, a, b in pairs if a is not b and not (_is_plain(a) and _is_plain(b) and a == b)]

    def is_log(self, path: Path) -> bool:
        """Tell whether the path leads into a list outside the model, such as one that a hook fills."""
        return _OUTSIDE in path and any(
            self.values.get(path[:end]) == "list" for end in range(path.index(_OUTSIDE), len(path))
        )

    def has_changed(self, path: Path) -> bool:
        steps = ((self._holders.get(path[:end]), key) for end, key in enumerate(path))
        return any(holder.has_changed(key) for holder, key in steps if holder)

    def replace(self, path: Path, value: Any) -> None:
        if path[:-1] in self._tuples:
            items = [*(old := self._read(path[:-1]))]
            items[path[-1]] = value
            self.replace(path[:-1], old._make(items) if hasattr(old, "_fields") else type(old)(items))
        else:
            holder = self._holders[path[:-1]]
            holder.write(holder.read() | {path[-1]: value})

    def loose_tensors(self) -> list[torch.Tensor]:
        """Return those that export does not replace by fake ones, and so may really write."""
        found = (value for path, value in self.values.items() if path[-2:-1] not in _REGISTERED)
        return [tensor for tensor in found if has_data(tensor) and not tensor.requires_grad]

    def restore(self) -> None:
        for holder in self._holders.values():
            holder.restore()

    def _read(self, path: Path) -> Any:
        parent = path[:-1]
        items = self._read(parent) if parent in self._tuples else self._holders[parent].read()
        return items[path[-1]]

    def _visit(self, path: Path, value: Any, depth: int) -> None:
        is_large = isinstance(value, dict | list | tuple | set | deque) and len(value) > _MAX_ITEMS
        is_beyond = depth > _MAX_DEPTH or (is_large and path[-1] not in _TABLES)
        holder = None if is_beyond or id(value) in self._seen else _holder_of(value)
        if holder is None:
            self.values[path] = _summary(value)
            if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray):
                self.arrays[path] = value
            return
        self._seen[id(value)] = value
        kind = "list" if isinstance(value, list) else type(value).__name__
        self.values[path] = value if isinstance(value, torch.Tensor) else kind
        if isinstance(value, tuple):
            self._tuples.add(path)
        depth = 0 if isinstance(value, nn.Module) else depth + 1
        if isinstance(value, nn.Module):
            classes = (cls for cls in type(value).__mro__ if id(cls) not in self._seen)
            self._pending += [((_OUTSIDE, cls.__qualname__), cls, 1) for cls in classes]
        if isinstance(value, types.FunctionType):
            path = (*path, _OUTSIDE)
        self._add_items(path, holder, depth)

    def _add_items(self, path: Path, holder: _Holder, depth: int) -> None:
        self._holders[path] = holder
        items = (item for item in holder.items.items() if item[0] not in modules.DERIVED_ATTRIBUTES)
        self._pending += [((*path, key), item, depth) for key, item in items]


def _is_plain(summary: Any) -> bool:
    return isinstance(summary, str | bytes | int | tuple)
