"""The function that Dynamo calls with each graph."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

from aten_aot._torch import aot_autograd
from aten_aot._torch.aot_autograd import Boxed
from aten_aot._torch_compile import capture, offsets
from aten_aot._torch_compile.graph import compile_graph
from aten_aot._torch_compile.options import Options
from aten_aot._torch_compile.partition import partition


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    if mode not in (None, "default"):
        raise ValueError(f"the aten_aot back end has no modes, but was given mode={mode!r}")
    compiler = functools.partial(compile_graph, options=Options.parse(options or {}))

    def compile_forward(graph: GraphModule, inputs: Sequence[Any]) -> Boxed:
        offsets.guard(module, graph)
        return compiler(graph, inputs)

    with capture.as_in_eager(module, example_inputs):
        return aot_autograd.compile_graphs(module, example_inputs, compile_forward, compiler, partition)
