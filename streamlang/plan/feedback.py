"""Prepares feedback loops for planning.

A loop of maps and zips becomes one kernel that runs along a whole batch, so a delay of one record
costs no more than a scan. Any other loop is run as it stands, a delay's worth at a time.
"""

from collections.abc import Callable, Iterator

from ..ir import compose, graph
from ..ir.graph import Graph, Node
from ..ir.types import holds_arrays, tuple_of
from .fusion import fused_task, is_crossed, is_one_to_one, outside, zipped


def prepare_feedback(program: Graph) -> Graph:
    if not any(isinstance(node, graph.Feedback) for node in program.nodes):
        return program
    program = _separate_delays(program)
    while simple := next(filter(lambda loop: _is_simple(program, *loop), _loops(program)), None):
        program = _as_recurrence(program, *simple)
    return program


def _replaced(program: Graph, substitute: Callable[[Node | None, Node], Node]) -> Graph:
    """A copy in which each reader (None for the caller) reads `substitute(reader, source)`."""
    copies: dict[Node, Node] = {}

    def copy(node: Node) -> Node:
        if node not in copies:
            copies[node] = node if isinstance(node, graph.Parameter) else node.but()
            pending.append(node)
        return copies[node]

    pending: list[Node] = []
    outputs = tuple(copy(substitute(None, node)) for node in program.outputs)
    while pending:
        node = pending.pop()
        made = copies[node]
        made.inputs = tuple(copy(substitute(node, source)) for source in node.inputs)
        made.fixed = tuple(copy(substitute(node, source)) for source in node.fixed)
        if isinstance(made, graph.Feedback) and made.source:
            made.source = copy(substitute(node, made.source))
    return Graph(program.name, program.params, outputs, program.gives_tuple)


def _separate_delays(program: Graph) -> Graph:
    """Outside its own loop, a feedback stream is a delay line: as long as its source."""
    delays = {
        node: graph.Delay(node.type, node.position, (node.source,), node.fixed)
        for node in program.nodes
        if isinstance(node, graph.Feedback) and node.source
    }

    def substitute(reader: Node | None, source: Node) -> Node:
        is_outside = source in delays and reader not in program.loops.get(source, ())
        return delays[source] if is_outside else source  # type: ignore[index]

    return _replaced(program, substitute)


def _loops(program: Graph) -> Iterator[tuple[list[graph.Feedback], list[Node]]]:
    """For each loop, its feedback streams, and its other nodes in order."""
    for loop in dict.fromkeys(filter(None, map(program.loops.get, program.nodes))):
        nodes = [node for node in program.nodes if node in loop]
        backs = [node for node in nodes if isinstance(node, graph.Feedback)]
        yield backs, [node for node in nodes if node not in backs]


def _is_simple(program: Graph, backs: list[graph.Feedback], members: list[Node]) -> bool:
    """Whether one kernel can stand for the loop."""
    if any(holds_arrays(back.type) or not back.delay for back in backs):
        return False
    if not all(is_one_to_one(node) and not is_crossed(node) for node in members):
        return False
    # Until it meets a stream from outside, a node runs ahead by the delay.
    ahead: set[Node] = set(backs)
    for node in members:
        if ahead.issuperset(node.inputs):
            ahead.add(node)
    return ahead.isdisjoint(_seen_outside(program, members))


def _seen_outside(program: Graph, members: list[Node]) -> list[Node]:
    loop = program.loops[members[0]]
    return [x for x in members if x in program.outputs or not loop.issuperset(program.consumers[x])]


def _as_recurrence(program: Graph, backs: list[graph.Feedback], members: list[Node]) -> Graph:
    streams = outside([*backs, *members], lambda node: node.inputs)
    records, seen = zipped(streams, members), _seen_outside(program, members)
    types, fed = [back.type for back in backs], [back.source for back in backs if back.source]
    given = [*(x for x in seen if x not in fed), *fed]
    record = tuple_of(records.type, *types)
    body = fused_task(members, [record], [*streams, *backs], given, as_tuple=True)
    recurrence = graph.Recurrence(
        body.output,
        backs[0].position,
        (records,),
        (*(back.fixed[0] for back in backs), *outside(members, lambda node: node.fixed)),
        name=body.function.name,
        task=compose.recurrence_task(body, records.type, types, [back.delay for back in backs]),
        feedbacks=len(backs),
    )
    items = {x: graph.Item(x.type, x.position, (recurrence,), number=given.index(x)) for x in seen}
    return _replaced(program, lambda _, source: items.get(source, source))
