"""Cuts a graph of work into pipeline stages with the smallest bottleneck."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from .workload import Unit

T = TypeVar("T")

# With more sets of finished units than this, only the units' own order is tried.
_MOST_STATES = 2000
_BISECTIONS = 30


class Piece(NamedTuple):
    unit: int
    stage: int
    share: float


class _Progress(NamedTuple):
    stage: int
    load: float
    pieces: tuple[Piece, ...]


def bottleneck_cut(units: Sequence[Unit], stages: int) -> tuple[Piece, ...]:
    """The best of all cuts in which data flows only to the same or a later stage."""
    steps = _steps(units) or _steps(
        [x._replace(needs=(1 << k) - 1) for k, x in enumerate(units)], math.inf
    )
    total = sum(unit.seconds for unit in units)
    low = max([total / stages, *(unit.seconds for unit in units if not unit.divisible)])
    return tightest(
        low, total, lambda limit: _pack(units, steps, limit), lambda cut: cut.stage < stages
    ).pieces


def tightest(low: float, high: float, cut: Callable[[float], T], fits: Callable[[T], bool]) -> T:
    """Bisects for the cut with the least limit on a stage's load. The cut at `high` must fit."""
    slack = 1 + 1e-9  # sums of the same loads round differently in different orders
    limit, best = low, cut(high * slack)
    for _ in range(_BISECTIONS):
        if fits(found := cut(limit * slack)):
            high, best = limit, found
        else:
            low = limit
        if high <= low * (1 + 1e-6):
            break
        limit = (low + high) / 2
    return best


def _steps(units: Sequence[Unit], most: float = _MOST_STATES) -> list[tuple[int, int]]:
    """Every (set of finished units, unit that may come next), smaller sets first."""
    states, seen, steps = [0], {0}, []
    for done in states:
        for k, unit in enumerate(units):
            if not done >> k & 1 and unit.needs & ~done == 0:
                steps.append((done, k))
                if done | 1 << k not in seen:
                    seen.add(done | 1 << k)
                    states.append(done | 1 << k)
        if len(states) > most:
            return []
    return steps


def _pack(units: Sequence[Unit], steps: Sequence[tuple[int, int]], limit: float) -> _Progress:
    """The fewest stages of at most `limit`. Of two ways to finish a set, the earlier end wins."""
    best = {0: _Progress(0, 0.0, ())}
    for done, k in steps:
        stage, load, pieces = best[done]
        left = seconds = units[k].seconds
        while load + left > limit:
            if units[k].divisible and limit - load > 1e-3 * limit:
                pieces += (Piece(k, stage, (limit - load) / seconds),)
                left -= limit - load
            stage, load = stage + 1, 0.0
        found = _Progress(stage, load + left, (*pieces, Piece(k, stage, left / seconds)))
        if done | 1 << k not in best or found[:2] < best[done | 1 << k][:2]:
            best[done | 1 << k] = found
    return best[(1 << len(units)) - 1]
