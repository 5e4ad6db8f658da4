"""What the importer needs to know of a graph, whether export or torch.compile has captured it."""

import copy
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import (
    InputKind,
    InputSpec,
    OutputKind,
    OutputSpec,
    TensorArgument,
)
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from aten_aot._errors import CompileError
from aten_aot._importer.graph import calls_python
from aten_aot._importer.meta import leaves, meta_of
from aten_aot._importer.recurrent import sequences_of_any_length
from aten_aot._importer.weights import is_wrapper
from aten_aot._signature import Signature


@dataclass(frozen=True)
class Program:
    module: GraphModule
    inputs: Sequence[InputSpec]
    outputs: Sequence[OutputSpec]
    weights: Mapping[str, Any]
    signature: Signature
    ranges: Mapping[Any, Any]
    guards: Sequence[str]
    # Their sizes let a report count bytes, but would keep a cache from serving other sizes.
    records_examples: bool = True

    @staticmethod
    def of_export(program: ExportedProgram) -> "Program":
        # Only a trace of the whole graph resolves Python functions, and what a tensor subclass does.
        weights = *program.state_dict.values(), *program.constants.values()
        if calls_python(program.graph_module) or any(map(is_wrapper, weights)):
            with sequences_of_any_length():
                program = program.run_decompositions({})
        return Program(
            program.graph_module,
            program.graph_signature.input_specs,
            program.graph_signature.output_specs,
            {**program.constants, **program.state_dict},
            Signature.of(program),
            program.range_constraints,
            program._guards_code,
        )

    @staticmethod
    def of_graph(module: GraphModule) -> "Program":
        """Take a graph with flat inputs and results. Its caller answers for the guards."""
        graph = copy.deepcopy(module.graph)
        given = graph.find_nodes(op="placeholder")
        inputs = []
        weights: dict[str, torch.Tensor] = {}
        for node in graph.find_nodes(op="get_attr"):
            constant = operator.attrgetter(str(node.target))(module)
            if isinstance(constant, torch.Tensor):
                name = f"lifted_tensor_{len(weights)}"
                weights[name] = constant
                with graph.inserting_before(given[0] if given else node):
                    node.replace_all_uses_with(graph.placeholder(name))
                graph.erase_node(node)
                inputs.append(InputSpec(InputKind.CONSTANT_TENSOR, TensorArgument(name), name))
        inputs += [InputSpec(InputKind.USER_INPUT, TensorArgument(node.name), None) for node in given]
        count = len(list(leaves(graph.output_node().args[0])))
        outputs = [OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(""), None)] * count
        signature = Signature.flat([node.name for node in given], count)
        return Program(
            GraphModule(module, graph), inputs, outputs, weights, signature, {}, (), records_examples=False
        )

    def shape_env(self) -> ShapeEnv | None:
        for example in _examples(self.module):
            is_strided = isinstance(example, torch.Tensor) and not meta_of(example).opaque
            for number in example.shape if is_strided else [example]:
                if isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool):
                    return number.node.shape_env
        return None


def _examples(module: GraphModule) -> list[Any]:
    graphs = (each.graph for each in module.modules() if isinstance(each, GraphModule))
    return [leaf for graph in graphs for node in graph.nodes for leaf in leaves(node.meta.get("val"))]


def graph_device(module: GraphModule) -> torch.device:
    """Return where the example ran. A program for an accelerator may keep some tensors on the CPU."""
    devices = {example.device for example in _examples(module) if isinstance(example, torch.Tensor)}
    accelerators = sorted((device for device in devices if device.type not in ("cpu", "meta")), key=str)
    if len(accelerators) > 1:
        raise CompileError(
            f"a model must run on one device, but it uses {' and '.join(map(str, accelerators))}"
        )
    return accelerators[0] if accelerators else torch.device("cpu")


def example_device(program: ExportedProgram) -> torch.device:
    return graph_device(program.graph_module)
