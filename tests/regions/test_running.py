"""How regions are run: directly, on the pool, and on a simulated chip."""

import itertools
import threading
from collections.abc import Iterator

import numpy as np
import pytest
from small_kernels import EVERY_PLAN, Ints, add, churn, double, is_multiple, reject, total

import streamlang as sl
from streamlang.runtime import pool
from streamlang.runtime.scheduling import deployment
from streamlang.runtime.scheduling.scheduler import Scheduler


@sl.program
def smoothed(xs: Ints) -> Ints:
    return xs.window(3).map(total).map(churn, rounds=2)


@pytest.mark.parametrize("options", [{"nodes": 1}, {"nodes": 3, "strategy": "dynamic"}])
def test_a_call_of_one_region_needs_no_network(options, monkeypatch):
    xs = np.arange(100_000)
    expected = sl.compile(smoothed, nodes=2, strategy="pipelined")(xs)
    monkeypatch.setattr(deployment, "Network", None)
    exe = sl.compile(smoothed, **options)
    results = [exe(xs) for _ in range(4)]
    assert all(np.array_equal(x, expected) for x in results)
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(results, 2))


def test_the_threads_outlive_a_call():
    exe, xs = sl.compile(smoothed, nodes=3, strategy="parallel"), np.arange(100_000)
    pool.retire()
    exe(xs)
    threads = set(threading.enumerate())
    spans = exe.run(xs).report["timeline"]
    assert {span["node"] for span in spans} == {0, 1, 2}
    assert 1 <= sum(x.name == "streamlang-node" for x in threads & set(threading.enumerate())) <= 2


def test_a_batch_wakes_only_the_node_that_takes_it(monkeypatch):
    @sl.program
    def rows(xs: sl.Stream[sl.Array[sl.i64]]) -> Ints:
        return xs.map(total)

    asked, ask = [], Scheduler._next_work
    monkeypatch.setattr(Scheduler, "_next_work", lambda *args: asked.append(1) or ask(*args))
    result = sl.compile(rows, nodes=64, strategy="parallel").run(np.ones((1 << 18, 2), np.int64))
    assert len(asked) <= 3 * len(result.report["timeline"]) + 64


def test_a_small_input_is_not_shared_under_auto():
    exe = sl.compile(smoothed, nodes=2)
    assert {exe.run(np.arange(256)).report["chosen"] for _ in range(3)} == {"single"}


def test_a_record_may_yield_more_than_any_fifo_held():
    @sl.kernel
    def count_to(n: sl.i64) -> Iterator[sl.i64]:
        for k in range(sl.i32(n)):
            yield sl.i64(k)

    @sl.program
    def program(xs: Ints):
        counted = xs.map(count_to)
        return counted, counted.window(2).map(total).reduce(add, 0)

    counted, found = sl.compile(program, nodes=1)([3, 300_000, 0, 5])
    assert np.array_equal(counted, np.r_[0:3, 0:300_000, 0:5])
    assert found == (counted[1:] + counted[:-1]).sum()


def test_a_loop_through_a_join_is_one_call():
    @sl.program
    def running_sum(xs: Ints):
        back = sl.feedback(sl.i64, [0])
        sums = sl.join(xs, back).window(2, step=2).map(total)
        back.close(sums)
        return sums

    result = sl.compile(running_sum).run(np.arange(100_000))
    assert np.array_equal(result.outputs, np.arange(100_000).cumsum())
    assert len(result.report["timeline"]) == 1


@pytest.mark.parametrize("options", EVERY_PLAN)
def test_a_sibling_with_a_slower_clock_may_have_the_first_fault(options):
    @sl.program
    def program(xs: Ints):
        doubled = xs.map(double)
        return doubled.map(reject, bad=200), doubled.filter(is_multiple, of=200).map(
            reject, bad=8000
        )

    with pytest.raises(sl.KernelError, match="record 40:"):
        sl.compile(program, **options)(np.arange(6000))


def test_a_fault_late_in_a_stream_keeps_its_number():
    @sl.program
    def program(xs: Ints):
        return xs.window(2).map(total).map(reject, bad=20_001).scan(add, 0)

    chunks = sl.compile(program).stream(np.split(np.arange(12_000), 12))
    assert sum(map(len, itertools.islice(chunks, 10))) == 9999
    with pytest.raises(sl.KernelError, match="record 10000:"):
        next(chunks)


def bytes_through_dram(program, xs):
    report = sl.compile(program, "imagine", 1).run(xs).report
    return report["per_node"][0]["bytes_moved"]["dram"] / len(xs)


def test_on_imagine_the_edges_of_a_region_stay_in_the_stream_register_file():
    @sl.kernel
    def differs(x: sl.i32, c: sl.i32) -> bool:
        return x != c

    @sl.kernel
    def window_sum(window: sl.Array[sl.i32]) -> sl.i32:
        return sum(window)

    @sl.program
    def filters(xs: sl.Stream[sl.i32]):
        for k in range(4):
            xs = xs.filter(differs, c=-1 - k)
        return xs

    @sl.program
    def taps(xs: sl.Stream[sl.i32]):
        return xs.window(32).map(window_sum)

    xs = np.arange(200_000, dtype=np.int32)
    assert 8 <= bytes_through_dram(filters, xs) < 9.5 and 8 <= bytes_through_dram(taps, xs) < 8.5


def test_a_fifo_grows_for_turns_and_windows_far_longer_than_a_strip():
    @sl.kernel
    def first(window: sl.Array[sl.i64]) -> sl.i64:
        return window[0]

    @sl.program
    def program(xs: Ints):
        doubled = xs.map(double)
        return sl.zip(*doubled.split(5000, 5000)).map(add), doubled.window(100_000, 3).map(first)

    xs, exe = np.arange(300_000), sl.compile(program, nodes=1)
    for _ in range(3):
        sums, firsts = exe(xs)
        assert np.array_equal(sums, 2 * xs.reshape(-1, 2, 5000).sum(axis=1).ravel())
        assert np.array_equal(firsts, 2 * xs[:200_001:3])


def test_an_input_that_piles_up_meets_the_queue_limit():
    @sl.program
    def program(xs: Ints):
        return sl.zip(*xs.split(1 << 30, 1 << 30)).map(add)

    endless = itertools.repeat(np.arange(100))
    with pytest.raises(sl.Error, match=r"edge 'xs' -> .* grown past 1,048,576 bytes"):
        next(sl.compile(program, nodes=1, queue_limit=1 << 20).stream(endless))


def test_a_starved_loop_is_reported_though_its_input_is_endless():
    @sl.program
    def program(xs: Ints):
        back = sl.feedback(sl.i64, [0])
        sums = sl.zip(xs, back).map(add)
        back.close(sums.filter(is_multiple, of=2))
        return sums

    with pytest.raises(sl.Error, match="waiting for ever on edge 'feedback' -> 'zip'"):
        list(sl.compile(program, nodes=1).stream(itertools.repeat(np.arange(100))))


def test_unequal_streams_are_named_by_the_edges_into_the_zip():
    @sl.program
    def program(xs: Ints, ys: Ints):
        return sl.zip(xs.scan(add, 0), ys).map(add)

    with pytest.raises(
        sl.InputError, match=r"'add' -> 'zip' .* after 2 records, and 'ys' -> 'zip'"
    ):
        sl.compile(program, nodes=1)([1, 2], [1, 2, 3])


def test_a_loop_whose_count_comes_from_an_argument_always_hears_ctrl_c():
    @sl.program
    def program(xs: Ints, rounds: sl.i32):
        return xs.map(churn, rounds=rounds)

    exe = sl.compile(program, nodes=1)
    exe([1], 2)
    assert exe._latest.brief_records < 0


@pytest.mark.parametrize("type", [sl.f32, sl.f64])
@pytest.mark.parametrize("x", [-(2.0**31), -(2.0**31) - 0.5, -(2.0**31) - 1, 2.0**31, np.nan, -1.5])
def test_a_float_at_the_edge_of_i32_is_truncated_or_refused_in_order_too(type, x):
    @sl.kernel
    def step(total: sl.i64, value: type) -> sl.i64:
        return total + int(value)

    @sl.program
    def program(xs: sl.Stream[type]):
        return xs.scan(step, 0)

    def outcome(backend):
        try:
            return sl.compile(program, backend)([1.0, x]).tolist()
        except sl.KernelError as error:
            return str(error)

    assert outcome("native") == outcome("interp")


def test_a_piece_spoils_nothing_of_the_next():
    @sl.kernel
    def once(x: sl.i64) -> Iterator[sl.i64]:
        yield x + 1

    @sl.program
    def program(xs: Ints):
        ys = xs.map(once)
        return ys, ys.window(2).map(total)

    exe, xs = sl.compile(program, nodes=2, strategy="parallel"), np.arange(200_003)
    assert all(np.array_equal(exe(xs)[0], xs + 1) for _ in range(5))
    assert "compressstore" not in exe.emit("ir")
