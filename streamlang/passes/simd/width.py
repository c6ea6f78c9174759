"""Chooses the lane count from the target and the types that the hottest loops work in."""

from collections import Counter
from collections.abc import Iterable

from ...analysis.cost import with_frequency
from ...analysis.divisibility import Divisibility
from ...analysis.invariance import LoopScope
from ...analysis.uniformity import Uniformity
from ...ir.statements import (
    Call,
    Compute,
    For,
    Function,
    Load,
    Loop,
    Parallel,
    Statement,
    Store,
    constant_of,
)
from ...ir.types import BOOL, MAX_LANES, Scalar, scalar_of
from ...ir.walk import contains, functions_of, operands_of, statement_count, walk
from ..target import Target


def working_size(function: Function, kinds: Uniformity) -> int:
    """The size, in bytes, of the scalars that most of the work on the lanes is done in."""
    weights = _work(function, kinds, {})
    return max(weights, key=lambda size: (weights[size], size), default=4)


def choose_lanes(
    function: Function, kinds: Uniformity, target: Target, narrowest_widened: int
) -> int:
    """One register of the working type, or more where nothing else hides their latency.

    Only types of `narrowest_widened` bytes or more get four.
    """
    size = working_size(function, kinds)
    # A tile of a few totals leaves room for a second register of each.
    nests = filter(_is_jammed, walk(function.body.body))
    room = target.vector_registers * 3 // 8 if target.is_out_of_order else -1
    jammed = any(not _is_small_tile(x, kinds, room) for x in nests)
    registers = 1 if jammed or size == 1 else 2
    if size >= narrowest_widened and registers == 2 and target.is_out_of_order:
        held = _most_held(function.body.body, kinds)
        registers = 4 if 0 < 4 * held <= target.vector_registers // 2 else 2
    lanes = max(1, min(target.vector_bytes // size * registers, MAX_LANES))
    return (
        _fitted(function, lanes, target.vector_bytes // size) if target.is_out_of_order else lanes
    )


def _fitted(root: Function, lanes: int, in_a_register: int) -> int:
    """Parallel loops with loops inside may be sized for one register or less, or all for two.

    Spare lanes would make each store read what it overlaps, and so wait for the one before.
    """
    nests = [
        (function, x)
        for function in functions_of(root)
        for x in walk(function.body.body)
        if isinstance(x, Parallel) and contains(x.body, Loop)
    ]
    sizes = [(constant_of(x.stop), statement_count(x.body)) for _, x in nests]
    for fitting in (in_a_register >> k for k in range(in_a_register.bit_length() - 1)):
        if sum(size if count == fitting else -size for count, size in sizes) > 0:
            return fitting
    if not nests or lanes > in_a_register or any(map(_is_jammed, walk(root.body.body))):
        return lanes
    are_whole = all(Divisibility(function).factor(x.stop) >= 2 * lanes for function, x in nests)
    return min(2 * lanes, MAX_LANES) if are_whole else lanes


def _is_jammed(statement: Statement) -> bool:
    return isinstance(statement, For) and (statement.unroll or 1) > 1


def _is_small_tile(nest: Statement, kinds: Uniformity, most: int) -> bool:
    inner = (x for x in walk([nest]) if isinstance(x, Loop) and not contains(x.body, Loop))
    only_reads = not any(contains(x.body, Store) for x in inner)
    return only_reads and _most_held([nest], kinds) <= most


def _most_held(statements: Iterable[Statement], kinds: Uniformity) -> int:
    """The most vectors that an innermost loop on the lanes keeps from one iteration to the next."""

    def held(loop: Loop) -> int:
        outside = set(operands_of(loop.body.body)) - LoopScope(loop).changing
        numbers = (x for x in (*loop.carried, *outside) if isinstance(x.type, Scalar))
        return sum(map(kinds.varies, numbers))

    loops = (x for x in walk(statements) if isinstance(x, Loop))
    return max((held(x) for x in loops if not contains(x.body, Loop, Call, Parallel)), default=0)


def _work(
    function: Function, kinds: Uniformity | None, callees: dict[tuple[Function, bool], Counter[int]]
) -> Counter[int]:
    """The operations on the lanes, by size. With no `kinds`, the whole function is on them."""
    weights: Counter[int] = Counter()
    for statement, frequency in with_frequency(function.body.body):
        on_lanes = not kinds or kinds.varies(*statement.args)
        if isinstance(statement, Call):
            # A callee that is not on the lanes may still have parallel loops of its own.
            key = statement.callee, on_lanes
            if key not in callees:
                own = None if on_lanes else Uniformity(statement.callee)
                callees[key] = _work(statement.callee, own, callees)
            weights.update({size: count * frequency for size, count in callees[key].items()})
        elif on_lanes and (type := _type_worked_in(statement)) is not BOOL:
            weights[type.size] += frequency
    return weights


def _type_worked_in(statement: Statement) -> Scalar:
    if isinstance(statement, Compute):
        result = scalar_of(statement.result.type)
        return scalar_of(statement.left.type) if result is BOOL else result
    return scalar_of(statement.buffer.type) if isinstance(statement, Load | Store) else BOOL
