"""The function that Dynamo calls with each graph."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch._dynamo.backends.common import aot_autograd
from torch._guards import detect_fake_mode
from torch.fx import GraphModule

from aten_aot._torch_compile import capture, offsets
from aten_aot._torch_compile.graph import Boxed, compile_graph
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

    trace = aot_autograd(
        fw_compiler=compile_forward,
        bw_compiler=compiler,
        partition_fn=partition,
        keep_inference_input_mutations=True,
    )
    fake_mode = detect_fake_mode(example_inputs)
    assert fake_mode is not None
    with capture.as_in_eager(module, fake_mode):
        return trace(module, example_inputs)
