"""The pipeline cuts are optimal: no placement found by brute force does better."""

import random
from itertools import product

import pytest

from streamlang.plan.cuts import Unit, bottleneck_cut, replicated_cut


def loads(units, pieces, stages):
    return [
        sum(units[p.unit].seconds * p.share for p in pieces if p.stage == k) for k in range(stages)
    ]


def flows_forward(units, stage_of):
    pairs = product(range(len(units)), repeat=2)
    return all(stage_of[j] <= stage_of[k] for j, k in pairs if units[k].needs >> j & 1)


@pytest.mark.parametrize("seed", range(30))
def test_the_cut_of_any_graph_has_the_smallest_bottleneck(seed):
    rng = random.Random(seed)
    count, stages = rng.randint(1, 6), rng.randint(1, 3)
    units = [
        Unit(rng.randint(1, 20), rng.getrandbits(k) & rng.getrandbits(k)) for k in range(count)
    ]
    pieces = bottleneck_cut(units, stages)
    assert flows_forward(units, {piece.unit: piece.stage for piece in pieces})
    best = min(
        max(
            sum(u.seconds for u, own in zip(units, places, strict=True) if own == k) for k in places
        )
        for places in product(range(stages), repeat=count)
        if flows_forward(units, places)
    )
    assert max(loads(units, pieces, stages)) == best


def test_a_fold_is_cut_where_it_evens_the_stages():
    units = [Unit(2, 0), Unit(9, 0b1, divisible=True), Unit(1, 0b11)]
    assert loads(units, bottleneck_cut(units, 3), 3) == pytest.approx([4, 4, 4])


def test_a_graph_too_wide_to_search_is_cut_in_its_own_order():
    units = [Unit(1, 0)] * 40
    assert loads(units, bottleneck_cut(units, 4), 4) == [10] * 4


def test_only_stateless_stages_are_copied():
    units = [Unit(1, 0, stateless=False), Unit(3, 1), Unit(1, 3, stateless=False)]
    assert replicated_cut(units, 5) == [(range(1), 1), (range(1, 2), 3), (range(2, 3), 1)]


def best_replicated(units, nodes):
    options = [0] if not units else []
    for stop, copies in product(range(1, len(units) + 1), range(1, nodes + 1)):
        if copies == 1 or all(unit.stateless for unit in units[:stop]):
            load = sum(unit.seconds for unit in units[:stop]) / copies
            options.append(max(load, best_replicated(units[stop:], nodes - copies)))
    return min(options, default=float("inf"))


@pytest.mark.parametrize("seed", range(30))
def test_the_replicated_cut_has_the_smallest_bottleneck(seed):
    rng = random.Random(seed)
    units = [Unit(rng.randint(1, 20), 0, stateless=rng.random() < 0.6) for _ in range(5)]
    nodes = rng.randint(1, 7)
    runs = replicated_cut(units, nodes)
    assert sum(copies for _, copies in runs) <= nodes
    worst = max(sum(units[k].seconds for k in run) / copies for run, copies in runs)
    assert worst == pytest.approx(best_replicated(units, nodes))


def test_many_kernels_are_cut_for_many_nodes():
    units = [Unit(1 if k % 2 else 9, 0, stateless=k % 2 == 0) for k in range(200)]
    assert [copies for _, copies in replicated_cut(units, 1000)] == [9, 1] * 100
