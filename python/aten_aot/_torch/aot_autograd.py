"""AOTAutograd, which makes forward and backward graphs of what Dynamo has captured."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch._aot_autograd.logging_utils import get_aot_compilation_context
from torch._guards import TracingContext, detect_fake_mode
from torch._ops import OpOverload
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from aten_aot._torch import schemas

# It takes a list and empties it, so that the backward pass frees saved tensors as it goes.
Boxed = Callable[[list[Any]], Sequence[Any]]
Compiler = Callable[[GraphModule, Sequence[Any]], Boxed]


def compile_graphs(
    module: GraphModule,
    example_inputs: Sequence[Any],
    forward: Compiler,
    backward: Compiler,
    partition: Callable[..., tuple[GraphModule, GraphModule]],
) -> Callable[..., Any]:
    """`forward` also compiles a graph that needs no gradients. The graphs keep their writes to inputs."""
    trace = aot_autograd(
        fw_compiler=_as_compiler(forward),
        bw_compiler=_as_compiler(backward),
        partition_fn=partition,
        keep_inference_input_mutations=True,
    )
    with contextlib.ExitStack() as stack:
        if config.backward_pass_autocast == "same_as_forward":  # but backward() is called outside autocast
            stack.enter_context(config.patch(backward_pass_autocast="off"))
        return trace(module, example_inputs)


def _as_compiler(compiler: Compiler) -> Compiler:
    def compile_graph(module: GraphModule, example_inputs: Sequence[Any]) -> Boxed:
        if (context := TracingContext.try_get()) and context.fw_metadata:
            # No saved tensor is overwritten, so retain_graph=True need not be refused.
            context.fw_metadata.bw_donated_idxs = []
        run = compiler(module, example_inputs)
        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    return compile_graph


def graph_in_compile() -> tuple[str, str]:
    """Return its number and its kind, such as "backward". A backward graph has its forward graph's number."""
    names = get_aot_compilation_context()[0]  # as in ["3_backward"]
    number, _, kind = "".join(names[-1:]).partition("_")
    return number, kind


def correcting_results(
    example_inputs: Sequence[Any],
    applies_to: Callable[[OpOverload], bool],
    correct: Callable[[OpOverload, schemas.Arguments, Any], Any],
) -> AbstractContextManager[Any]:
    """Pass the fake results of some operators through `correct`, in the trace of these inputs."""
    mode = detect_fake_mode(example_inputs)
    assert mode is not None
    dispatch, is_nested = mode.dispatch, False

    def corrected(op: OpOverload, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        nonlocal is_nested
        if is_nested or not applies_to(op):
            return dispatch(op, types, args, kwargs or {})
        is_nested = True
        try:
            results = dispatch(op, types, args, kwargs or {})
            if results is not NotImplemented:
                with mode, contextlib.suppress(GuardOnDataDependentSymNode):
                    return correct(op, schemas.bind(op, args, kwargs or {}), results)
            return results
        finally:
            is_nested = False

    return mock.patch.object(mode, "dispatch", corrected)
