"""Prepares feedback loops for planning.

A loop of maps and zips becomes one kernel that runs along a whole batch, so a delay of one record
costs no more than a scan. Any other loop is run as it stands, a delay's worth at a time.
"""

from collections.abc import Callable, Iterator

from ..ir import compose, graph
from ..ir.graph import Graph, Operator
from ..ir.types import holds_arrays, tuple_of
from .fusion import fused_task, is_crossed, is_one_to_one, outside, zipped


def prepare_feedback(program: Graph) -> Graph:
    if not any(isinstance(op, graph.Feedback) for op in program.operators):
        return program
    program = _separate_delays(program)
    while simple := next(filter(lambda loop: _is_simple(program, *loop), _loops(program)), None):
        program = _as_recurrence(program, *simple)
    return program


def _replaced(program: Graph, substitute: Callable[[Operator | None, Operator], Operator]) -> Graph:
    """A copy in which each reader (None for the caller) reads `substitute(reader, source)`."""
    copies: dict[Operator, Operator] = {}

    def copy(op: Operator) -> Operator:
        if op not in copies:
            copies[op] = op if isinstance(op, graph.Parameter) else op.but()
            pending.append(op)
        return copies[op]

    pending: list[Operator] = []
    outputs = tuple(copy(substitute(None, op)) for op in program.outputs)
    while pending:
        op = pending.pop()
        made = copies[op]
        made.inputs = tuple(copy(substitute(op, source)) for source in op.inputs)
        made.fixed = tuple(copy(substitute(op, source)) for source in op.fixed)
        if isinstance(made, graph.Feedback) and made.source:
            made.source = copy(substitute(op, made.source))
    return Graph(program.name, program.params, outputs, program.gives_tuple)


def _separate_delays(program: Graph) -> Graph:
    """Outside its own loop, a feedback stream is a delay line: as long as its source."""
    delays = {
        op: graph.Delay(op.type, op.position, (op.source,), op.fixed)
        for op in program.operators
        if isinstance(op, graph.Feedback) and op.source
    }

    def substitute(reader: Operator | None, source: Operator) -> Operator:
        is_outside = source in delays and reader not in program.loops.get(source, ())
        return delays[source] if is_outside else source  # type: ignore[index]

    return _replaced(program, substitute)


def _loops(program: Graph) -> Iterator[tuple[list[graph.Feedback], list[Operator]]]:
    """For each loop, its feedback streams, and its other operators in order."""
    for loop in dict.fromkeys(filter(None, map(program.loops.get, program.operators))):
        ops = [op for op in program.operators if op in loop]
        backs = [op for op in ops if isinstance(op, graph.Feedback)]
        yield backs, [op for op in ops if op not in backs]


def _is_simple(program: Graph, backs: list[graph.Feedback], members: list[Operator]) -> bool:
    """Whether one kernel can stand for the loop."""
    if any(holds_arrays(back.type) or not back.delay for back in backs):
        return False
    if not all(is_one_to_one(op) and not is_crossed(op) for op in members):
        return False
    # Until it meets a stream from outside, an operator runs ahead by the delay.
    ahead: set[Operator] = set(backs)
    for op in members:
        if ahead.issuperset(op.inputs):
            ahead.add(op)
    return ahead.isdisjoint(_seen_outside(program, members))


def _seen_outside(program: Graph, members: list[Operator]) -> list[Operator]:
    loop = program.loops[members[0]]
    return [x for x in members if x in program.outputs or not loop.issuperset(program.consumers[x])]


def _as_recurrence(program: Graph, backs: list[graph.Feedback], members: list[Operator]) -> Graph:
    streams = outside([*backs, *members], lambda op: op.inputs)
    records, seen = zipped(streams, members), _seen_outside(program, members)
    types, fed = [back.type for back in backs], [back.source for back in backs if back.source]
    given = [*(x for x in seen if x not in fed), *fed]
    record = tuple_of(records.type, *types)
    body = fused_task(members, [record], [*streams, *backs], given, as_tuple=True)
    recurrence = graph.Recurrence(
        body.output,
        backs[0].position,
        (records,),
        (*(back.fixed[0] for back in backs), *outside(members, lambda op: op.fixed)),
        name=body.function.name,
        task=compose.recurrence_task(body, records.type, types, [back.delay for back in backs]),
        feedbacks=len(backs),
    )
    items = {x: graph.Item(x.type, x.position, (recurrence,), number=given.index(x)) for x in seen}
    return _replaced(program, lambda _, source: items.get(source, source))
