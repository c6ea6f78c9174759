"""The signal chains against their peers, and the small rows of the graphs benchmark."""

import importlib.util
import json
from functools import cache

import numpy as np
import pytest
from command_line import streamlang

import streamlang as sl
from streamlang.bench import graphs, signals
from streamlang.bench.signals import peers
from streamlang.bench.signals.programs import as_records

CASES = {case.program.name: case for case in signals.cases(6000)}
WAYS = list(peers.fm_radio(False)[0].ways)
HAS_SCIPY = importlib.util.find_spec("scipy") is not None


@cache
def compiled(name):
    return sl.compile(CASES[name].program, nodes=1)


@pytest.mark.parametrize("name", CASES)
def test_chunks_give_what_a_call_gives(name):
    samples = CASES[name].samples
    chunks = compiled(name).stream(map(as_records, signals.chunks_of(samples, 101)))
    assert np.array_equal(np.concatenate([*chunks]), compiled(name)(as_records(samples)))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_every_peer_agrees_whole_and_in_chunks(name, way):
    if way in peers.NEED_SCIPY and not HAS_SCIPY:
        pytest.skip("needs SciPy")
    _, peer, samples = CASES[name]
    ours = compiled(name)(as_records(samples))
    for merged in False, True:
        stages = [x._replace(ways={way: x.ways[way]}) if way in x.ways else x for x in peer(merged)]
        for size in len(samples), 101:
            chunks = peers.stream(stages, signals.chunks_of(samples, size))
            assert signals.agree(ours, np.concatenate([*chunks]))


def test_answers_may_differ_only_by_rounding_and_a_last_sample():
    xs = np.arange(1.0, 9.0)
    assert signals.agree(xs, xs[:-1] + 1e-6)
    assert not any(signals.agree(xs, other) for other in (xs + 1e-3, xs[:-2], xs * np.nan))


@pytest.mark.skipif(not HAS_SCIPY, reason="needs SciPy")
def test_the_command_gives_four_rows_a_program_unless_it_is_wrong(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    case = CASES["fm_radio"]
    monkeypatch.setattr(signals, "cases", lambda length: [case])
    assert streamlang("bench signals --json out.json").status == 0
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    titles = "whole", "whole, unmerged", "chunks", "chunks, unmerged"
    assert [row["name"] for row in rows] == [f"signals: fm_radio, {x}" for x in titles]
    assert rows[0]["ratio"] <= rows[1]["ratio"]
    case = case._replace(peer=peers.filter_bank)
    assert streamlang("bench signals").err.endswith("differs from SciPy's in fm_radio\n")


def test_small_calls_and_chunks_agree_with_numpy():
    assert [row.peer for row in graphs.small_calls()] == ["NumPy"] * 2
