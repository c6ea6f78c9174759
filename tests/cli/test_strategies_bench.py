"""The programs and rows of `streamlang bench strategies`."""

import numpy as np
import pytest

import streamlang as sl
from streamlang.bench import strategies
from streamlang.bench.strategies import programs

CASES = {program.name: (program, records) for program, records in strategies.cases(256)}


@pytest.mark.parametrize("name", [pytest.param("vocoder", marks=pytest.mark.slow), "cipher"])
def test_its_own_programs_give_the_interpreters_answers(name):
    program, records = CASES[name]
    expected = sl.compile(program, "interp")(records)
    assert len(expected) and np.array_equal(sl.compile(program, nodes=1)(records), expected)


def test_there_is_a_row_for_each_strategy():
    rows = list(strategies.measure(programs.cipher, CASES["cipher"][1], "cell", 2))
    assert [row.name for row in rows] == [f"cipher: {x} on 2 cell" for x in strategies.STRATEGIES]
    assert all("simulated" in row.note and row.seconds < row.peer_seconds for row in rows)
