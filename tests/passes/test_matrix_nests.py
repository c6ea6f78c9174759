"""Tiling, fission, and the jamming of sweeps and of ordered sums change no bit of an answer."""

from collections import Counter

import numpy as np
import pytest
from harness import by_recipe, interpreted, seeds
from mapping import program_of
from pass_traces import passes_that_fire
from random_matrix_nests import random_matrix_nest
from streamlang.backends.native.recipe import Recipe

import streamlang as sl
from streamlang.passes import pipeline
from streamlang.passes.loops.fission import split_off_recurrences
from streamlang.passes.loops.tiling import tile_for_cache
from streamlang.passes.manager import use
from streamlang.passes.target import Spread

KERNEL = """
    def k(x: sl.i32, a: sl.Matrix[sl.f64]) -> sl.Matrix[sl.f64]:
        n, o = len(a) - 1, a * x
        for i in range(1, n):
            {}
            for j in range(1, n):
                {}
        return o
"""
ARGUMENTS = [[1, 3], np.random.default_rng(0).random((9, 9))]


@pytest.fixture
def tiny_strips(monkeypatch, tmp_path):
    _, *others = pipeline._FOR_CACHES
    tiny = use(tile_for_cache, strip=3, most_lines=4, most_pages=5, shortest_row=2)
    monkeypatch.setattr(pipeline, "_FOR_CACHES", [tiny, *others])
    _, *others = pipeline._FOR_LOOPS_LEFT
    tiny = use(split_off_recurrences, strip=3, least_work=20, statements_per_gather=8)
    monkeypatch.setattr(pipeline, "_FOR_LOOPS_LEFT", [tiny, *others])
    monkeypatch.setenv("STREAMLANG_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize(
    ("early", "body", "is_tiled"),
    [
        ("pass", "o[j, i] = a[i, j]", True),
        ("pass", "o[i, j] = o[i, j - 1] + a[j, i]", True),
        ("pass", "o[i, j] = o[i - 1, j] + a[j, i]", True),
        ("y = a[i, 0]", "for q in range(n): o[i, q] += y * a[j, q]", True),
        ("pass", "o[i, j] = o[i - 1, j + 1] + a[j, i]", False),
        ("pass", "o[i, j] += o[j, i]", False),
        ("pass", "o[i >> 1, j >> 1] = a[j, i]", False),
        ("pass", "o[0, 0] = o[0, 0] / 2 + a[j, i]", False),
        ("pass", "o[i, j] = a[i, j] + 1", False),
        ("y = o[i, 1]", "o[i, j] = y + a[j, i]", False),
        ("y = a[i].sum()", "o[i, j] = y + a[j, i]", False),
        ("pass", "o[i, j] = a[j, i]\n                if a[i, j] > 0.9: break", False),
    ],
)
def test_which_nests_are_tiled(early, body, is_tiled, tiny_strips):
    fired = passes_that_fire(program_of(KERNEL.format(early, body)), ARGUMENTS, alone=True)
    assert ("tile_for_cache" in fired) == is_tiled


@pytest.mark.parametrize(
    ("name", "body", "fires"),
    [
        ("jam_sweeps", "o[0, j] += a[i, j]", True),
        ("jam_sweeps", "o[0, j] = o[0, j + 1] + a[i, j]", False),
        ("jam_sweeps", "o[i, j] += a[i, j]", False),
        ("unroll_and_jam", "o[i, 0] += a[i, j] * a[0, j]", True),
        ("unroll_and_jam", "o[i, 0] += a[i, j] * o[j, 0]", False),
    ],
)
def test_which_nests_are_jammed(name, body, fires):
    fired = passes_that_fire(program_of(KERNEL.format("pass", body)), ARGUMENTS, alone=True)
    assert (name in fired) == fires


@pytest.mark.parametrize(
    ("body", "is_split"),
    [
        ("o[0, 0] += np.exp(a[i, j])", True),
        ("if j != i: o[0, 0] += np.sin(a[i, j]) * a[i, j]", True),
        ("o[i, j] = z = np.exp(o[i, j]); y += z; o[i, j] = y", True),
        ("y = y / 2 + a[i, j]; o[0, 0] += np.exp(y) + y", True),
        ("if y < 3: y += a[i, j]\n                o[0, j] = np.exp(y); y /= 2", True),
        ("y += a[i, j]; o[i, j] = y", False),
        ("y = y / 2 + o[0, 0]; o[0, 0] = np.exp(-y)", False),
        ("y = np.exp(a[i, j] - y); o[i, j] = y", False),
        ("o[i, j] = np.exp(-o[i, j - 1])", False),
        ("o[i, j] = y; y += np.exp(-o[i, j])", False),
        ("if y < 3: y += np.exp(a[i, j]); o[i, j] = y", False),
        ("y += np.exp(a[i, j]); assert y < 99; o[i, j] = y", False),
    ],
)
def test_which_loops_are_split(body, is_split, tiny_strips):
    fired = passes_that_fire(program_of(KERNEL.format("y = 0.0", body)), ARGUMENTS, alone=True)
    assert ("split_off_recurrences" in fired) == is_split


@pytest.mark.parametrize(
    ("cell", "is_found"), [("o[j - 1, i]", True), ("o[j - 1, i - 1]", False), ("o[i, j]", False)]
)
def test_columns_that_keep_to_themselves_go_over_the_lanes(cell, is_found):
    source = KERNEL.replace("a * x", "sl.scratch(sl.f64, len(a), len(a))")
    program = program_of(source.format("pass", f"o[j, i] = {cell} / 2 + a[j, i]"))
    assert ("auto_parallelise" in passes_that_fire(program, ARGUMENTS, alone=True)) == is_found


@pytest.mark.parametrize("seed", seeds(10))
def test_random_nests_in_native_code(seed, tiny_strips):
    source, arguments = random_matrix_nest(seed, size=21)
    program = program_of(source)
    found = by_recipe(program, arguments, Recipe(Spread.LOOPS))
    assert found == interpreted(program, arguments), source


@pytest.mark.slow
def test_each_pass_fires_on_random_nests(tiny_strips):
    counts = Counter()
    for seed in range(72):
        source, arguments = random_matrix_nest(seed)
        counts.update(passes_that_fire(program_of(source), arguments, alone=True))
    least = {"tile_for_cache": 6, "jam_sweeps": 3, "unroll_and_jam": 2, "promote_elements": 1}
    least["split_off_recurrences"] = 6
    assert {name: min(counts[name], x) for name, x in least.items()} == least, counts


def add_transposed(to, a):
    for i in range(to.shape[0]):
        for j in range(to.shape[1]):
            to[i, j] += a[j, i]


@pytest.mark.parametrize("width", [40, 1793, 2048])
def test_a_direct_call_with_real_strips(width):
    a = np.random.default_rng(0).random((width, 128))
    to = np.ones((128, width))
    sl.jit(add_transposed)(to, a)
    assert np.array_equal(to, a.T + 1)


def test_an_argument_that_is_also_read_is_not_tiled():
    ours = np.random.default_rng(0).random((1024, 1024))
    expected = ours + ours.T
    expected += np.tril(ours, -1)  # below the diagonal, the other cell has been added to already
    sl.jit(add_transposed)(ours, ours)
    assert np.allclose(ours, expected)


def differences(to, a):
    for i in range(to.shape[0]):
        for j in range(to.shape[1]):
            before, total = a[0], 0.0
            for q in range(1, len(a)):
                total += abs(before[j] - a[q, j])
                before = a[q]
            to[i, j] = total * i


def test_a_nest_that_carries_a_row():
    a, ours, expected = np.arange(20.0).reshape(5, 4) ** 2, np.zeros((3, 4)), np.zeros((3, 4))
    sl.jit(differences)(ours, a), differences(expected, a)
    assert np.array_equal(ours, expected)


def transpose_positive(to, a):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            assert a[i, j] > 0
            to[j, i] = a[i, j]


def test_a_fault_comes_before_the_writes_of_later_rows():
    a, to = np.ones((50, 1000)), np.zeros((1000, 50))
    a[0, 900] = -1
    with pytest.raises(sl.KernelError):
        sl.jit(transpose_positive)(to, a)
    assert not to[:, 1:].any()
