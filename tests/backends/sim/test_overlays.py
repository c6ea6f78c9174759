"""Code that outgrows its store."""

import re
from collections import Counter

import numpy as np
import pytest
from streamlang.backends.sim.timing.overlays import Piece, bundles_loaded

import streamlang as sl

HOT, WARM, COLD, UNUSED = Piece("hot", 60), Piece("warm", 30), Piece("cold", 20), Piece("unused", 5)


@pytest.mark.parametrize(
    ("store", "loaded"),
    [
        (110, 0),
        (100, 2 * 2 * 20),
        (80, 2 * 10 * 30),
        (50, 100 * 60 + 10 * 30 + 2 * 20),
    ],
)
def test_the_busiest_pieces_stay_where_that_pays(store, loaded):
    assert bundles_loaded(Counter({COLD: 2, UNUSED: 0, HOT: 100, WARM: 10}), store) == loaded


@sl.kernel
def scrambled(x: sl.u32, rounds: sl.i32) -> sl.u32:
    for _ in range(rounds):
        x = x * x + (x >> 3)
    for _ in range(rounds):
        x = x * 7 ^ (x >> 5)
    return x


@sl.program
def scramble(xs: sl.Stream[sl.u32], rounds: sl.i32):
    return xs.map(scrambled, rounds=rounds)


@pytest.mark.parametrize("backend", ["imagine", "ixp2850"])
def test_one_bundle_too_many_costs_little_and_a_smaller_store_more(backend):
    def run(**machine):
        exe = sl.compile(scramble, backend, 1, machine=machine)
        report = exe.run(np.arange(4096, dtype=np.uint32), 3).report
        return report["cycles"], int(re.search(r"(\d+) bundles of", exe.emit("schedule"))[1])

    fitting, size = run()
    barely, half = (run(code_store=store)[0] for store in (size - 1, size // 2))
    assert fitting < barely < 1.25 * fitting and half > 2 * fitting
