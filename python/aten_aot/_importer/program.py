"""What the importer needs to know of a graph, whether export or torch.compile has captured it."""

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from torch.fx import GraphModule, Node

from aten_aot import _extra_state
from aten_aot._errors import CompileError
from aten_aot._importer import settings, subclasses
from aten_aot._importer.meta import describe, leaves, meta_of
from aten_aot._importer.notes import Notes
from aten_aot._importer.tracer import Settings
from aten_aot._signature import Signature
from aten_aot._state_dicts import is_wrapper
from aten_aot._torch import export, higher_order, shapes
from aten_aot._torch.operators import HigherOrderOperator, OpOverload
from aten_aot._torch.recurrent import sequences_of_any_length
from aten_aot._torch.shapes import ShapeEnv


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
    notes: Notes = field(default_factory=Notes)

    @staticmethod
    def of_export(program: ExportedProgram, notes: Notes | None = None) -> "Program":
        notes = notes or Notes()
        extra_state = notes.extra_state | _extra_state.digests_of_subclasses(program.state_dict)
        # Only a trace of the whole graph resolves Python functions.
        if _calls_python(program.graph_module) or subclasses.are_hidden(program):
            with sequences_of_any_length(), export.keeping_unused_draws():
                program = program.run_decompositions({})
        module, inputs = program.graph_module, program.graph_signature.input_specs
        weights = {**program.constants, **program.state_dict}
        if any(map(is_wrapper, weights.values())):
            module, inputs, weights = subclasses.unwrap(module, inputs, weights)
        return Program(
            module,
            inputs,
            program.graph_signature.output_specs,
            weights,
            dataclasses.replace(
                Signature.of(program),
                orders=notes.orders,
                distinct=notes.distinct,
                absent=notes.absent,
                extra_state=extra_state,
            ),
            program.range_constraints,
            export.guard_code(program),
            notes=notes,
        )

    @staticmethod
    def of_graph(module: GraphModule) -> "Program":
        """Take a graph with flat inputs and results. Its caller answers for the guards."""
        names = [node.name for node in module.graph.find_nodes(op="placeholder")]
        inputs = [InputSpec(InputKind.USER_INPUT, TensorArgument(name), None) for name in names]
        count = len(list(leaves(module.graph.output_node().args[0])))
        outputs = [OutputSpec(OutputKind.USER_OUTPUT, TensorArgument(""), None)] * count
        notes = Notes(settings=Settings((), torch.get_default_dtype()))
        return Program(module, inputs, outputs, {}, Signature.flat(names, count), {}, (), False, notes)

    def settings(self) -> Settings:
        """Return what was in force during export."""
        if self.notes.settings is None:
            hints = shapes.hints_of(shape_env_of(self.module))
            self.notes.settings = settings.infer(self.module, hints, graph_device(self.module))
        return self.notes.settings


def is_arithmetic(node: Node) -> bool:
    """Tell whether a node is Python arithmetic on sizes and other scalars."""
    examples = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    return "val" in node.meta and not any(isinstance(leaf, torch.Tensor) for leaf in leaves(examples))


def _calls_python(module: GraphModule) -> bool:
    """Tell whether a graph works on tensors outside the dispatcher, as vmap and some constructors do."""
    graphs = (each.graph for each in module.modules() if isinstance(each, GraphModule))
    return any(
        node.op == "call_function"
        and node.target not in (operator.getitem, higher_order.ENTER_AUTOCAST, higher_order.EXIT_AUTOCAST)
        and (
            not isinstance(node.target, OpOverload | HigherOrderOperator) or str(node.target) == "flat_apply"
        )
        and not is_arithmetic(node)
        for graph in graphs
        for node in graph.nodes
    )


def described_inputs(module: GraphModule, specs: Sequence[InputSpec]) -> list[Any]:
    """Describe the caller's flat inputs."""
    return [
        describe(node.meta.get("val", getattr(spec.arg, "value", None)))
        for node, spec in zip(module.graph.find_nodes(op="placeholder"), specs, strict=True)
        if spec.kind == InputKind.USER_INPUT
    ]


def shape_env_of(module: GraphModule) -> ShapeEnv | None:
    for example in _examples(module):
        is_strided = isinstance(example, torch.Tensor) and not meta_of(example).opaque
        for number in example.shape if is_strided else [example]:
            if isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool):
                return shapes.environment_of(number)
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
