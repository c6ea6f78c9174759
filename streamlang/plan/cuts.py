"""Cuts a graph of work into pipeline stages with the smallest bottleneck."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

# With more sets of finished units than this, only the units' own order is tried.
_MOST_STATES = 2000
_BISECTIONS = 30


class Unit(NamedTuple):
    """Kernels that go together. Units are listed so that each comes after all that it needs."""

    seconds: float
    needs: int  # a bit for each earlier unit that it depends on
    divisible: bool = False  # a fold, which can be cut anywhere along its table
    stateless: bool = True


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
    high = total * (1 + 1e-9)
    limit, best = low * (1 + 1e-9), _pack(units, steps, high)
    for _ in range(_BISECTIONS):
        if (found := _pack(units, steps, limit)).stage < stages:
            high, best = limit, found
        else:
            low = limit
        if high <= low * (1 + 1e-6):
            break
        limit = (low + high) / 2
    return best.pieces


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


def replicated_cut(units: Sequence[Unit], nodes: int) -> list[tuple[range, int]]:
    """Runs of consecutive units, and how many nodes each gets. Only stateless runs get several."""
    ends = [0, *accumulate(unit.seconds for unit in units)]
    # By (units placed, nodes used): the bottleneck, the number of stages, and the stages.
    best: dict[tuple[int, int], tuple[float, int, list[tuple[range, int]]]] = {(0, 0): (0, 0, [])}
    for stop in range(1, len(units) + 1):
        for (start, used), (worst, count, runs) in list(best.items()):
            free = nodes - used
            if not all(unit.stateless for unit in units[start:stop]):
                free = min(free, 1)
            for copies in range(1, free + 1):
                load = float(f"{(ends[stop] - ends[start]) / copies:.9g}")  # so that ties are ties
                found = max(worst, load), count + 1, [*runs, (range(start, stop), copies)]
                if (stop, used + copies) not in best or found[:2] < best[stop, used + copies][:2]:
                    best[stop, used + copies] = found
    return min((x for (done, _), x in best.items() if done == len(units)), key=lambda x: x[:2])[2]
