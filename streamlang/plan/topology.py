"""Renumbers a plan's nodes, so that the stages which send each other most are closest."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import combinations

_MOST_NODES, _MOST_PASSES = 64, 4


def arrangement(
    traffic: Mapping[tuple[int, int], float], nodes: int, distance: Callable[[int, int], float]
) -> list[int]:
    """Where each node should be. Pairs swap while that lessens the bytes times their distances."""
    where = list(range(nodes))
    if not 2 < nodes <= _MOST_NODES or all(distance(*x) <= distance(0, 1) for x in traffic):
        return where
    edges = defaultdict(list)
    for pair in traffic:
        for node in pair:
            edges[node].append(pair)

    def cost(*movers: int) -> float:
        pairs = dict.fromkeys(pair for node in movers for pair in edges[node])
        return sum(traffic[a, b] * distance(where[a], where[b]) for a, b in pairs)

    for _ in range(_MOST_PASSES):
        start = where.copy()
        for a, b in combinations(range(nodes), 2):
            before = cost(a, b)
            where[a], where[b] = where[b], where[a]
            if cost(a, b) >= before * (1 - 1e-9):
                where[a], where[b] = where[b], where[a]
        if where == start:
            break
    return where
