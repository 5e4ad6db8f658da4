"""Decides what a drawing shows: a box for each step, the edges between boxes, and the layers to fold."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from aten_aot._inspect.plan import Node, Plan, Step
from aten_aot._inspect.report.data import work_of

_MOST_BOXES = 24  # in one drawing, before layers are folded
_FEWEST_FOLDED = 3


@dataclass(eq=False)
class Box:
    """Steps that run together, or that share one piece of work."""

    steps: list[Step]
    nodes: list[Node]
    sources: list["Box | str"] = field(default_factory=list)  # a string is the name of an input
    outputs: list[str] = field(default_factory=list)  # the names of the results that it gives


@dataclass(eq=False)
class Group:
    """Boxes that follow each other. It has a drawing of its own, and is one box in its parent's."""

    name: str
    module: str
    boxes: Sequence[Box]
    members: list["Box | Group"]


def partition(plan: Plan) -> Group:
    boxes: list[Box] = []
    for step in (step for step in plan.steps if step.kind != "copy"):
        nodes = work_of(plan, step)
        if boxes and _continues(boxes[-1], step, nodes):
            boxes[-1].steps.append(step)
            boxes[-1].nodes = plan.nodes_of(list({node.id for node in boxes[-1].nodes + nodes}))
        else:
            boxes.append(Box([step], nodes))
    _connect(plan, boxes)
    return _fold("", "", boxes)


def _continues(box: Box, step: Step, nodes: list[Node]) -> bool:
    last = box.steps[-1]
    is_chained = step.chain is not None and step.chain == last.chain
    return is_chained or (step.kind == last.kind == "kernel" and bool(nodes) and nodes == box.nodes)


def _connect(plan: Plan, boxes: list[Box]) -> None:
    """Follow the model's graph, through the nodes that no box holds."""
    inputs = {each.id: each.name for each in plan.inputs}
    holders: dict[str, Box] = {}  # the last so far

    def producers(sources: Sequence[str], own: set[str]) -> list[Box | str]:
        found: list[Box | str] = []
        pending, seen = list(reversed(sources)), set(own)
        while pending:
            source = pending.pop()
            if source in seen:
                continue
            seen.add(source)
            if source in holders or source in inputs:
                found.append(holders.get(source) or inputs[source])
            elif source in plan.nodes:
                pending += reversed(plan.nodes[source].sources)
        return found

    for box in boxes:
        own, found = {node.id for node in box.nodes}, []
        for node in box.nodes:
            # An earlier box either began this node, or also computed it for a reader of its own.
            earlier = holders.get(node.id)
            if earlier and not any(node.id in other.sources for other in earlier.nodes):
                found += producers([node.id], set())
            else:
                found += producers(node.sources, own)
        box.sources = list(dict.fromkeys(found))
        holders.update(dict.fromkeys(own, box))
    for output in plan.outputs:
        for producer in producers(output.sources, set()):
            if isinstance(producer, Box):
                producer.outputs.append(output.name)


def _fold(name: str, module: str, boxes: Sequence[Box]) -> Group:
    members: list[Box | Group] = list(boxes)
    if len(boxes) > _MOST_BOXES:
        members = []
        for layer, each in itertools.groupby(boxes, lambda box: _layer_of(box, module)):
            run = list(each)
            members += [_fold(layer, layer, run)] if layer and len(run) >= _FEWEST_FOLDED else run
        if len(members) == 1 and isinstance(members[0], Group):
            members = members[0].members
    # A graph may have no modules, as one from torch.compile's backward pass.
    if sum(isinstance(member, Box) for member in members) > 2 * _MOST_BOXES:
        members = _cut(module, members)
    return Group(name, module, boxes, members)


def _layer_of(box: Box, parent: str) -> str:
    """Return the outermost numbered module below `parent` that holds a box's last node: "encoder.layer.3"."""
    module = box.nodes[-1].module if box.nodes else ""
    if parent and not module.startswith(parent + "."):
        return ""
    parts = module.split(".")
    first = parent.count(".") + 1 if parent else 0
    ends = (end for end in range(first, len(parts)) if parts[end].isdecimal())
    return ".".join(parts[: next(ends, -1) + 1])


def _cut(module: str, members: list[Box | Group]) -> list[Box | Group]:
    parts: list[Box | Group] = []
    for is_box, each in itertools.groupby(members, lambda member: isinstance(member, Box)):
        run = list(each)
        if not is_box or len(run) < _FEWEST_FOLDED:
            parts += run
            continue
        for start in range(0, len(run), _MOST_BOXES):
            boxes = [box for box in run[start : start + _MOST_BOXES] if isinstance(box, Box)]
            name = f"steps {boxes[0].steps[0].number} to {boxes[-1].steps[-1].number}"
            parts.append(Group(name, module, boxes, list(boxes)))
    return parts


@dataclass(frozen=True)
class Port:
    """What a drawing reads from outside, or gives to it."""

    names: tuple[str, ...]
    is_input: bool


Item = Box | Group | Port


def edges_of(group: Group, whole: Group) -> tuple[list[Item], list[tuple[Item, Item]]]:
    """Return a drawing's items, each after those that it reads, and its edges."""
    places = {box: member for member in group.members for box in _boxes_in(member)}
    outside = {box: _name_of(member) for member in whole.members for box in _boxes_in(member)}
    parent = next(
        (member for member in whole.members if group.boxes[:1] and group.boxes[0] in _boxes_in(member)), None
    )
    outside |= {box: _name_of(box) for box in (_boxes_in(parent) if parent else [])}
    edges: dict[tuple[Item, Item], None] = {}
    readers: dict[str, dict[Item, None]] = defaultdict(dict)
    writers: dict[str, dict[Item, None]] = defaultdict(dict)
    for box in whole.boxes:
        for source in box.sources:
            inner = places.get(source) if isinstance(source, Box) else None
            if box in places and inner is None:
                readers[outside[source] if isinstance(source, Box) else source][places[box]] = None
            elif inner and box not in places:
                writers[outside[box]][inner] = None
            elif inner and inner is not places[box]:
                edges[inner, places[box]] = None
        for name in box.outputs if box in places else []:
            writers[f"result {name}"][places[box]] = None
    inputs, outputs = _ports(readers, is_input=True), _ports(writers, is_input=False)
    edges |= {(port, reader): None for port, items in inputs.items() for reader in items}
    edges |= {(writer, port): None for port, items in outputs.items() for writer in items}
    return [*inputs, *group.members, *outputs], list(edges)


def _boxes_in(member: Box | Group) -> Sequence[Box]:
    return member.boxes if isinstance(member, Group) else [member]


def _name_of(member: Box | Group) -> str:
    return (
        member.name if isinstance(member, Group) else f"step {member.steps[0].number}: {member.steps[0].name}"
    )


def _ports(neighbours: dict[str, dict[Item, None]], is_input: bool) -> dict[Port, tuple[Item, ...]]:
    """Names with the same neighbours share a port, since a graph may have hundreds of inputs."""
    names = defaultdict(list)
    for name, items in neighbours.items():
        names[tuple(items)].append(name)
    return {Port(tuple(shared), is_input): items for items, shared in names.items()}
