"""Asks PyTorch about single calls, once for each signature."""

import contextlib
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from aten_aot._importer import decompositions
from aten_aot._importer.meta import Hints, Meta, Scalar, Size, leaves, map_leaves
from aten_aot._importer.recorder import Recorder, Trace
from aten_aot._torch import export, functionalization, modes, recurrent, schemas, shapes
from aten_aot._torch.fakes import quietly
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.schemas import Arguments


@dataclass(frozen=True)
class Autocast:
    """An enabled torch.autocast region."""

    device_type: str
    dtype: torch.dtype | None


@dataclass(frozen=True)
class Settings:
    """What decides a call's dtypes, besides its arguments."""

    autocast: tuple[Autocast, ...]
    default_dtype: torch.dtype

    @staticmethod
    def current() -> "Settings":
        enabled = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
        regions = (Autocast(device_type, torch.get_autocast_dtype(device_type)) for device_type in enabled)
        return Settings(tuple(regions), torch.get_default_dtype())

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(modes.without_autocast())
            for region in self.autocast:
                stack.enter_context(torch.autocast(region.device_type, region.dtype, cache_enabled=False))
            if self.default_dtype != torch.get_default_dtype():
                stack.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(self.default_dtype)
            yield


def key_of(value: Any) -> Hashable:
    if isinstance(value, dict):
        return tuple(value), key_of(list(value.values()))
    if isinstance(value, list | tuple):
        return tuple(map(key_of, value))
    # 1, 1.0 and True are equal, as are 0.0 and -0.0, but they are different arguments.
    return value if isinstance(value, Meta | Scalar | torch.nn.Module) else repr(value)


def _invoke(op: OpOverload, function: Callable[..., Any], arguments: Arguments) -> Any:
    args, kwargs = schemas.unbind(op, arguments)
    return function(*args, **kwargs)


class Tracer:
    """Every method takes arguments in which a Meta stands for each tensor, and returns None if PyTorch cannot
    trace the call, as when a size depends on data.

    Tracing can add guards, which must not reach the user's program. So it works in a copy of the program's
    shape environment, and makes a new copy after each trace that added one.
    """

    def __init__(self, declared: Container[str], shape_env: shapes.ShapeEnv | None) -> None:
        self._declared = declared
        self._scratch = shapes.Scratch(shape_env)
        self._traces: dict[Hashable, Trace | None] = {}
        self.hints: Hints = self._scratch.hints
        # The sizes and offsets that depend on data and that `expand` has named.
        self.new_symbols = self._scratch.new_symbols.keys()
        self.default_dtype = torch.get_default_dtype()

    def expand(self, op: OpOverload, arguments: Arguments, autocast: Sequence[Autocast]) -> Trace | None:
        """Trace what eager does for a call. Export has done the same, so its guards cover this trace."""
        if op.overloadpacket in recurrent.LAYERS and not autocast:
            return None
        # In C++, squeeze_ and its kin crash on symbolic sizes.
        needs_python = torch.Tag.inplace_view in op.tags and bool(
            getattr(arguments.get("self"), "dynamic_sizes", ())
        )
        return self._trace(
            ("expand", op),
            lambda a: _invoke(op, op, a),
            arguments,
            autocast=autocast,
            may_name=True,
            needs_python=needs_python,
        )

    def inline(
        self, function: Callable[..., Any], args: list[Any], kwargs: Arguments, *, may_guard: bool = True
    ) -> Trace | None:
        """Trace a Python function."""
        return self._trace(function, lambda a: function(*a[0], **a[1]), [args, kwargs], may_guard=may_guard)

    def decompose(self, op: OpOverload, arguments: Arguments) -> Trace | None:
        """Trace a decomposition, which must hold for all the sizes that the program accepts."""
        function = decompositions.find(op, arguments)
        if function is None:
            return None
        return self._trace(("decompose", op), lambda a: _invoke(op, function, a), arguments, may_guard=False)

    def functionalize(self, op: OpOverload, arguments: Arguments, written: Sequence[str]) -> Trace | None:
        """Trace a mutating call as a pure one, which returns its results and each written argument."""

        def run(fakes: Arguments) -> Any:
            wrapped = map_leaves(functionalization.wrap, fakes)
            with functionalization.enabled():
                results = _invoke(op, op, wrapped)
            return map_leaves(functionalization.unwrap, [results, [wrapped[name] for name in written]])

        return self._trace(("functionalize", op), run, arguments)

    def invert(self, view: OpOverload, arguments: Arguments, index: int, content: Meta) -> Trace | None:
        """Trace the new value of a view's source, after its result `index` has taken a new content.

        The trace's arguments are the view's, followed by the content.
        """

        def run(fakes: Any) -> Any:
            wrapped = map_leaves(functionalization.wrap, fakes[0])
            with functionalization.enabled():
                result = list(leaves(_invoke(view, view, wrapped)))[index]
            functionalization.overwrite(result, fakes[1])
            return functionalization.unwrap(wrapped[schemas.viewed_argument(view)])

        return self._trace(("invert", view, index), run, [arguments, content])

    def new_integer(self, *, is_signed: bool = False) -> Size:
        """Name an offset or a position that depends on data."""
        return self._scratch.new_integer(is_signed=is_signed)

    def _trace(
        self,
        name: Hashable,
        function: Callable[[Any], Any],
        arguments: Any,
        *,
        autocast: Sequence[Autocast] = (),
        may_guard: bool = True,
        may_name: bool = False,
        needs_python: bool = False,
    ) -> Trace | None:
        """Try eager's C++ composites first, unless `needs_python`, and then their Python versions.

        `may_guard` accepts a trace of the latter that adds guards, as long as they fix no size. `may_name`
        accepts a trace that makes new symbols, for sizes that depend on data.
        """
        key = name, key_of(arguments), tuple(autocast), self.default_dtype
        if key not in self._traces:
            for prefer_python in (True,) if needs_python else (False, True):
                trace = self._record(function, arguments, autocast, prefer_python)
                has_named, has_guards = self._scratch.keep_new_symbols(), self._scratch.has_guards
                if has_guards and (self._scratch.has_fixed_a_size or not (prefer_python and may_guard)):
                    trace = None
                if has_named and not may_name:
                    trace = None
                if has_named or has_guards:
                    self._scratch.reset()
                if trace is not None:
                    break
            self._traces[key] = trace
        return self._traces[key]

    def _record(
        self,
        function: Callable[[Any], Any],
        arguments: Any,
        autocast: Sequence[Autocast],
        prefer_python: bool,
    ) -> Trace | None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(quietly())
            stack.enter_context(torch.no_grad())
            stack.enter_context(modes.below_autograd())
            stack.enter_context(self._scratch.mode)
            # Choosing a convolution's back end would add guards on its sizes.
            stack.enter_context(torch.backends.nnpack.flags(enabled=False))
            if prefer_python:
                stack.enter_context(export.same_kernels())
            stack.enter_context(Settings(tuple(autocast), self.default_dtype).in_force())
            try:
                fakes = map_leaves(self._fake, arguments)
                tensors = [leaf for leaf in leaves(fakes) if isinstance(leaf, torch.Tensor)]
                recorder = Recorder(self._declared, tensors, prefer_python)
                with recorder:
                    results = function(fakes)
                return None if results is NotImplemented else recorder.finish(results)
            except Exception:  # meta functions and decompositions refuse a call with all kinds of errors
                return None

    def _fake(self, value: Any) -> Any:
        if isinstance(value, Scalar):
            return self._scratch.number(value.expr, value.kind)
        if not isinstance(value, Meta):
            return value
        if value.opaque:
            raise NotImplementedError("only strided tensors are traced")
        return self._scratch.tensor(value)
