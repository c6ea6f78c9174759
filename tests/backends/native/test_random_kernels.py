"""Native code against the interpreter, on seeded random kernels.

To try more seeds: STREAMLANG_SEEDS=1000:2000 pytest tests/backends/native/test_random_kernels.py
"""

import re

import numpy as np
import pytest
from harness import interpreted, native, outcome, seeds
from random_kernels import random_program
from sources import define
from streamlang.backends.common import mapping

import streamlang as sl
from streamlang.passes.target import Spread

LANE_COUNTS = [None, 1, 2, 4, 8, 16, 32, 64]


@pytest.mark.parametrize("seed", seeds(56))
def test_both_mappings_give_the_interpreters_output_or_fault(seed):
    source, arguments = random_program(seed)
    program = define(source).program
    expected = interpreted(program, arguments)
    assert native(program, arguments, Spread.RECORDS, LANE_COUNTS[seed % 8]) == expected, source
    assert native(program, arguments, Spread.LOOPS, LANE_COUNTS[seed % 5]) == expected, source


@pytest.mark.parametrize("seed", seeds(16, first=200))
def test_sharing_parallel_loops_among_nodes_changes_nothing(seed):
    source, (arrays, *rest) = random_program(seed)
    program = define(source).program
    arguments = [np.tile(max(arrays, key=len), 2)], rest[0][:1], *rest[1:]
    shared = sl.compile(program, nodes=3, strategy="multigrain")
    assert outcome(shared, *arguments) == interpreted(program, arguments), source


@pytest.mark.parametrize("seed", seeds(10, first=300))
def test_sliding_windows_are_read_in_place(seed):
    source, (arrays, xs, table, grid, k) = random_program(seed)
    head = re.sub(r"arrays: sl.Stream\[sl.Array\[(.*?)\]", r"arrays: sl.Stream[\1", source)
    windows = f"arrays.window({1 + seed % 5}).map(main, x=1, "
    program = define(re.sub(r"sl.\w+\(arrays, xs\).map\(main, ", windows, head)).program
    arguments = np.resize(np.concatenate([*arrays, table]), 270), xs, table, grid, k
    expected = outcome(sl.compile(program, "interp"), *arguments)
    assert outcome(sl.compile(program, nodes=1), *arguments) == expected, source


@pytest.mark.parametrize("seed", seeds(8, first=400))
def test_records_of_one_shape_share_their_lengths(seed, monkeypatch):
    monkeypatch.setattr(mapping, "suit_a_regular_build", lambda *_: True)
    source, (arrays, *rest) = random_program(seed)
    program = define(source.replace("sl.cross", "sl.zip")).program
    values, count = np.concatenate([*arrays, rest[1]]), len(rest[0])
    arguments = np.resize(values, (count, seed % 7)), *rest
    assert native(program, arguments, Spread.RECORDS) == interpreted(program, arguments), source
