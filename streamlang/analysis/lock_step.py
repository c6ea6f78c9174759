"""Whether a loop may run in lock step: a group of iterations at once, statement by statement.

Independent iterations may. So may those that only read what a later one will overwrite, and those
that meet only further apart than a group is wide. What cannot be proved is left to a run-time test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..ir.statements import For, Load, Loop, Operand, Store
from ..ir.types import I32, MAX_LANES
from ..ir.walk import contains
from .dependence import Dependences, Subscript
from .invariance import LoopScope


class Distance(NamedTuple):
    """A test on two accesses, at indices that keep their distance.

    They must be in different `rows`, or at one index, or a group apart. If the `other` is a load
    that comes `first` in the body, it may also be ahead of the store.
    """

    store: Store
    other: Load | Store
    is_first: bool
    rows: tuple[Operand, Operand] | None


@dataclass
class LockStep:
    is_ordered: bool = False  # whether its groups must run in the loop's own order
    has_columns: bool = False  # whether each iteration goes down a column of a matrix
    tests: list[Distance] = field(default_factory=list)
    # A load of one place, and the store that may reach it. That iteration must run alone.
    crossing: tuple[Load, Store] | None = None


def lock_step(loop: For, accesses: Sequence[Load | Store], tests: Dependences) -> LockStep | None:
    """`accesses` are in the order of the body."""
    scope, found = LoopScope(loop), LockStep()
    is_flat = not contains(loop.body, Loop)
    for number, store in enumerate(accesses):
        if not isinstance(store, Store):
            continue
        if not scope.is_invariant(store.buffer) and _has_its_own_column(store, scope, tests):
            found.has_columns = True
            continue
        place = tests.subscript(store, scope)
        if not place or place.stride != loop.step:
            return None
        for k, other in enumerate(accesses):
            if other is store or tests.no_alias(store.buffer, other.buffer):
                continue
            rows = None if other.buffer == store.buffer else tests.rows(store.buffer, other.buffer)
            if not (rows or other.buffer == store.buffer) or not scope.is_invariant(other.buffer):
                return None
            theirs = tests.subscript(other, scope)
            if theirs == place:
                continue
            if not is_flat or not scope.follows_counter(store.index):
                return None
            test = Distance(store, other, isinstance(other, Load) and k < number, rows)
            if theirs and theirs.stride == loop.step and scope.follows_counter(other.index):
                if not _keep_distance(found, test, theirs, place, loop.step):
                    return None
            elif not _may_cross(found, test, place, loop, scope, tests):
                return None
    return found


def _has_its_own_column(store: Store, scope: LoopScope, tests: Dependences) -> bool:
    """Rows of its own would do too, but lanes would scatter, and there may be few of them."""
    same = tests.accesses(scope.body.body, tests.aliases.space(store.buffer))
    is_contiguous = tests.facts.modular(store.index).terms.get(scope.counter) == scope.step
    return is_contiguous and tests.are_owned(same, scope, [scope.counter])


def _keep_distance(
    found: LockStep, test: Distance, theirs: Subscript, place: Subscript, step: int
) -> bool:
    gap, found.is_ordered = theirs.start.minus(place.start), True
    ahead = I32.convert(gap.constant) * step
    if not gap.terms and (abs(ahead) >= MAX_LANES or (test.is_first and ahead > 0)):
        return True
    found.tests.append(test)
    return bool(gap.terms or test.rows)


def _may_cross(
    found: LockStep,
    test: Distance,
    place: Subscript,
    loop: For,
    scope: LoopScope,
    tests: Dependences,
) -> bool:
    load = test.other
    if (
        not isinstance(load, Load)
        or load.index.type is not I32
        or not scope.is_invariant(load.index)
    ):
        return False
    if place.start.terms == {loop.counter: 1} and tests.sweeps_past(
        loop, place.start.constant, load.index
    ):
        return True
    if found.crossing:
        known, store = found.crossing
        return known.index == load.index and store.index == test.store.index
    found.crossing = load, test.store
    return loop.step == 1
