"""The suite against Numba: its programs, and its machinery on a clock that the tests set."""

import itertools
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from command_line import streamlang

import streamlang as sl
from streamlang.bench import kernels
from streamlang.bench.suite import GROUPS
from streamlang.bench.suite.cases import Ints, offsets, ragged
from streamlang.bench.suite.peers import kernel, twin

MAKERS = [make for makers in GROUPS.values() for make in makers]


@pytest.fixture
def plain_numba(monkeypatch):
    """A Numba that compiles nothing, so that peers run as Python."""
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(njit=lambda function, **_: function))


def small_case(name, error=0):
    def make(rng):
        @kernel
        def square(x: sl.i32) -> sl.i32:
            return x * x

        @kernel
        def squares(row: Ints) -> sl.i32:
            total = sl.scratch(sl.i32, 1)
            for x in row:
                total[0] += square(x)
            return total[0]

        @sl.program
        def program(rows: sl.Stream[Ints]) -> sl.Stream[sl.i32]:
            return rows.map(squares)

        at, one = offsets(rng, 20, 0, 9), twin(squares)
        values = rng.integers(0, 100, at[-1], np.int32)

        def peer():
            return np.array([one(values[i:j]) + error for i, j in itertools.pairwise(at)])

        return program, (ragged(values, at),), peer

    make.__name__ = name
    return make


@pytest.fixture
def small_suite(plain_numba, monkeypatch, tmp_path):
    """Its four programs are 2, 8, 1/256 and 256 times as fast as their peers, in the best round."""
    monkeypatch.chdir(tmp_path)
    for group, names in {"dp": "ab", "numeric": "", "stream": "cd", "dense": ""}.items():
        monkeypatch.setitem(GROUPS, group, [small_case(name) for name in names])
    times = (x for peer in (2, 8, 2**-8, 256) for x in (3, 999, 1, 999, 3, peer, 3, 999, 3, 999))
    monkeypatch.setattr(kernels, "_seconds", lambda function: next(times))


def ratios(command):
    finished = streamlang(f"{command} --json out.json")
    assert finished.status == 0, finished.err
    document = json.loads(Path("out.json").read_text())
    assert document["version"] == 1 and len(document["rows"]) == len(finished.out.splitlines())
    return {row["name"]: round(row["ratio"], 6) for row in document["rows"]}, finished.out


def test_the_suite_has_four_groups_of_eight():
    assert [len(makers) for makers in GROUPS.values()] == [8] * 4
    assert len({make.__name__ for make in MAKERS} | set(GROUPS)) == 36


@pytest.mark.parametrize("make", MAKERS, ids=lambda make: make.__name__)
@pytest.mark.slow
def test_a_program_compiles_and_takes_its_arguments(make, plain_numba):
    program, arguments, _ = make(np.random.default_rng(0))
    result = sl.compile(program, nodes=1)(*arguments)
    assert np.isfinite(flat := kernels.flat(result)).all() and flat.any()


def test_each_program_is_printed_and_then_the_means_and_the_worst(small_suite):
    found, printed = ratios("bench kernels")
    assert list(found.items()) == [
        ("kernels: a", 2),
        ("kernels: b", 8),
        ("kernels: c", 0.003906),
        ("kernels: d", 256),
        ("kernels: dp, geometric mean", 4),
        ("kernels: stream, geometric mean", 1),
        ("kernels: geometric mean", 2),
        ("kernels: worst case", 0.003906),
    ]
    assert printed.endswith("0.0039x Numba  c\n")


def test_everyday_is_the_stream_group(small_suite):
    found, _ = ratios("bench everyday")
    assert list(found) == [f"everyday: {x}" for x in ("c", "d", "geometric mean", "worst case")]


def test_programs_and_groups_are_chosen_by_name(small_suite):
    found, _ = ratios("bench kernels stream a")
    assert list(found)[:4] == [f"kernels: {x}" for x in ("a", "c", "d", "dp, geometric mean")]
    assert "did you mean 'stream'?" in streamlang("bench kernels steam").complaint


def test_with_no_name_the_stream_group_runs_once(monkeypatch):
    asked = []
    module = sys.modules["streamlang.cli.bench"]
    monkeypatch.setattr(module, "_measure", lambda name, inputs: asked.append(name) or [])
    assert streamlang("bench").status == 0
    assert "kernels" in asked and "everyday" not in asked


def test_a_wrong_answer_fails_the_run_once_every_program_is_timed(small_suite):
    GROUPS["dp"][0] = small_case("a", error=1)
    finished = streamlang("bench kernels --json out.json")
    assert ["WRONG ANSWER" in x for x in finished.out.splitlines()] == [True, False, False, False]
    assert finished.status != 0 and finished.err.endswith("differ from Numba's in a\n")
    assert not Path("out.json").exists()


def test_only_floats_may_differ_and_only_slightly():
    pairs = np.array([(1.0, 2.0), (3.0, 4.0)], "f8,f8")
    assert kernels.agree(pairs, [[1.0, 2.0], [3.0, 4.0 + 1e-12]])
    assert kernels.agree(sl.Ragged(np.arange(3), [1, 2]), [0, 1, 2])
    assert not kernels.agree(pairs, [[1.0, 2.0], [3.0, 4.0 + 1e-6]])
    assert not kernels.agree([10**12], [10**12 + 1])
    assert not kernels.agree([1.0], [1.0, 1.0])


@pytest.mark.slow
def test_programs_agree_with_their_peers_under_numba():
    pytest.importorskip("numba")
    finished = streamlang("bench kernels needleman_wunsch black_scholes")
    assert finished.status == 0 and finished.out.count("compiled in") == 2
