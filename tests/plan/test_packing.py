"""StreamIt's strategy, and the numbering of nodes, on bare figures."""

import random
from itertools import pairwise, permutations

import pytest

from streamlang.plan.packing import coarsened, pack, water_level
from streamlang.plan.topology import arrangement
from streamlang.plan.workload import Unit


def chain(*seconds):
    """A negative figure is that of a unit with state."""
    units = [Unit(abs(x), 0, stateless=x > 0) for x in seconds]
    return units, dict.fromkeys(pairwise(range(len(units))), 1.0)


def loads(units, places, nodes):
    own = list(zip(units, places, strict=True))
    return [sum(x.seconds / len(at) for x, at in own if node in at) for node in range(nodes)]


def test_state_is_packed_out_of_order_where_forward_cuts_are_uneven():
    units, flows = chain(-30, -30, -30, -30, -10, -10, -10, -10)
    assert loads(units, pack(units, flows, 4, False), 4) == [40] * 4


def test_neighbours_stay_together_where_that_packs_as_well():
    units, flows = chain(*[-10] * 6)
    assert pack(units, flows, 3, False) == [(0,), (0,), (1,), (1,), (2,), (2,)]


def test_stateless_neighbours_are_coarsened_but_not_across_state():
    units, flows = chain(1, 1, -1, 1, 1)
    assert coarsened(units, flows | {(1, 3): 1}) == [[0, 1], [3, 4]]


def test_parallel_branches_get_nodes_of_their_own_by_their_share_of_the_work():
    units = [Unit(30, 0), Unit(10, 0)]
    assert pack(units, {}, 8, False) == [(0, 1, 2, 3, 4, 5), (6, 7)]


def test_copies_stop_where_a_stateful_bottleneck_would_waste_them():
    units, flows = chain(20, -10)
    copies, _ = pack(units, flows, 16, False)
    assert 2 <= len(copies) <= 4


@pytest.mark.parametrize("shares", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_every_unit_has_nodes_and_state_has_one(seed, shares):
    rng = random.Random(seed)
    units, flows = chain(*(rng.choice([-1, 1]) * rng.randint(1, 50) for _ in range(1 + seed % 9)))
    nodes = rng.randint(1, 9)
    for unit, own in zip(units, pack(units, flows, nodes, shares), strict=True):
        assert own and set(own) <= set(range(nodes)) and (unit.stateless or len(own) == 1)


def test_work_fills_the_lowest_loads_first():
    assert [water_level([0, 2, 9], work) for work in (1, 4, 19)] == [1, 3, 10]


def test_stages_that_send_each_other_most_become_neighbours():
    traffic = {(0, 3): 100.0, (3, 1): 100.0, (1, 2): 1.0}

    def cost(where):
        return sum(size * abs(where[a] - where[b]) for (a, b), size in traffic.items())

    found = arrangement(traffic, 4, lambda a, b: abs(a - b))
    assert cost(found) == min(map(cost, permutations(range(4))))
    assert arrangement(traffic, 4, lambda a, b: 1) == [0, 1, 2, 3]
