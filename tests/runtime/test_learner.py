"""`auto` on a real machine goes by what runs take. Here it is told the times."""

from collections import Counter

import numpy as np
import pytest
from small_kernels import Ints, churn

import streamlang as sl
from streamlang.runtime.scheduling.learner import Learner


@sl.program
def churned(xs: Ints) -> Ints:
    return xs.map(churn, rounds=400)


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("streamlang.backends.native.backend.available_cores", lambda: 2)


def settled(monkeypatch, seconds_on, records=50_000, cold=0):
    """An executable after many calls, each said to take a time that depends on its nodes.

    The first two of each plan are said to take `cold` seconds more.
    """
    watching, calls = Learner.watching, Counter()

    class Told:
        def __init__(self, learner, loaded, columns):
            self.inner = watching(learner, loaded, columns)
            plan = loaded.plan
            calls[plan._placement] += bool(learner._choice)
            self.seconds = seconds_on[len(plan._used)] + cold * (calls[plan._placement] <= 2)

        def __enter__(self):
            (note := self.inner.__enter__())(self.seconds)
            return note

        def __exit__(self, *details):
            return self.inner.__exit__(*details)

    monkeypatch.setattr(Learner, "watching", lambda *given: Told(*given))
    exe, xs = sl.compile(churned, nodes=2), np.arange(records)
    expected = sl.compile(churned, nodes=1)(xs)
    for _ in range(20):
        assert np.array_equal(exe(xs), expected)
    return exe, xs


@pytest.mark.parametrize(("seconds_on", "used"), [({1: 9, 2: 5}, 2), ({1: 9, 2: 20}, 1)])
def test_it_keeps_the_plan_whose_runs_were_quickest(monkeypatch, seconds_on, used):
    exe, xs = settled(monkeypatch, seconds_on)
    report = exe.run(xs).report
    assert len(exe.plan._used) == used
    assert report["predicted_seconds"] == pytest.approx(seconds_on[used])


def test_a_brief_call_is_not_judged_by_its_cold_runs(monkeypatch):
    exe, _ = settled(monkeypatch, {1: 2e-5, 2: 1e-4}, records=64, cold=1e-3)
    assert len(exe.plan._used) == 1 and exe.plan.predicted_seconds == pytest.approx(2e-5)


def test_a_prediction_follows_the_length_of_the_input(monkeypatch):
    exe, xs = settled(monkeypatch, {1: 9, 2: 5})
    assert exe.run(xs[:40_000]).report["predicted_seconds"] == pytest.approx(4)
