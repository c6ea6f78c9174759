"""The pipeline cuts are optimal: no placement found by brute force does better."""

import random
from itertools import product

import pytest

from streamlang.plan.cuts import bottleneck_cut
from streamlang.plan.workload import Unit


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
