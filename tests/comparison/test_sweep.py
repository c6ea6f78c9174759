from types import SimpleNamespace

import pytest

import streamlang as sl
from streamlang.comparison import sweep as module
from streamlang.comparison.sweep import configurations, sweep


def test_one_node_is_run_once_and_is_never_pinned():
    (group,) = configurations(["native"] * 2, [4, 1, 2, 2], ["single", "auto", "auto"], {"k": 1})
    assert [each[:4] for each in group] == [
        ("native", 1, "single", None),
        ("native", 2, "auto", {"k": 1}),
        ("native", 4, "auto", {"k": 1}),
    ]


@pytest.mark.parametrize(("cores", "counts"), [(1, {1, 2}), (4, {1, 2, 4}), (6, {1, 2, 4, 6})])
def test_node_counts_double_up_to_the_cores(cores, counts, monkeypatch):
    monkeypatch.setattr(module, "available_cores", lambda: cores)
    assert {each.nodes for each in configurations("native", None, None, None)[0]} == counts


@pytest.mark.parametrize(
    ("backends", "nodes", "strategies", "words"),
    [
        ("nativ", 2, None, "did you mean 'native'"),
        ("native", 1, "paralel", "did you mean 'parallel'"),
        ("native", [2, 0], None, "at least 1, not 0"),
        ("native", [1.5], None, "whole numbers"),
        ("native", "2", None, "whole numbers"),
        ([], 2, None, "backends must be one or more"),
    ],
)
def test_bad_choices_are_refused(backends, nodes, strategies, words):
    with pytest.raises(sl.InputError, match=words):
        configurations(backends, nodes, strategies, None)


@pytest.fixture
def run(make_report, monkeypatch):
    """Sweeps trials that take `seconds(nodes, turn)` on a clock of their own."""
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)

    def run(backend, seconds, output=lambda nodes, turn: 0, **changes):
        order, fractions = [], []

        def prepare(each):
            def trial():
                turn = order.count(each.nodes)
                order.append(each.nodes)
                clock.now += seconds(each.nodes, turn)
                report = make_report(*each[:3], seconds(each.nodes, turn), **changes)
                return output(each.nodes, turn), report

            return trial

        groups = configurations(backend, 2, "parallel", None)
        rows = sweep(groups, prepare, lambda a, b: f"{b} for {a}" * (a != b), fractions.append)
        assert fractions == sorted(fractions) and fractions[-1] <= 1
        return rows, order

    return run


def test_short_runs_take_turns_and_the_best_after_warming_up_counts(run):
    times = {0: 5.0, 1: 0.001, 5: 0.04}
    rows, order = run("native", lambda nodes, turn: times.get(turn, 0.05) / nodes**0.5)
    assert order == [1, 2] * 11
    assert [(x["timed_runs"], x["speedup"]) for x in rows] == [(9, 1), (9, pytest.approx(2**0.5))]
    assert (rows[0]["seconds"], rows[1]["efficiency"]) == (0.04, pytest.approx(0.5**0.5))


@pytest.mark.parametrize(("seconds", "runs", "timed"), [(0.6, 5, 3), (5, 3, 2), (60, 2, 1)])
def test_long_runs_are_repeated_less_but_the_first_never_counts(run, seconds, runs, timed):
    rows, order = run("native", lambda nodes, turn: seconds if turn else 0.001)
    assert (order.count(1), rows[0]["timed_runs"], rows[0]["seconds"]) == (runs, timed, seconds)


def test_the_interpreter_runs_once(run):
    assert run("interp", lambda nodes, turn: 0.01)[1] == [1, 2]


def test_a_simulation_runs_once(run):
    rows, order = run("native", lambda nodes, turn: 0.01, simulated=True, mean_busy_seconds=0.01)
    assert (order, rows[0]["timed_runs"], rows[1]["busy_speedup"]) == ([1, 2], 1, 1)


def test_a_disagreement_in_any_repeat_names_both_configurations(run):
    words = "parallel on 2 native nodes disagrees with single on 1 native node: 1 for 0"
    with pytest.raises(sl.Error, match=words):
        run("native", lambda nodes, turn: 0.01, lambda nodes, turn: int((nodes, turn) == (2, 6)))


def test_a_parameter_goes_to_the_backends_that_have_it():
    machine = {"vectorise": [False, True], "units.adder": 2, "clock_mhz": 500, "misspelt": 1}
    groups = configurations(["native", "cell", "imagine"], 1, "single", None, machine)
    common = {"clock_mhz": 500, "misspelt": 1}  # the second is for each to refuse
    assert [[each.machine for each in group] for group in groups] == [
        [None],
        [{"vectorise": False, **common}, {"vectorise": True, **common}],
        [{"units.adder": 2, **common}],
    ]
