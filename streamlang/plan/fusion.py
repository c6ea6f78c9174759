"""Fuses maps and zips that run in the same place into one kernel, with no buffer between them.

A kernel that yields ends its group. So every member numbers records alike, and the records that
survive a filter are packed into full lanes again. A kernel that asks for one lane is fused only
with others that do, so that its neighbours keep their lanes.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence

from ..ir import compose, graph
from ..ir.builder import Builder
from ..ir.graph import Graph, Node
from ..ir.layout import split_parts
from ..ir.statements import Operands
from ..ir.task import Task
from ..ir.types import Type, tuple_of

_LARGEST_GROUP = 64


def is_one_to_one(node: Node) -> bool:
    is_plain_map = isinstance(node, graph.Map) and not node.task.function.yields
    return is_plain_map or isinstance(node, graph.Zip)


def is_crossed(node: Node) -> bool:
    return isinstance(node, graph.Map) and len(node.inputs) == 2


def outside(members: Sequence[Node], sources: Callable[[Node], Sequence[Node]]) -> list[Node]:
    return list(dict.fromkeys(x for node in members for x in sources(node) if x not in members))


def zipped(streams: Sequence[Node], members: Sequence[Node]) -> Node:
    """One stream for a fused kernel to read. Unequal lengths are blamed on the group's zip."""
    if len(streams) == 1:
        return streams[0]
    position = next(node.position for node in members if isinstance(node, graph.Zip))
    return graph.Zip(tuple_of(*(x.type for x in streams)), position, tuple(streams))


def fused_task(
    members: Sequence[Node],
    records: Sequence[Type],
    streams: Sequence[Node],
    results: Sequence[Node],
    as_tuple: bool = False,
) -> Task:
    """Computes `members` in order. The parts of `records` are those of the outer `streams`."""
    maps = [node for node in members if isinstance(node, graph.Map)]
    fixed = outside(members, lambda node: node.fixed)
    yields = any(node.task.function.yields for node in maps)

    def fill(b: Builder, *args: Operands) -> Operands:
        flat, given = [part for arg in args for part in arg], [*streams, *fixed]
        parts = split_parts([node.type for node in given], flat)
        values: list[Operands] = [own for _, own in parts]
        known = dict(zip(given, values, strict=True))
        for node in members:
            # The two sides of a cross differ even if they are one stream.
            inputs = values[:2] if is_crossed(node) else [known[x] for x in node.inputs]
            if isinstance(node, graph.Map):
                own = [known[x] for x in node.fixed]
                known[node] = compose.call(b, node.task.function, *inputs, *own)
            else:
                known[node] = [part for value in inputs for part in value]
        return [part for node in results for part in known[node]]

    output = tuple_of(*(x.type for x in results)) if as_tuple or results[1:] else results[0].type
    lanes = next(filter(None, (node.task.function.hints.lanes for node in maps)), None)
    position = maps[-1].task.function.position if maps else members[-1].position
    name, types = "+".join(map(repr, maps)) or "zip", [x.type for x in fixed]
    return compose.make_task(
        name, position, records, types, output, fill, yields=yields, lanes=lanes
    )


def fuse(program: Graph, place: Mapping[Node, Hashable]) -> tuple[Graph, dict[Node, list[Node]]]:
    """The fused graph, and for each of its kernel nodes the old ones that it stands for."""
    groups = _groups(program, place)
    origins: dict[Node, list[Node]] = {}

    def change(node: Node, new: Callable[[Node], Node]) -> Node | None:
        members = groups.get(node, [node])
        kernels: list[Node] = [x for x in members if isinstance(x, graph.KernelNode)]
        if not isinstance(node, graph.KernelNode):
            return None
        made = _fused(members, new) if len(kernels) > 1 else graph.rewired(node, new)
        origins[made] = kernels
        return made

    return program.rebuilt(change), origins


def _fused(members: list[Node], new: Callable[[Node], Node]) -> Node:
    if is_crossed(members[0]):
        streams = list(members[0].inputs)
        inputs = tuple(map(new, streams))
    else:
        streams = outside(members, lambda node: node.inputs)
        inputs = (zipped([new(x) for x in streams], members),)
    task = fused_task(members, [x.type for x in inputs], streams, members[-1:])
    fixed = tuple(map(new, outside(members, lambda node: node.fixed)))
    return members[-1].but(inputs=inputs, fixed=fixed, task=task, name=task.function.name)


def _is_scalar(node: Node) -> bool:
    return isinstance(node, graph.Map) and node.task.function.hints.lanes == 1


def _groups(program: Graph, place: Mapping[Node, Hashable]) -> dict[Node, list[Node]]:
    """The members of each group, by its last map. Only that one's output is seen outside."""
    root: dict[Node, Node] = {}
    groups: dict[Node, list[Node]] = {}
    for node in reversed(program.nodes):
        if node in program.loops:
            continue
        readers = {root.get(consumer) for consumer in program.consumers[node]}
        last = readers.pop() if len(readers) == 1 and node not in program.outputs else None
        if (
            last
            and is_one_to_one(node)
            and place.get(node, place[last]) == place[last]
            and (isinstance(node, graph.Zip) or _is_scalar(node) == _is_scalar(last))
            and len(groups[last]) < _LARGEST_GROUP
            and not is_crossed(groups[last][0])
            and (not is_crossed(node) or outside(groups[last], lambda x: x.inputs) == [node])
        ):
            root[node] = last
            groups[last].insert(0, node)
        elif isinstance(node, graph.Map):
            root[node], groups[node] = node, [node]
    return groups
