"""Batches fit the records that arrive, whatever the plan expected."""

import time
from collections import Counter
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
import pytest
from small_kernels import Ints, add_entry, churn, double, is_multiple

import streamlang as sl
from streamlang.runtime import crowding
from streamlang.runtime.actors.stages import MapActor
from streamlang.runtime.crowding import SHARING, TimedCrowd


def batches(result, stage):
    return [span for span in result.report["timeline"] if span["stage"].startswith(stage)]


@sl.kernel
def count_to(n: sl.i64) -> Iterator[sl.i64]:
    for k in range(sl.i32(n)):
        yield k + 1


@sl.program
def sifted(xs: Ints) -> Ints:
    return xs.filter(is_multiple, of=1000).map(churn, rounds=5)


@pytest.mark.parametrize("strategy", ["parallel", "dynamic", "pipelined"])
def test_far_more_records_than_were_planned_for_are_not_cut_into_crumbs(strategy):
    @sl.program
    def expanded(xs: Ints) -> Ints:
        return xs.map(count_to).map(double)

    result = sl.compile(expanded, nodes=2, strategy=strategy).run([1500, 1500])
    assert len(result.outputs) == 3000 and len(batches(result, "double")) < 200
    exe = sl.compile(sifted, nodes=2, strategy=strategy)
    exe(np.ones(3000, np.int64))
    assert len(batches(exe.run(np.zeros(3000, np.int64)), "churn")) < 200


def test_an_empty_first_chunk_does_not_make_every_record_a_batch(monkeypatch):
    cuts, cut = [], MapActor.cut
    monkeypatch.setattr(MapActor, "cut", lambda self: cuts.append(self) or cut(self))
    exe = sl.compile(sifted, nodes=2, strategy="parallel")
    assert sum(map(len, exe.stream([[], np.zeros(3000, np.int64)]))) == 3000
    assert len(cuts) < 200


def test_the_few_that_pass_a_filter_are_shared_on_a_first_run():
    @sl.program
    def heavy(xs: Ints) -> Ints:
        return xs.filter(is_multiple, of=1000).map(churn, rounds=100_000)

    xs = np.ones(100_000, np.int64)
    xs[:64] = 0
    result = sl.compile(heavy, nodes=2, strategy="parallel").run(xs)
    # How the second half is cut depends on whether the first is done by then.
    spans = batches(result, "churn")
    assert {x["node"] for x in spans} == {0, 1} and max(x["records"] for x in spans) == 32


@pytest.mark.parametrize("strategy", ["pipelined", "dynamic"])
def test_a_few_heavy_records_make_several_batches_of_whole_lanes(strategy):
    @sl.program
    def folded(xs: Ints, table: sl.Array[sl.i64]) -> Ints:
        return xs.fold(add_entry, table, 0)

    result = sl.compile(folded, nodes=2, strategy=strategy).run(np.arange(200), np.arange(1 << 20))
    sizes = Counter(span["records"] for span in batches(result, "add_entry"))
    assert sizes[32] >= 4


@sl.kernel
def spin(row: sl.Array[sl.i64]) -> sl.i64:
    total = sl.i64(0)
    for i in sl.parallel(2_000_000):
        total += (i * row[0]) >> 3
    return total


@sl.program
def spun(rows: sl.Stream[sl.Array[sl.i64]]) -> Ints:
    return rows.map(spin)


def sizes_of_a_first_run():
    """Its plan rests on the static estimate, so the machine's speed has no bearing on it."""
    result = sl.compile(spun, nodes=2, strategy="dynamic").run(np.ones((640, 1), np.int64))
    assert result.outputs.tolist() == [(np.arange(2_000_000) >> 3).sum()] * 640
    return Counter(span["records"] for span in batches(result, "spin"))


def test_batches_that_are_taken_on_demand_are_longest_in_the_middle():
    sizes = sizes_of_a_first_run()
    assert sizes.total() < 32 and sizes[10] >= 4 and max(sizes) == 40


def test_calls_that_overlap_cut_fewer_batches():
    with SHARING.joined():
        sizes = sizes_of_a_first_run()
    assert sizes.total() <= 8 and min(sizes) > 40


@pytest.mark.parametrize(("seconds", "most"), [(0.001, 8), (0.1, 18), (30, 316)])
def test_many_nodes_do_not_each_get_a_crumb_of_measured_work(seconds, most):
    @sl.kernel
    def first(row: sl.Array[sl.i64]) -> sl.i64:
        return row[0]

    @sl.program
    def firsts(rows: sl.Stream[sl.Array[sl.i64]]) -> Ints:
        return rows.map(first)

    exe = sl.compile(firsts, nodes=64, strategy="dynamic")
    (guessed,) = exe.plan._stages.values()
    assert guessed._replace(seconds=seconds).batches(guessed.records) >= 64
    for _ in range(3):
        exe.run(np.ones((100_000, 8), np.int64))
    (stage,) = (x._replace(seconds=seconds) for x in exe.plan._stages.values())
    assert min(most, 64) <= stage.batches(stage.records) <= most
    assert stage.shared_out(1) >= stage.records / (most + 1)


def test_overlapping_calls_share_the_clock(monkeypatch):
    crowd, now = TimedCrowd(), time.perf_counter()
    monkeypatch.setattr(crowding, "time", SimpleNamespace(perf_counter=lambda: now))
    started = crowd.clock()
    with crowd.joined():
        now += 1
        with crowd.joined():
            now += 4
    now += 8
    assert crowd.clock() - started == pytest.approx(1 + 2 + 8)
