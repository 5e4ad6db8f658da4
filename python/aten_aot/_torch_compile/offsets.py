"""as_strided may count from the start of an input's storage, but Dynamo guards no input's offset."""

import torch
from torch.fx import GraphModule

from aten_aot._errors import CompileError
from aten_aot._torch import dynamo, schemas
from aten_aot._torch.operators import OpOverload
from aten_aot._torch.tensors import storage_id


def guard(captured: GraphModule, traced: GraphModule) -> None:
    """Have Dynamo compile again for other offsets, if AOTAutograd's graph depends on them."""
    if not _counts_from_storage(traced):
        return
    for node in captured.graph.find_nodes(op="placeholder"):
        example = dynamo.example_of(node)
        is_number = dynamo.is_python_number(node)
        if is_number or not isinstance(example, torch.Tensor) or example.layout != torch.strided:
            continue
        if not dynamo.guard_storage_offset(node):
            raise CompileError(
                "as_strided is given an offset, in a part of a graph whose inputs Dynamo cannot guard. "
                "Slice the tensor instead"
            )


def _counts_from_storage(module: GraphModule) -> bool:
    examples = (node.meta.get("val") for node in module.graph.find_nodes(op="placeholder"))
    given = {storage_id(example) for example in examples if isinstance(example, torch.Tensor)}
    for node in module.graph.nodes:
        if isinstance(node.target, OpOverload) and schemas.reads_storage(node.target):
            arguments = schemas.bind(node.target, node.args, node.kwargs)
            has_offset = arguments.get("storage_offset") is not None
            if has_offset and storage_id(arguments["self"].meta["val"]) in given:
                return True
    return False
