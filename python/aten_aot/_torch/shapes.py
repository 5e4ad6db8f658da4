"""Shape environments: what a trace knows and assumes of its symbols."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, in_kernel_invocation_manager
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv, is_nested_int, statically_known_true

__all__ = ["ShapeEnv", "is_nested_int", "statically_known_true"]

# Symbols that a scratch environment makes are numbered from here, so that they differ from the program's.
_FIRST_NEW_SYMBOL = 10**6
_SYMBOLIC_TYPES = {int: torch.SymInt, float: torch.SymFloat, bool: torch.SymBool}


def environment_of(number: Any) -> ShapeEnv:
    env: ShapeEnv = number.node.shape_env
    return env


def hints_of(env: ShapeEnv | None) -> dict[Any, Any]:
    """Return the example's value of each symbol that does not depend on data."""
    if env is None:
        return {}
    return env.backed_var_to_val if hasattr(env, "backed_var_to_val") else env.var_to_val  # in older releases


def ranges_of(env: ShapeEnv | None) -> Mapping[Any, Any]:
    """Return what `bounds` takes, as a program's range_constraints are too."""
    return {} if env is None else env.var_to_range


def bounds(ranges: Mapping[Any, Any], size: Any) -> tuple[int | None, int | None]:
    """Return the least and greatest value of an integer, where it has them."""
    ends = (ranges[size].lower, ranges[size].upper) if size in ranges else (None, None)
    low, high = (int(end) if isinstance(end, sympy.Integer) else None for end in ends)
    return low, high


def guards_of(env: ShapeEnv) -> set[Any]:
    return {guard.expr for guard in env.guards}


def is_size_of_input(symbol: sympy.Symbol) -> bool:
    """The other symbols stand for floats, or depend on data."""
    return bool(symbol.name.startswith("s"))


def are_surely_equal(left: Sequence[Any], right: Sequence[Any]) -> bool:
    """Compare sizes or strides, without a guard."""
    return statically_known_true(symbolic_shapes.sym_eq(tuple(left), tuple(right)))


def is_dynamic(value: Any) -> bool:
    return isinstance(value, torch.Tensor | torch.SymInt) and symbolic_shapes.has_free_symbols(value)


def new_size_from_data(tensor: Any, least: int) -> torch.SymInt:
    """Name a size in the trace that a fake tensor belongs to."""
    size: torch.SymInt = tensor.fake_mode.shape_env.create_unbacked_symint()
    torch._check(size >= least)
    return size


def new_fake_mode() -> FakeTensorMode:
    """Its results may have sizes that depend on data, and it never runs a real kernel."""
    return FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False)


class Scratch:
    """Fake tensors with a program's symbols. Guards that they cause stay in a copy of its environment."""

    def __init__(self, program: ShapeEnv | None) -> None:
        self._program = program
        self.hints = hints_of(program)
        # The sizes and offsets that depend on data and have been named here, with their ranges.
        self.new_symbols: dict[Any, Any] = {}
        self.reset()

    def reset(self) -> None:
        """Forget all guards, but keep `new_symbols`. Earlier fake tensors are of no more use."""
        self._env = None if self._program is None else self._copy(self._program)
        self.mode = FakeTensorMode(shape_env=self._env, allow_fallback_kernels=False)
        self.mode.cache_enabled = False  # each signature is traced once, so it would only cost time

    @property
    def has_guards(self) -> bool:
        return self._env is not None and bool(self._env.guards)

    @property
    def has_fixed_a_size(self) -> bool:
        return self._env is not None and any(size.is_Integer for size in self._env.replacements.values())

    def keep_new_symbols(self) -> bool:
        """Add to `new_symbols` those that have been named since, and tell whether there are any."""
        env, program = self._env, self._program
        if env is None or program is None or env.unbacked_symint_counter == self._next_symbol:
            return False
        for symbol in env.var_to_range.keys() - program.var_to_range.keys():
            self.new_symbols.setdefault(symbol, (env.var_to_range[symbol], env.var_to_range_sloc[symbol]))
        return True

    def new_integer(self, *, is_signed: bool = False) -> sympy.Symbol:
        """Name an offset or a position that depends on data."""
        assert self._env is not None
        integer = self._env.create_unbacked_symint()
        if not is_signed:
            torch._check(integer >= 0)
        self.keep_new_symbols()
        self.reset()
        return integer.node.expr

    def number(self, expr: Any, kind: type = int) -> Any:
        if isinstance(expr, int):
            return expr
        example = expr.xreplace(self.hints)
        hint = None if example.free_symbols else kind(example)
        return _SYMBOLIC_TYPES[kind](SymNode(expr, self._env, kind, hint))

    def tensor(self, like: Any) -> torch.Tensor:
        """`like` has a dtype, a device, sizes, strides, an offset, is_conj and is_neg."""
        sizes, strides = [*map(self.number, like.sizes)], [*map(self.number, like.strides)]
        # The mode's own factories would take a third of the time of an import.
        with in_kernel_invocation_manager(self.mode):
            if like.offset == 0:
                blank = torch.empty_strided(sizes, strides, dtype=like.dtype, device="meta")
            else:
                with self._env.suppress_guards() if self._env else contextlib.nullcontext():
                    offset = self.number(like.offset)
                    span = sum(size * stride for size, stride in zip(sizes, strides, strict=True))
                    memory = torch.empty(offset + 1 + span, dtype=like.dtype, device="meta")
                    blank = memory.as_strided(sizes, strides, offset)
        tensor = FakeTensor(self.mode, blank, like.device)
        torch._C._set_conj(tensor, like.is_conj)
        torch._C._set_neg(tensor, like.is_neg)
        return tensor

    @property
    def _next_symbol(self) -> int:
        return _FIRST_NEW_SYMBOL + len(self.new_symbols)

    def _copy(self, program: ShapeEnv) -> ShapeEnv:
        env = ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
        for name in ("var_to_range", "var_to_sources", "size_like", "divisible", "axioms"):
            getattr(env, name).update(getattr(program, name))
        env.var_to_range_sloc.update({s: copy.copy(place) for s, place in program.var_to_range_sloc.items()})
        hints_of(env).update(self.hints)
        env.unbacked_symint_counter = self._next_symbol
        for symbol, (limits, place) in self.new_symbols.items():
            env.var_to_range[symbol], env.var_to_range_sloc[symbol] = limits, copy.copy(place)
        return env
