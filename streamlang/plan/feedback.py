"""Prepares feedback loops for planning."""

from ..ir import graph
from ..ir.graph import Graph, Operator


def separate_delays(program: Graph) -> Graph:
    """Outside its own loop, a feedback stream is a delay line: as long as its source."""
    delays: dict[Operator, Operator] = {
        op: graph.Delay(op.type, op.position, (op.source,), op.fixed, delay=op.delay)
        for op in program.operators
        if isinstance(op, graph.Feedback) and op.source
    }
    if not delays:
        return program
    copies: dict[Operator, Operator] = {}
    pending: list[Operator] = []

    def read(source: Operator, reader: Operator | None = None) -> Operator:
        op = source if reader in program.loops.get(source, ()) else delays.get(source, source)
        if op not in copies:
            copies[op] = op if isinstance(op, graph.Parameter) else op.but()
            pending.append(op)
        return copies[op]

    outputs = tuple(map(read, program.outputs))
    while pending:
        op = pending.pop()
        made = copies[op]
        made.inputs = tuple(read(source, op) for source in op.inputs)
        made.fixed = tuple(read(source, op) for source in op.fixed)
        if isinstance(made, graph.Feedback) and made.source:
            made.source = read(made.source, op)
    return Graph(program.name, program.params, outputs, program.gives_tuple)
