"""Stream kernels give what their own source gives as Python, on every plan and in any chunks."""

import random

import pytest
from harness import outcome, plain, seeds
from machines import machine_for
from random_stream_kernels import random_case

import streamlang as sl
from streamlang.plan.strategies import STRATEGIES


def in_chunks(exe, rng):
    def call(records, keys, *fixed):
        def chunks(values):
            cuts = sorted(rng.choices(range(len(values) + 1), k=rng.choice([1, 12])))
            return [values[a:b] for a, b in zip([0, *cuts], [*cuts, len(values)], strict=True)]

        given = [chunk for (chunk,) in exe.stream(chunks(records), chunks(keys), *fixed)]
        is_stream = exe.plan._graph.outputs[0].is_stream
        return [[x for chunk in given for x in plain(chunk)] if is_stream else given[-1]]

    return call


def plans(seed):
    return {"nodes": 1}, {"nodes": 2 + seed % 2, "strategy": STRATEGIES[1 + seed % 6]}


@pytest.mark.parametrize("seed", seeds(32))
def test_against_python(seed):
    program, arguments, source, in_python = random_case(seed)
    expected, rng = [in_python()], random.Random(seed)
    for options in ({"backend": "interp"}, *plans(seed)):
        exe = sl.compile(program, **options)
        for run in (exe, exe, in_chunks(exe, rng)):
            assert plain(run(*arguments)) == expected, f"{source}\n{exe.plan}"


@pytest.mark.parametrize("seed", seeds(16, first=500))
def test_the_first_fault(seed):
    program, arguments, source, _ = random_case(seed, has_faults=True)
    expected, rng = outcome(sl.compile(program, "interp"), *arguments), random.Random(seed)
    for options in plans(seed):
        exe = sl.compile(program, **options)
        for run in (exe, in_chunks(exe, rng)):
            assert outcome(run, *arguments) == expected, f"{source}\n{exe.plan}"


@pytest.mark.parametrize("seed", seeds(8, first=900))
def test_simulated_machines(seed):
    program, arguments, source, _ = random_case(seed, has_faults=seed % 4 == 3)
    exe = sl.compile(program, machine_for(seed), 1 + seed % 3, "parallel")
    assert outcome(exe, *arguments) == outcome(sl.compile(program, "interp"), *arguments), source
