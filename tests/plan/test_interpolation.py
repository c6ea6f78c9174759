"""A filter of a zero-stuffed stream keeps its bits, whether or not its zeros are left out."""

import random

import numpy as np
import pytest
from harness import plain, seeds
from machines import machine_for
from sources import define

import streamlang as sl

PLAIN = {
    "type": "f64",
    "factor": 3,
    "first": "x",
    "pad": "0",
    "start": "0",
    "term": "w[k] * taps[k]",
    "check": "pass",
    "taps": [1.5, -2, 3, -4, 5, -0.0, 7],
}
SOURCE = """
    from collections.abc import Iterator
    import numpy as np
    from math import inf, nan
    CAPTURED = np.array({taps}).astype(sl.{type}.dtype)

    @sl.kernel
    def stuff(x: sl.{type}) -> Iterator[sl.{type}]:
        yield {first}
        for _ in range({factor} - 1):
            yield {pad}

    @sl.kernel
    def fir(w: sl.Array[sl.{type}], taps: sl.Array[sl.{type}]) -> sl.{type}:
        s: sl.{type} = {start}
        for k in range(len(w)):
            {check}
            s += {term}
        return s

    @sl.program
    def program(xs: sl.Stream[sl.{type}]):
        return xs.map(stuff).window(len(CAPTURED)).map(fir, taps=CAPTURED)
"""


def outcome(run, xs):
    try:
        return plain(run(xs))
    except sl.KernelError as error:
        return str(error)


def is_rewritten(changes, backend="native", nodes=1, strategy="auto"):
    given = PLAIN | changes
    program = define(SOURCE.format_map(given)).program
    exe, meant = sl.compile(program, backend, nodes, strategy), sl.compile(program, "interp")
    pool = [0.0, -0.0, 0.0, 1.25, -3.0, 7.0] + [np.inf, np.nan] * (given["type"][0] == "f")
    xs = np.random.default_rng(0).choice(pool, 300).astype(getattr(sl, given["type"]).dtype)
    for some in xs, xs[:0], xs[:1], xs[:2], xs[:3], xs[:9], -np.zeros_like(xs[:9]):
        assert outcome(exe, some) == outcome(meant, some)
    chunks = np.split(xs, [1, 2, 50, 51])
    assert outcome(lambda x: np.concatenate([*exe.stream(x)]), chunks) == outcome(meant, xs)
    return "stuff+fir" in str(exe.plan)


@pytest.mark.parametrize(
    "changes", [{}, {"first": "x * 3"}, {"term": "CAPTURED[6 - k] * w[k]"}, {"type": "i32"}]
)
def test_the_zeros_are_left_out(changes):
    assert is_rewritten(changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"taps": [1, 2, 3, np.inf, 5, 6, 7]},
        {"taps": [1] * 130, "factor": 2},
        {"start": "-0.0"},
        {"start": "w[0]"},
        {"pad": "x"},
        {"pad": "1"},
        {"term": "w[k] * w[6 - k]"},
        {"term": "w[sl.i32(taps[0]) * k] * taps[k]"},
        {"check": "assert w[k] != 7"},
    ],
    ids=str,
)
def test_a_near_miss_is_left_alone(changes):
    assert not is_rewritten(changes)


def test_filters_share_their_phases_only_if_their_taps_are_alike_in_kind():
    module = define(SOURCE.format_map(PLAIN))

    @sl.program
    def bank(xs: sl.Stream[sl.f64]):
        windows = xs.map(module.stuff).window(7)
        tables = np.ones(7), np.full(7, np.inf), np.arange(7.0)
        return tuple(windows.map(module.fir, taps=x) for x in tables)

    exe, xs = sl.compile(bank, nodes=1), np.arange(1.0, 50)
    assert plain(exe(xs)) == plain(sl.compile(bank, "interp")(xs))
    first, last = (op.task for op in exe._default.graph.operators if op.name == "stuff+fir")
    assert first is last


@pytest.mark.parametrize("seed", seeds(24))
def test_any_factor_and_length_on_any_machine(seed):
    rng = random.Random(seed)
    changes = {
        "type": rng.choice(["f32", "f64", "i32"]),
        "factor": rng.randint(2, 8),
        "taps": [rng.randint(-9, 9) for _ in range(rng.randint(3, 33))],
    }
    where = machine_for(seed // 2) if seed % 2 else "native", rng.choice([1, 3])
    assert is_rewritten(changes, *where, rng.choice(["parallel", "pipelined"]))
