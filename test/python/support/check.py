"""Compile a case, save it, load it, and hold its behaviour against eager PyTorch."""

import copy
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import keystr, tree_leaves, tree_leaves_with_path, tree_map_only

import aten_aot
from benchmarks.dispatch import fallbacks
from benchmarks.workloads import Function

from .compare import assert_all_match, nearer, sharing, widen


def check(
    model,
    args,
    kwargs=None,
    *,
    target="cpu",
    dynamic_shapes=None,
    more_args=(),
    or_f64=False,
    may_fall_back=False,
    force_fallback=(),
    libraries="auto",
    kernels=None,
    max_kernels=None,
    **tolerance,
):
    """Assert that values, dtypes, strides, storage sharing and writes match eager. Return the loaded model.

    model: a function or a module. Only a module takes `kwargs`.
    dynamic_shapes: one entry for each argument.
    more_args: the arguments of further calls to the same compiled model.
    or_f64: where eager itself is off, its f64 answer counts too.
    may_fall_back: True, or the names of the ops that may run in eager, such as ["conv2d"].
    kernels, max_kernels: how many kernels one call launches, exactly or at most.
    tolerance: `exact`, `normwise` or `relative`, as in `assert_matches`.
    """
    kwargs = kwargs or {}
    if not isinstance(model, nn.Module):
        model = Function(model)
    if isinstance(model, Function) and dynamic_shapes is not None:
        dynamic_shapes = (tuple(dynamic_shapes),)  # export sees *args as one argument

    with torch.no_grad():
        program = torch.export.export(*copy.deepcopy((model, args, kwargs)), dynamic_shapes=dynamic_shapes)
        compiled = runnable(program, target=target, force_fallback=force_fallback, libraries=libraries)

        # Finish every call first, so that a reused result buffer shows.
        calls = [(a, _call(model, a, kwargs), _call(compiled, a, kwargs)) for a in (args, *more_args)]
        for call_args, want, got in calls:
            assert sharing(got.inputs + got.results) == sharing(want.inputs + want.results)
            expected = want.results
            if or_f64:
                wide = model(*tree_map_only(Tensor, widen, call_args), **kwargs)
                expected = list(map(nearer, got.results, expected, tree_leaves(wide)))
            assert_all_match(want.names, got.results + got.inputs, expected + want.inputs, tolerance)
            if may_fall_back is not True:
                unexpected = set(fallbacks(got.profile, target)) - set(may_fall_back or ())
                assert not unexpected, f"ran in eager: {sorted(unexpected)}"

    if kernels is not None:
        assert compiled.report().kernel_count == kernels
    if max_kernels is not None:
        assert 1 <= compiled.report().kernel_count <= max_kernels
    return compiled


def runnable(*args, target, **options):
    """Compile, save and load a model, so that it takes CPU tensors whatever its target."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.aot"
        aten_aot.compile(*args, target=target, **options).save(path)
        return aten_aot.load(path, simulate=target.startswith("cuda"))


def fresh_statistics(norm):
    """Give a norm layer weights and statistics that are not the identity."""
    for value in (*norm.parameters(), *norm.buffers()):
        if value.is_floating_point():
            nn.init.uniform_(value, 0.5, 1.5)
    return norm


class _Call(NamedTuple):
    results: list
    inputs: list  # as the call left them
    names: list[str]  # of the results, then of the inputs
    profile: torch.autograd.profiler.profile


def _call(model, args, kwargs):
    args, kwargs = copy.deepcopy((args, kwargs))  # unlike clone(), keeps zero strides, gaps and offsets
    torch.manual_seed(1)
    with torch.autograd.profiler.profile() as profile:
        results = model(*args, **kwargs)
    named = tree_leaves_with_path({"result": results, "args": args, "kwargs": kwargs})
    names = [path[0].key + keystr(path[1:]) for path, _ in named]
    return _Call(tree_leaves(results), tree_leaves((args, kwargs)), names, profile)
