"""Which integer minima and maxima are quicker as a comparison and a blend.

In 512 bits, Intel's cores have two vector ports, and only the first takes extremes, saturating
sums and shifts. A loop that is mostly those leaves the second idle. Comparisons go to the second
and blends to either, so two instructions can take less time than one.
"""

from collections.abc import Iterator, Sequence
from typing import TypeGuard

from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.ops import Op
from streamlang.ir.statements import Function, Operand, Statement
from streamlang.ir.types import Vector, scalar_of
from streamlang.ir.walk import contains, reachable, walk

from .cpu import Cpu

_EXTREMES = Op.MIN, Op.MAX
_ON_FIRST_PORT = *_EXTREMES, Op.ADD_SAT, Op.SUB_SAT, Op.ABS, Op.SHL, Op.SHR
_ADDED_LATENCY = 4  # cycles
_LONGEST_RECURRENCE = 0.6  # as a share of an iteration's cycles


def blended_extremes(function: Function, cpu: Cpu) -> set[Statement]:
    statements = walk(function.body.body) if cpu.has_dear_wide_vectors else ()
    loops = (x for x in statements if isinstance(x, ir.For) and not contains(x.body, ir.Loop))
    return {x for loop in loops for x in _in_loop(loop, cpu.vector_bytes)}


def _in_loop(loop: ir.For, register: int) -> Iterator[Statement]:
    """They are spread evenly, but for those that would make a recurrence the limit.

    With `excess` of them blended, the first port has `pinned - excess` instructions that only it
    takes, and each port has half of `total + excess`. It is chosen to make those two equal.
    """
    sizes = {x: _bytes_made(x) / register for x in loop.body.body}
    pinned = [x for x in loop.body.body if sizes[x] >= 1 and _needs_first_port(x)]
    total = sum(max(size, 1) for size in sizes.values() if size)
    excess = (2 * sum(map(sizes.__getitem__, pinned)) - total) / 3
    extremes = [x for x in pinned if x.op in _EXTREMES]
    if excess < 0.5 or not extremes:
        return
    share, owed = excess / sum(map(sizes.__getitem__, extremes)), 0.5  # rounds to the nearest
    longest = _LONGEST_RECURRENCE * (total + excess) / 2
    recurrences = list(_recurrences(loop))
    latencies = [latency for latency, _ in recurrences]
    for extreme in extremes:
        owed += share
        slowed = [k for k, (_, members) in enumerate(recurrences) if extreme.result in members]
        if owed >= 1 and all(latencies[k] + _ADDED_LATENCY <= longest for k in slowed):
            owed -= 1
            for k in slowed:
                latencies[k] += _ADDED_LATENCY
            yield extreme


def _bytes_made(statement: Statement) -> int:
    """By a vector port, which a plain load does not need."""
    types = () if isinstance(statement, simd.VectorLoad) else (x.type for x in statement.results)
    return sum(x.lanes * scalar_of(x).size for x in types if isinstance(x, Vector))


def _needs_first_port(statement: Statement) -> TypeGuard[ir.Compute]:
    if not (isinstance(statement, ir.Compute) and statement.op in _ON_FIRST_PORT):
        return False
    element = scalar_of(statement.result.type)
    return element.is_integer and element.bits < 64


def _recurrences(loop: ir.For) -> Iterator[tuple[int, set[Operand]]]:
    """For each carried value that follows from itself: in how many steps, and through what."""
    for carried, after in zip(loop.carried, loop.body.results, strict=True):
        steps: dict[Operand, int] = {carried: 0}
        sources: dict[Operand, Sequence[Operand]] = {carried: ()}
        for statement in loop.body.body:
            if late := [x for x in statement.args if x in steps]:
                steps.update(
                    dict.fromkeys(statement.results, 1 + max(map(steps.__getitem__, late)))
                )
                sources.update(dict.fromkeys(statement.results, late))
        if after in steps:
            yield steps[after], set(reachable([after], sources.__getitem__))
