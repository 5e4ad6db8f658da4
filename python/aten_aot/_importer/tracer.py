"""Asks PyTorch about single calls, once for each signature."""

import contextlib
import copy
import logging
import warnings
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, in_kernel_invocation_manager
from torch.export._trace import _ignore_backend_decomps
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from aten_aot._importer import decompositions, schemas
from aten_aot._importer.meta import Hints, Meta, Scalar, Size, leaves, map_leaves
from aten_aot._importer.recorder import Recorder, Trace
from aten_aot._importer.schemas import Arguments

# Symbols that a trace makes are numbered from here, so that they differ from the program's.
_FIRST_NEW_SYMBOL = 10**6
_SYMBOLIC_TYPES = {int: torch.SymInt, float: torch.SymFloat, bool: torch.SymBool}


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
            stack.enter_context(torch._C._DisableAutocast())
            for region in self.autocast:
                stack.enter_context(torch.autocast(region.device_type, region.dtype, cache_enabled=False))
            if self.default_dtype != torch.get_default_dtype():
                stack.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(self.default_dtype)
            yield


def hints_of(env: ShapeEnv) -> dict[Any, Any]:
    """Return the example's value of each symbol. Older versions of PyTorch use the second name."""
    return env.backed_var_to_val if hasattr(env, "backed_var_to_val") else env.var_to_val


def _key(value: Any) -> Hashable:
    if isinstance(value, dict):
        return tuple(value), _key(list(value.values()))
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    # 1, 1.0 and True are equal, as are 0.0 and -0.0, but they are different arguments.
    return value if isinstance(value, Meta | Scalar | torch.nn.Module) else repr(value)


def _invoke(op: OpOverload, function: Callable[..., Any], arguments: Arguments) -> Any:
    args, kwargs = schemas.unbind(op, arguments)
    return function(*args, **kwargs)


@contextlib.contextmanager
def _functionalization() -> Iterator[None]:
    torch._enable_functionalization(reapply_views=True)
    try:
        yield
    finally:
        torch._disable_functionalization()


def _wrap(value: Any) -> Any:
    return torch._to_functional_tensor(value) if isinstance(value, torch.Tensor) else value


def _unwrap(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    torch._sync(value)
    return torch._from_functional_tensor(value)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """A trace that fails is expected, and export has already shown the warnings of these operators."""
    logger = logging.getLogger("torch._subclasses.fake_tensor")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled


class Tracer:
    """Every method takes arguments in which a Meta stands for each tensor, and returns None if PyTorch cannot
    trace the call, as when a size depends on data.

    Tracing can add guards, which must not reach the user's program. So it works in a copy of the program's
    shape environment, and makes a new copy after each trace that added one.
    """

    def __init__(self, declared: Container[str], shape_env: ShapeEnv | None) -> None:
        self._declared = declared
        self._program_env = shape_env
        self._traces: dict[Hashable, Trace | None] = {}
        self.hints: Hints = {} if shape_env is None else hints_of(shape_env)
        # The sizes and offsets that depend on data and that `expand` has named, with their ranges.
        self.new_symbols: dict[Any, Any] = {}
        self.default_dtype = torch.get_default_dtype()
        self._reset()

    def expand(self, op: OpOverload, arguments: Arguments, autocast: Sequence[Autocast]) -> Trace | None:
        """Trace what eager does for a call. Export has done the same, so its guards cover this trace."""
        if op.overloadpacket in decompositions.RECURRENT and not autocast:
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
            wrapped = map_leaves(_wrap, fakes)
            with _functionalization():
                results = _invoke(op, op, wrapped)
            return map_leaves(_unwrap, [results, [wrapped[name] for name in written]])

        return self._trace(("functionalize", op), run, arguments)

    def invert(self, view: OpOverload, arguments: Arguments, index: int, content: Meta) -> Trace | None:
        """Trace the new value of a view's source, after its result `index` has taken a new content.

        The trace's arguments are the view's, followed by the content.
        """

        def run(fakes: Any) -> Any:
            wrapped = map_leaves(_wrap, fakes[0])
            with _functionalization():
                result = list(leaves(_invoke(view, view, wrapped)))[index]
            torch._functionalize_replace(result, fakes[1])
            torch._functionalize_commit_update(result)
            return _unwrap(wrapped[schemas.viewed_argument(view)])

        return self._trace(("invert", view, index), run, [arguments, content])

    def new_integer(self, *, is_signed: bool = False) -> Size:
        """Name an offset or a position that depends on data."""
        assert self._env is not None
        integer = self._env.create_unbacked_symint()
        if not is_signed:
            torch._check(integer >= 0)
        self._keep_new_symbols(self._env)
        self._reset()
        return integer.node.expr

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
        key = name, _key(arguments), tuple(autocast), self.default_dtype
        if key not in self._traces:
            for prefer_python in (True,) if needs_python else (False, True):
                trace = self._record(function, arguments, autocast, prefer_python)
                env = self._env
                has_named = env is not None and self._keep_new_symbols(env)
                if env is not None and env.guards:
                    fixes_a_size = any(size.is_Integer for size in env.replacements.values())
                    trace = trace if prefer_python and may_guard and not fixes_a_size else None
                if has_named and not may_name:
                    trace = None
                if has_named or (env is not None and env.guards):
                    self._reset()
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
            stack.enter_context(torch._C._AutoDispatchBelowADInplaceOrView())
            stack.enter_context(self._mode)
            # Choosing a convolution's back end would add guards on its sizes.
            stack.enter_context(torch.backends.nnpack.flags(enabled=False))
            if prefer_python:  # as in export
                stack.enter_context(enable_python_dispatcher())
                stack.enter_context(_ignore_backend_decomps())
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

    def _keep_new_symbols(self, env: ShapeEnv) -> bool:
        """Tell whether there are any."""
        if env.unbacked_symint_counter == _FIRST_NEW_SYMBOL + len(self.new_symbols):
            return False
        assert self._program_env is not None
        for symbol in env.var_to_range.keys() - self._program_env.var_to_range.keys():
            self.new_symbols.setdefault(symbol, (env.var_to_range[symbol], env.var_to_range_sloc[symbol]))
        return True

    def _reset(self) -> None:
        self._env = None
        if self._program_env is not None:
            self._env = ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
            for name in ("var_to_range", "var_to_sources", "size_like", "divisible", "axioms"):
                getattr(self._env, name).update(getattr(self._program_env, name))
            self._env.var_to_range_sloc.update(
                (symbol, copy.copy(place)) for symbol, place in self._program_env.var_to_range_sloc.items()
            )
            hints_of(self._env).update(self.hints)
            self._env.unbacked_symint_counter = _FIRST_NEW_SYMBOL + len(self.new_symbols)
            for symbol, (bounds, place) in self.new_symbols.items():
                self._env.var_to_range[symbol], self._env.var_to_range_sloc[symbol] = bounds, copy.copy(place)
        self._mode = FakeTensorMode(shape_env=self._env, allow_fallback_kernels=False)
        # Each signature is traced once, so the mode's own cache would only cost time.
        self._mode.cache_enabled = False

    def _symbolic(self, expr: Size, kind: type = int) -> Any:
        if isinstance(expr, int):
            return expr
        example = expr.xreplace(self.hints)
        hint = None if example.free_symbols else kind(example)
        return _SYMBOLIC_TYPES[kind](SymNode(expr, self._env, kind, hint))

    def _fake(self, value: Any) -> Any:
        if isinstance(value, Scalar):
            return self._symbolic(value.expr, value.kind)
        if not isinstance(value, Meta):
            return value
        if value.opaque:
            raise NotImplementedError("only strided tensors are traced")
        sizes, strides = [*map(self._symbolic, value.sizes)], [*map(self._symbolic, value.strides)]
        # The mode's own factories would take a third of the time of an import.
        with in_kernel_invocation_manager(self._mode):
            if value.offset == 0:
                blank = torch.empty_strided(sizes, strides, dtype=value.dtype, device="meta")
            else:
                with self._env.suppress_guards() if self._env else contextlib.nullcontext():
                    offset = self._symbolic(value.offset)
                    length = (
                        offset + 1 + sum(size * stride for size, stride in zip(sizes, strides, strict=True))
                    )
                    blank = torch.empty(length, dtype=value.dtype, device="meta").as_strided(
                        sizes, strides, offset
                    )
        tensor = FakeTensor(self._mode, blank, value.device)
        torch._C._set_conj(tensor, value.is_conj)
        torch._C._set_neg(tensor, value.is_neg)
        return tensor
