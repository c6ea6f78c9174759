"""How much of a kernel call is in `sl.parallel` loops, which several processors could share."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from streamlang.ir import statements as ir
from streamlang.ir.statements import Function

from ..codegen.operations import Body, Invoke, Item, PipelinedLoop, Repeat, bodies_of, items_of
from ..profile.counting import Counts
from .timer import Timer


class ParallelLoop(NamedTuple):
    """Its totals over a whole call."""

    statement: ir.For
    entries: int
    trips: int
    cycles: float


def parallel_loops(
    timer: Timer, counts: Counts, cost: Callable[[Sequence[Item]], float] | None = None
) -> list[ParallelLoop]:
    """The outermost ones, by `cost` if not by cycles.

    A callee is taken to cost the same wherever it is called from.
    """
    per_call: dict[Function, float] = {}

    def cycles(body: Body) -> float:
        items = items_of(body)
        calls = (x.statement for x in items if isinstance(x, Invoke) and not x.is_library)
        called = sum(counts.of(call) * per_call[call.callee] for call in calls)
        return (cost(items) if cost else timer.of_items(items, counts).cycles) + called

    for function in timer.items:  # callees come first
        per_call[function] = cycles(timer.program[function]) / (counts.times(function.body) or 1)
    seen = set(timer.entries)

    def outermost(body: Body) -> Iterator[ParallelLoop]:
        for item in body:
            if loop := _parallel(item):
                yield ParallelLoop(loop, counts.entries(loop), counts.times(loop), cycles([item]))
            elif isinstance(item, Invoke) and not item.is_library:
                if item.statement.callee not in seen:
                    seen.add(item.statement.callee)
                    yield from outermost(timer.program[item.statement.callee])
            for inner in () if loop else bodies_of(item):
                yield from outermost(inner)

    return [x for entry in timer.entries for x in outermost(timer.program[entry]) if x.entries]


def _parallel(item: Item) -> ir.For | None:
    loop = (
        item.statement
        if isinstance(item, Repeat)
        else isinstance(item, PipelinedLoop) and item.site
    )
    return loop if isinstance(loop, ir.For) and loop.was_parallel else None
