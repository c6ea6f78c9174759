"""Takes searches to their ends, in calls that are few and that keep every node busy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import median_low
from typing import Any

from ..kernels.round import REARRANGE, Search
from .problem import Problem

# A call has at most this many searches and rounds for each node. Their work, in cells times states
# squared, starts at a few seconds' worth, so that progress and checkpoints come soon, and doubles.
_SEARCHES_PER_CALL, _ROUNDS_PER_CALL, _FIRST_WORK, _MOST_WORK = 256, 4096, 1e8, 3e8
_RECORDS_PER_NODE, _MOST_NODES = 32, 64  # of an executable's `records_at_once`
_USUAL_REPEATS = 3  # of a stage that repeats
_UNLIMITED = 2**31 - 1


def advancing(
    problem: Problem, program: Callable[..., Any], searches: list[Search]
) -> Iterator[None]:
    """Replaces `searches` by what they become, and yields after each call of `program`."""
    nodes = min(max(getattr(program, "records_at_once", 0) // _RECORDS_PER_NODE, 1), _MOST_NODES)
    patterns: Any = problem.patterns
    per_round, work = patterns.cells.size * patterns.states**2, _FIRST_WORK
    while due := [k for k, x in enumerate(searches) if x.stage < len(x.stages)]:
        left = {k: _rounds_left(searches[k]) for k in due[: _SEARCHES_PER_CALL * nodes]}
        budget = min(_ROUNDS_PER_CALL, work / per_round) * nodes
        rounds = dict(zip(left, _shares(list(left.values()), budget), strict=True))
        due = sorted(left, key=lambda k: -left[k])  # the short ones fill in at the end
        batch = [replace(searches[k], rounds=rounds[k]) for k in due]
        for k, search in zip(due, problem.advanced(program, batch), strict=True):
            searches[k] = search
        work = min(2 * work, _MOST_WORK)
        yield


def _shares(left: Sequence[int], budget: float) -> list[int]:
    """Each search goes the same fraction of its way, so that none is left to end alone."""
    if len(left) == 1:
        return [1]
    if sum(left) <= budget:
        return [_UNLIMITED] * len(left)
    calls = min(math.ceil(sum(left) / budget), median_low(left))
    return [math.ceil(rounds / calls) for rounds in left]


def _rounds_left(search: Search) -> int:
    return sum(
        _USUAL_REPEATS if stage.action == REARRANGE else 1
        for stage in search.stages[search.stage :]
    )
