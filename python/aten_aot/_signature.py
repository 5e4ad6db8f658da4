"""How Python nests the flat inputs and results of an entry point, and its JSON form.

A tree is null for a leaf, or an object:

    {"kind": "tuple" | "list", "children": [...]}
    {"kind": "dict", "keys": [...], "children": [...]}
    {"kind": "namedtuple" | "class", "name": "module:Class", "keys": [...], "context": ..., "children": [...]}

A class is only looked up among those that the process already has, so an artifact imports nothing.
"""

import json
import operator
import sys
import weakref
from collections import OrderedDict, defaultdict, namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from torch.export import ExportedProgram

from aten_aot import _limits
from aten_aot._errors import CompileError
from aten_aot._torch import trees

VERSION = 1

Tree: TypeAlias = dict[str, Any] | None
Path: TypeAlias = tuple[Any, ...]

# Named tuples that were defined inside a function cannot be found through their module.
_compiled_namedtuples: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


def _class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _survives_json(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except (TypeError, ValueError):
        return False


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list | tuple) else key


def _dict_keys(keys: Sequence[Any]) -> list[Any]:
    for key in keys:
        if not all(part is None or type(part) in (str, int, float, bool) for part in trees.tree_leaves(key)):
            raise CompileError(
                f"the dict key {key!r} cannot be stored. Use strings, numbers or tuples of them"
            )
    return list(keys)


def _class_keys(spec: trees.TreeSpec) -> list[Any]:
    keys = trees.child_keys(spec)
    usable = isinstance(keys, list) and len(keys) == spec.num_children and _survives_json(keys)
    return keys if usable else list(range(spec.num_children))


def _encode(spec: trees.TreeSpec, depth: int = 1) -> Tree:
    if spec.is_leaf():
        return None
    _limits.check_nesting(depth, "an argument or a result")
    tree: dict[str, Any]
    if spec.type in (tuple, list):
        tree = {"kind": spec.type.__name__}
    elif spec.type in (dict, OrderedDict, defaultdict):
        tree = {
            "kind": "dict",
            "keys": _dict_keys(spec.context[1] if spec.type is defaultdict else spec.context),
        }
        if spec.type is OrderedDict:
            tree["ordered"] = True
    elif spec.type is namedtuple:
        _compiled_namedtuples[_class_name(spec.context)] = spec.context
        tree = {"kind": "namedtuple", "name": _class_name(spec.context), "keys": list(spec.context._fields)}
    else:
        tree = {"kind": "class", "name": _class_name(spec.type), "keys": _class_keys(spec)}
        if _survives_json(spec.context):
            tree["context"] = spec.context
    return tree | {"children": [_encode(child, depth + 1) for child in spec.children()]}


def _keys(tree: dict[str, Any]) -> Sequence[Any]:
    return [_hashable(key) for key in tree["keys"]] if "keys" in tree else range(len(tree["children"]))


def _paths(tree: Tree, prefix: Path) -> Iterator[Path]:
    if tree is None:
        yield prefix
        return
    for key, child in zip(_keys(tree), tree["children"], strict=True):
        yield from _paths(child, (*prefix, key))


def _spell(path: Path) -> str:
    return ".".join(map(str, path)) or "0"


def names(paths: Sequence[Path]) -> list[str]:
    """Return a different name for each path, even for {"a.b": x, "a": {"b": y}}."""
    taken: dict[str, None] = {}
    for path in paths:
        name = _spell(path)
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)


def _children(tree: dict[str, Any], value: Any, path: Path) -> Sequence[Any]:
    """Take one level of an argument apart, in the order that the example had."""
    keys = _keys(tree)
    if "keys" in tree and isinstance(value, Mapping):
        if len(value) == len(keys) and all(key in value for key in keys):
            return [value[key] for key in keys]
        raise TypeError(f"argument '{_spell(path)}' must have the keys {list(keys)}, but has {list(value)}")
    if tree["kind"] == "class" and _class_name(type(value)) == tree["name"]:
        children, context = trees.take_apart(value)
        if len(children) == len(keys) and context == tree.get("context", context):
            return children
        raise TypeError(f"argument '{_spell(path)}' must have the fields {list(keys)}, as the example had")
    if tree["kind"] not in ("dict", "class") and isinstance(value, tuple | list):
        if len(value) == len(keys):
            return value
        raise TypeError(f"argument '{_spell(path)}' must have {len(keys)} items, but has {len(value)}")
    expected = tree.get("name", tree["kind"]).rpartition(":")[2]
    raise TypeError(f"argument '{_spell(path)}' must be a {expected}, but is a {type(value).__name__}")


def _find_namedtuple(name: str, fields: Sequence[str]) -> Any:
    module, _, qualified = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified.split("."):
        found = getattr(found, "__dict__", {}).get(part)  # getattr on a lazy module would import
    candidates: list[Any] = [found, _compiled_namedtuples.get(name)]
    for candidate in candidates:
        if trees.is_namedtuple_class(candidate) and list(candidate._fields) == list(fields):
            return candidate
    return None


def _constructor(tree: dict[str, Any]) -> Callable[[list[Any]], Any]:
    keys = _keys(tree)
    if tree["kind"] in ("tuple", "list"):
        return tuple if tree["kind"] == "tuple" else list
    if tree["kind"] == "namedtuple" and (cls := _find_namedtuple(tree["name"], keys)):
        return cls._make
    if tree["kind"] == "class" and "context" in tree:
        # A class that was defined again replaces the earlier one.
        for cls, construct in trees.constructors():
            if _class_name(cls) == tree["name"]:
                return lambda children: construct(children, tree["context"])
    mapping = OrderedDict if tree.get("ordered") else dict
    return lambda children: mapping(zip(keys, children, strict=True))


def _builder(tree: Tree) -> Callable[[Iterator[Any]], Any]:
    if tree is None:
        return next
    construct, parts = _constructor(tree), [_builder(child) for child in tree["children"]]
    return lambda flat: construct([part(flat) for part in parts])


@dataclass
class Signature:
    parameters: dict[str, Tree]  # positional ones first
    positional_count: int
    results: Tree
    # The keys of each dict that the model walks in order. The empty path stands for its keyword arguments.
    orders: dict[Path, list[Any]] = field(default_factory=dict)
    # By position among the flat inputs: those that must not all be one tensor, and attributes to lack.
    distinct: set[tuple[int, ...]] = field(default_factory=set)
    absent: set[tuple[int, str]] = field(default_factory=set)
    extra_state: dict[str, str] = field(default_factory=dict)  # as in _extra_state.py

    @staticmethod
    def of(program: ExportedProgram) -> "Signature":
        args, kwargs = program.call_spec.in_spec.children()
        recorded = getattr(program.module_call_graph[0].signature, "forward_arg_names", None) or []
        positional = recorded[: args.num_children]
        if len({*positional, *kwargs.context}) != args.num_children + kwargs.num_children:
            positional = [f"arg{index}" for index in range(args.num_children)]
        encoded = map(_encode, [*args.children(), *kwargs.children()])
        parameters = dict(zip([*positional, *kwargs.context], encoded, strict=True))
        return Signature(parameters, args.num_children, _encode(program.call_spec.out_spec))

    @staticmethod
    def flat(input_names: Sequence[str], result_count: int) -> "Signature":
        """Return the signature of a function that was typed by hand."""
        results: Tree = None if result_count == 1 else {"kind": "tuple", "children": [None] * result_count}
        return Signature(dict.fromkeys(input_names), len(input_names), results)

    @staticmethod
    def from_json(text: str) -> "Signature":
        try:
            data = json.loads(text)
            if data["version"] > VERSION:
                raise RuntimeError("the model's Python signature was written by a newer aten-aot. Upgrade it")
            signature = Signature(dict(data["parameters"]), int(data["positional"]), data["results"])
            signature.orders = {_hashable(p): [*map(_hashable, keys)] for p, keys in data.get("orders", [])}
            signature.extra_state = dict(data.get("extra_state", {}))
            positions = range(len(signature.input_paths()))
            signature.distinct = {tuple(positions[i] for i in group) for group in data.get("distinct", [])}
            signature.absent = {(positions[i], str(name)) for i, name in data.get("absent", [])}
            signature.result_builder()
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise RuntimeError(f"the model's Python signature is malformed: {error!r}") from None
        return signature

    def to_json(self) -> str:
        data = {"parameters": self.parameters, "positional": self.positional_count, "results": self.results}
        if self.orders:
            data["orders"] = list(self.orders.items())
        if self.distinct:
            data["distinct"] = sorted(self.distinct)
        if self.absent:
            data["absent"] = sorted(self.absent)
        if self.extra_state:
            data["extra_state"] = self.extra_state
        return json.dumps({"version": VERSION, **data}, separators=(",", ":"))

    def input_paths(self) -> list[Path]:
        return [path for name, tree in self.parameters.items() for path in _paths(tree, (name,))]

    def result_paths(self) -> list[Path]:
        return list(_paths(self.results, ()))

    @property
    def flat_positional_count(self) -> int | None:
        """The number of parameters, if a call that passes them all by position needs no flattening."""
        is_flat = self.positional_count == len(self.parameters) and not any(self.parameters.values())
        return self.positional_count if is_flat and not (self.distinct or self.absent) else None

    def flatten(self, args: Sequence[Any], kwargs: Mapping[str, Any], optional: set[str]) -> list[Any]:
        """Return a call's inputs. A parameter in `optional` that is left out gives `...`."""
        if len(args) > self.positional_count:
            expected = list(self.parameters)[: self.positional_count]
            raise TypeError(
                f"expected at most {len(expected)} positional arguments {expected}, got {len(args)}"
            )
        given = dict(zip(self.parameters, args, strict=False))
        for name in kwargs:
            if name not in self.parameters:
                raise TypeError(f"unexpected argument '{name}': the model takes {list(self.parameters)}")
            if name in given:
                raise TypeError(f"argument '{name}' was given twice")
        given.update(kwargs)
        self._check_order((), kwargs)
        flat: list[Any] = []
        for name, tree in self.parameters.items():
            if name in given:
                self._flatten(tree, given[name], (name,), flat)
            elif name in optional:
                flat.append(...)
            else:
                raise TypeError(f"missing argument '{name}': the model takes {list(self.parameters)}")
        self._check_objects(flat)
        return flat

    def result_builder(self) -> Callable[[list[Any]], Any]:
        """Return a function that nests the flat results."""
        if self.results is None:
            return operator.itemgetter(0)
        if not any(self.results["children"]):
            return _constructor(self.results)
        build = _builder(self.results)
        return lambda flat: build(iter(flat))

    def _flatten(self, tree: Tree, value: Any, path: Path, flat: list[Any]) -> None:
        if tree is None:
            flat.append(value)
            return
        items = _children(tree, value, path)
        self._check_order(path, value)
        for key, child, item in zip(_keys(tree), tree["children"], items, strict=True):
            self._flatten(child, item, (*path, key), flat)

    def _check_objects(self, flat: Sequence[Any]) -> None:
        for group in self.distinct:
            if len({id(flat[position]) for position in group}) == 1:
                listed = " and ".join(f"'{_spell(self.input_paths()[position])}'" for position in group)
                raise ValueError(
                    f"the model may ask whether {listed} are one tensor, and was traced with separate "
                    "ones. Pass separate tensors, or wrap the model so that it takes this one once"
                )
        for position, name in self.absent:
            if hasattr(flat[position], name):
                raise ValueError(
                    f"the model reads the attribute '{name}' of '{_spell(self.input_paths()[position])}', "
                    "which the example lacked. Pass it to the model as an argument, and compile again"
                )

    def _check_order(self, path: Path, given: Any) -> None:
        if path not in self.orders:
            return
        order = [key for key in self.orders[path] if key in given]
        if order != [key for key in given if key in order]:
            subject = f"the keys of argument '{_spell(path)}'" if path else "the keyword arguments"
            raise TypeError(f"the model depends on the order of {subject}, which must be {order}")
