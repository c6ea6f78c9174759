"""Every plan gives the interpreter's output, and the interpreter gives plain Python's."""

import random

import numpy as np
import pytest
from harness import plain, seeds
from machines import machine_for
from random_graphs import random_graph

import streamlang as sl
from streamlang.plan.strategies import STRATEGIES


def in_chunks(values, rng):
    cuts = sorted(rng.choices(range(len(values) + 1), k=rng.choice([0, 1, 12])))
    return iter(np.split(values, cuts))


@pytest.mark.parametrize("seed", seeds(24, heavy=[2]))
def test_every_strategy_on_one_to_five_nodes(seed):
    program, arguments, expected = random_graph(seed)
    assert plain(sl.compile(program, "interp")(*arguments)) == expected
    rng = random.Random(seed)
    for number, strategy in enumerate(STRATEGIES):
        exe = sl.compile(program, nodes=1 + (seed + number) % 5, strategy=strategy)
        assert plain(exe(*arguments)) == expected, exe.plan
        xs, ys, table = arguments
        chunks = list(exe.stream(in_chunks(xs, rng), in_chunks(ys, rng), table))
        streamed = [
            [x for chunk in chunks for x in chunk[k].tolist()] for k in range(len(expected))
        ]
        assert streamed == expected, exe.plan


@pytest.mark.parametrize("seed", seeds(12, first=50))
def test_every_strategy_on_a_simulated_machine(seed):
    program, (xs, ys, table), expected = random_graph(seed)
    for number, strategy in enumerate(STRATEGIES):
        exe = sl.compile(program, machine_for(seed), 1 + (seed + number) % 4, strategy)
        assert plain(exe(xs, ys, table)) == expected, exe.plan
    rng = random.Random(seed)
    chunks = list(exe.stream(in_chunks(xs, rng), in_chunks(ys, rng), table))
    assert [x for chunk in chunks for x in chunk[0].tolist()] == expected[0]
