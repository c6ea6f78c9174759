"""Regions give what the interpreter's plain operators give, faults too, however they are fed."""

import random

import numpy as np
import pytest
from harness import plain, seeds
from machines import machine_for
from random_regions import random_region

import streamlang as sl
from streamlang.plan.strategies import STRATEGIES


def outcome(run, *arguments):
    try:
        return plain(run(*arguments))
    except sl.KernelError as error:
        return error.record, str(error)


def in_chunks(exe, rng):
    """A call by way of `exe.stream`."""

    def call(*streams):
        cuts = (sorted(rng.choices(range(len(x) + 1), k=rng.choice([1, 9]))) for x in streams)
        chunks = list(exe.stream(*map(np.split, streams, cuts)))
        return tuple(
            [x for chunk in chunks for x in plain(chunk[k])] if op.is_stream else chunks[-1][k]
            for k, op in enumerate(exe.plan._graph.outputs)
        )

    return call


def plans(seed):
    yield {"nodes": 1}
    yield {"nodes": 2 + seed % 3, "strategy": "parallel"}
    yield {"nodes": 2 + seed % 2, "strategy": STRATEGIES[2 + seed % 6]}


@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize("seed", seeds(8, first=1))
def test_calls_and_streams(seed, has_state):
    program, arguments = random_region(seed, has_state=has_state)
    expected, rng = outcome(sl.compile(program, "interp"), *arguments), random.Random(seed)
    for options in plans(seed):
        exe = sl.compile(program, **options)
        for run in (exe, exe, exe, in_chunks(exe, rng)):
            assert outcome(run, *arguments) == expected, exe.plan


@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize("seed", seeds(8, first=1000))
def test_the_first_fault(seed, has_state):
    program, arguments = random_region(seed, has_faults=True, has_state=has_state)
    expected = outcome(sl.compile(program, "interp"), *arguments)
    for options in plans(seed):
        exe = sl.compile(program, **options)
        assert outcome(exe, *arguments) == expected, exe.plan


@pytest.mark.slow
@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize("seed", seeds(4, first=2000))
def test_simulated_machines(seed, has_state):
    program, arguments = random_region(seed, seed % 3 == 2, has_state)
    exe = sl.compile(program, machine_for(seed), 1 + seed % 2, "parallel")
    assert outcome(exe, *arguments) == outcome(sl.compile(program, "interp"), *arguments), exe.plan
