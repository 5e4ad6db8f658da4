"""The function that Dynamo calls with each graph."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch._inductor.config
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from aten_aot._torch_compile import resizes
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
    capture = aot_autograd(fw_compiler=compiler, partition_fn=partition, keep_inference_input_mutations=True)
    # Otherwise AOTAutograd drops an unused draw, which changes all later ones.
    with torch._inductor.config.patch(fallback_random=True), resizes.kept_whole(module):
        return capture(module, example_inputs)
