"""On simulated machines: what moving costs, and how near the predictions are."""

import numpy as np
import pytest

import streamlang as sl
from streamlang.runtime.scheduling.whereabouts import Whereabouts

Ints, Table = sl.Stream[sl.i32], sl.Array[sl.i32]
STRATEGIES = "single", "parallel", "dynamic", "pipelined", "hybrid", "auto"


def numbers(count):
    return np.random.default_rng(count).integers(0, 1 << 20, count, "i4")


@sl.kernel
def stir(x: sl.i32, rounds: sl.i32) -> sl.i32:
    for _ in range(rounds):
        x = (x ^ (x >> 5)) + 77
    return x


@sl.kernel
def carry(state: sl.i32, x: sl.i32, rounds: sl.i32) -> sl.i32:
    return stir(state + x, rounds)


@sl.kernel
def plus(a: sl.i32, b: sl.i32) -> sl.i32:
    return a + b


@sl.kernel
def widen(x: sl.i32) -> Table:
    row, x = sl.scratch(sl.i32, 128), stir(x, 120)
    for k in range(128):
        row[k] = x ^ k
    return row


@sl.kernel
def narrow(row: Table) -> sl.i32:
    total = 0
    for x in row:
        total += x
    return total


@sl.kernel
def look(best: sl.i32, x: sl.i32, entry: sl.i32) -> sl.i32:
    return max(best, x ^ entry)


@sl.program
def halves(xs: Ints) -> Ints:
    return sl.zip(*xs.map(stir, rounds=9).split(16384, 16384)).map(plus)


@sl.program
def stateful(xs: Ints) -> Ints:
    for rounds in 24, 24, 24, 24, 8, 8, 8, 8:
        xs = xs.scan(carry, 0, rounds=rounds)
    return xs


@sl.program
def sandwich(xs: Ints) -> Ints:
    return xs.map(stir, rounds=300).scan(carry, 0, rounds=3).map(stir, rounds=200)


@sl.program
def bulging(xs: Ints) -> Ints:
    return xs.map(widen).map(narrow).map(stir, rounds=150)


@sl.program
def searched(xs: Ints, table: Table) -> Ints:
    return xs.fold(look, table, 0)


@sl.program
def trivial(xs: Ints) -> Ints:
    return xs.map(stir, rounds=1)


def report(program, backend, nodes, strategy, *args, **options):
    return sl.compile(program, backend, nodes, strategy, **options).run(*args).report


def test_records_that_change_node_between_copies_are_charged():
    xs = numbers(32768)
    usual = report(halves, "imagine", 4, "parallel", xs)
    slow = report(halves, "imagine", 4, "parallel", xs, machine={"link_bytes_per_cycle": 0.01})
    assert usual["bytes_moved"] >= 65536 and 0 < usual["communication_seconds"] < usual["seconds"]
    assert slow["seconds"] > 10 * usual["seconds"]
    assert report(halves, "imagine", 1, "single", xs)["bytes_moved"] == 0


@pytest.mark.parametrize("machine", ["imagine", "native"])
def test_a_pipeline_moves_each_record_once_at_each_cut(machine):
    xs, pins = numbers(8192), {stir: 0, carry: 1}
    assert report(sandwich, machine, 2, "pipelined", xs, pin=pins)["bytes_moved"] == 2 * xs.nbytes


@pytest.mark.parametrize("strategy", ["pipelined", "hybrid"])
def test_a_fat_edge_is_not_cut(strategy):
    xs = numbers(4096)
    assert report(bulging, "imagine", 2, strategy, xs)["bytes_moved"] <= 2 * xs.nbytes


def test_auto_does_not_spread_what_costs_more_to_move():
    xs = numbers(65536)
    times = {x: report(trivial, "imagine", 16, x, xs)["seconds"] for x in ("single", "auto")}
    assert times["auto"] <= times["single"]


def test_packing_beats_forward_cuts_and_the_bound_shows_what_is_left():
    _, cut, packed = sl.compare(
        stateful, (numbers(8192),), "imagine", 4, ["pipelined", "hybrid"]
    ).rows
    assert cut["speedup"] < 2.8 and packed["speedup"] > 3.2
    assert 0.8 * packed["seconds"] < packed["bound_seconds"] <= packed["seconds"]


def test_the_bound_is_no_less_than_the_longest_kernel_with_state():
    alone, row = sl.compare(stateful, (numbers(2048),), "imagine", 16, "hybrid").rows
    assert alone["seconds"] / 8 < row["bound_seconds"] <= row["seconds"]


def test_batches_from_a_queue_fill_the_lanes():
    args = numbers(256), numbers(5000)
    dealt, queued = (report(searched, "cell", 8, x, *args) for x in ("parallel", "dynamic"))
    assert queued["seconds"] < 1.1 * dealt["seconds"]


@pytest.mark.parametrize(("machine", "nodes"), [("imagine", 8), ("cell", 6), ("e5620", 4)])
@pytest.mark.parametrize(
    ("program", "sizes"),
    [
        (sandwich, [8192]),
        pytest.param(stateful, [4096], marks=pytest.mark.slow),
        pytest.param(bulging, [4096], marks=pytest.mark.slow),
        pytest.param(searched, [512, 20_000], marks=pytest.mark.slow),
    ],
)
def test_first_predictions_are_near_and_auto_is_near_the_best(program, sizes, machine, nodes):
    runs = {x: report(program, machine, nodes, x, *map(numbers, sizes)) for x in STRATEGIES}
    for name, run in runs.items():
        assert 0.8 < run["predicted_seconds"] / run["seconds"] < 1.25, name
    assert runs["auto"]["seconds"] <= 1.1 * min(run["seconds"] for run in runs.values())


def test_a_copied_region_of_several_inputs_runs_no_empty_batches():
    @sl.program
    def summed(xs: Ints) -> Ints:
        branches = [xs.scan(carry, k, rounds=20) for k in range(3)]
        return sl.join(*branches).window(3, 3).map(narrow).map(stir, rounds=300)

    timeline = report(summed, "imagine", 6, "dynamic", numbers(4096))["timeline"]
    assert sum(not x["records"] for x in timeline if "narrow" in x["stage"]) <= 1


def test_a_simulated_run_repeats_exactly():
    exe, xs = sl.compile(sandwich, "cell", 4), numbers(4096)
    first, second, fresh = (
        exe.run(xs).report,
        exe.run(xs).report,
        report(sandwich, "cell", 4, "auto", xs),
    )
    assert first == second == fresh


def test_a_program_with_no_kernel_takes_no_time():
    @sl.program
    def later(xs: Ints) -> Ints:
        return xs.skip(3)

    assert report(later, "imagine", 4, "auto", numbers(9))["predicted_seconds"] == 0


def test_the_parcels_that_a_top_holds_do_not_grow_with_its_stream(monkeypatch):
    @sl.program
    def best(xs: Ints) -> Ints:
        return xs.map(stir, rounds=3).top(3)

    sizes, note = [], Whereabouts.note_routed

    def watched(self, actor):
        note(self, actor)
        sizes.extend(len(contents) for _, contents in self._held.values())

    monkeypatch.setattr(Whereabouts, "note_routed", watched)
    list(sl.compile(best, "imagine", 4, "parallel").stream([numbers(64)] * 200))
    assert len(sizes) >= 200 and max(sizes) <= 64
