"""Schedules of random graphs keep every rule, checked here without the scheduler's own tables."""

import random
from collections import Counter

import pytest
from harness import seeds
from streamlang.backends.sim.codegen.reservations import FREE, ISSUE, Usage
from streamlang.backends.sim.codegen.schedule import Edge, Graph, Resources, schedule

ADD, MULTIPLY = Usage("add", "adder", 2, 1), Usage("multiply", "multiplier", 4, 1)
DIVIDE, STALLING = Usage("divide", "divider", 9, 5), Usage("double", "multiplier", 7, 1, 3)
UNITS = {"adder": 2, "multiplier": 1, "divider": 1, ISSUE: 3}
RESOURCES = Resources(tuple(UNITS.items()), 1000)


def random_graph(seed):
    rng = random.Random(seed)
    usages = rng.choices([ADD, MULTIPLY, DIVIDE, STALLING, FREE], [8, 4, 1, 1, 2], k=seed % 40 + 2)
    edges = []
    for target in range(1, len(usages)):
        edges += [Edge(k, target, usages[k].latency) for k in rng.choices(range(target), k=2)]
    for _ in range(rng.randrange(4)):
        source, target = rng.choices(range(len(usages)), k=2)
        edges.append(Edge(source, target, usages[source].latency, rng.randint(1, 3)))
    return Graph(tuple(usages), tuple(edges), is_loop=seed % 4 > 0)


@pytest.mark.parametrize("seed", seeds(120))
def test_no_schedule_breaks_a_latency_or_a_unit_limit(seed):
    graph = random_graph(seed)
    plan = schedule(graph, RESOURCES)
    for source, target, latency, distance, _ in graph.edges:
        assert plan.times[target] + distance * plan.interval >= plan.times[source] + latency
    taken = Counter()
    for iteration in range(plan.stages + 2):
        for usage, time in zip(graph.usages, plan.times, strict=True):
            assert time + usage.latency <= plan.length
            start = time + iteration * plan.interval
            taken.update((usage.unit, start + k) for k in range(usage.interval))
            slots = UNITS[ISSUE] if usage.stall else bool(usage.unit)
            taken.update([(ISSUE, start + k) for k in range(1 + usage.stall)] * slots)
    assert all(count <= UNITS[unit] for (unit, _), count in taken.items())


def test_independent_work_is_limited_by_its_unit():
    plan = schedule(Graph((MULTIPLY,) * 3 + (ADD,), (), is_loop=True), RESOURCES)
    assert (plan.interval, plan.limit) == (3, "the multiplier unit")


def test_a_chain_round_the_loop_is_limited_by_its_latencies():
    graph = Graph((MULTIPLY, ADD, DIVIDE), (Edge(0, 1, 4), Edge(1, 0, 2, 1)), is_loop=True)
    plan = schedule(graph, RESOURCES)
    assert (plan.interval, plan.limit) == (6, "a recurrence")


def test_too_few_registers_slow_a_loop():
    edges = (*(Edge(k, k + 1, 2) for k in range(5)), *(Edge(k, 5, 2) for k in range(4)))
    graph = Graph((ADD,) * 6, edges, (1,) * 6, is_loop=True)
    ample, tight = (schedule(graph, RESOURCES._replace(registers=n)) for n in (100, 5))
    assert ample.interval == 3 < tight.interval
    assert tight.limit == "registers" and tight.registers <= 5
