"""Chooses the lane count from the target and the types that the hottest loops work in."""

from collections import Counter
from collections.abc import Iterator

from ..ir.nodes import Call, Compute, For, Function, Load, Statement, Store
from ..ir.types import BOOL, Scalar, scalar_of
from ..ir.walk import walk, walk_with_depth
from .target import MAX_LANES, Target
from .uniformity import Uniformity
from .weights import TRIPS


def working_size(function: Function, kinds: Uniformity) -> int:
    """The size, in bytes, of the scalars that most of the work on the lanes is done in."""
    weights: Counter[int] = Counter()
    for type, depth in _work(function, kinds):
        weights[type.size] += TRIPS**depth
    return max(weights, key=lambda size: (weights[size], size), default=4)


def choose_lanes(function: Function, kinds: Uniformity, target: Target) -> int:
    """One register of the working type, or two where nothing else hides their latency."""
    size = working_size(function, kinds)
    jammed = any(isinstance(s, For) and (s.unroll or 1) > 1 for s in walk(function.body.body))
    registers = 1 if jammed or size == 1 else 2
    return max(1, min(target.vector_bytes // size * registers, MAX_LANES))


def _work(function: Function, kinds: Uniformity | None) -> Iterator[tuple[Scalar, int]]:
    """The type and loop depth of each operation on the lanes. All of a callee's are counted."""
    for statement, depth in walk_with_depth(function.body.body):
        if kinds and not kinds.varies(*statement.args):
            continue
        if isinstance(statement, Call):
            yield from ((type, depth + inner) for type, inner in _work(statement.callee, None))
        elif (type := _type_worked_in(statement)) is not BOOL:
            yield type, depth


def _type_worked_in(statement: Statement) -> Scalar:
    if isinstance(statement, Compute):
        result = scalar_of(statement.result.type)
        return scalar_of(statement.args[0].type) if result is BOOL else result
    return scalar_of(statement.args[0].type) if isinstance(statement, Load | Store) else BOOL
