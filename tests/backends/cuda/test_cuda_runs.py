"""What differs on a card: sharing among threads, memory, faults, stopping, and the host's share."""

import re
import threading
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from harness import interpreted, outcome, plain, run_task, task_of
from mapping import program_of
from random_kernels import AWKWARD_FLOATS
from sources import define
from stand_in_card import StandIn
from streamlang.backends.cuda import cards, host, parts
from streamlang.backends.cuda.abi import WIDE_BLOCK
from streamlang.backends.cuda.runner import CardTask
from streamlang.backends.cuda.streams import Stream

import streamlang as sl
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Cancellation, Cancelled, Options

INVERSE = "def k(x: sl.i32) -> sl.i32:\n    return 1000 // x"
TABLE_OF = """
    def k(x: sl.i32) -> sl.i32:
        table = sl.scratch(sl.i32, x)
        for i in range(0, x, 1 + x // 50):
            table[i] = i
        return table[x // 2] + table[x // 3]
"""


def as_native(program, *args, **settings):
    found = outcome(sl.compile(program, "cuda", **settings), *args)
    assert found == outcome(sl.compile(program, nodes=1), *args)
    return found


@pytest.mark.parametrize("threads", [32, WIDE_BLOCK])
def test_threads_see_each_others_writes_and_reduce_in_the_fixed_tree(card, on_host, threads):
    program = program_of("""
        @sl.kernel(inline=False)
        def reverse(a: sl.Array[sl.f32], b: sl.Array[sl.f32]) -> None:
            for i in sl.parallel(len(a)):
                b[i] = a[len(a) - 1 - i]

        def k(a: sl.Array[sl.f32]) -> tuple[sl.f32, sl.i64, sl.Array[sl.f32], sl.Array[sl.f32]]:
            n = len(a)
            b, c = sl.scratch(sl.f32, n), sl.scratch(sl.f32, n + 1)
            reverse(a, b)
            for turn in range(3):
                for i in sl.parallel(n):
                    c[(i + 40) % n] = b[i] * a[i] + c[n]
                c[n] += c[turn % n]
                for i in sl.parallel(n):
                    b[i] = c[n - 1 - i]
            total, least, whole = sl.f32(0), sl.f32(1), sl.i64(0)
            for i in sl.parallel(n):
                total += b[i]
                least = min(least, a[i] * 0)  # the order decides between 0 and -0
            for i in sl.parallel(n):
                whole += sl.i64(b[i] * 1e9)
            middle, b[n // 2] = b[n // 2], 0
            for i in sl.parallel(n):
                c[i] = b[n - 1 - i] + middle
            for i in sl.parallel(n):
                b[i] = least
            return total, whole, b, c
    """)
    rng = np.random.default_rng(0)
    arguments = [[rng.normal(size=n).astype("f4") for n in (1, 33, 300, 600)]]
    runner = CardTask(task_of(program), Options(lanes=threads), spread=Spread.LOOPS)
    expected = interpreted(program, arguments)
    for _ in range(2):
        assert outcome(run_task, runner, program, arguments) == expected
    assert not on_host


def test_threads_wait_for_the_entries_that_they_exchange(card):
    @sl.kernel
    def step(total: sl.i32, x: sl.i32, entry: sl.i32) -> sl.i32:
        return total * 3 + (x ^ entry * entry)

    @sl.program
    def program(xs: sl.Stream[sl.i32], table: sl.Array[sl.i32]):
        return xs.fold(step, table, 0, exchange=True)

    for entries in (3, 70):
        as_native(program, range(120), range(entries))


@pytest.mark.parametrize("type", ["f32", "f64"])
def test_float_arithmetic_is_exact(card, type):
    program = define(f"""
        @sl.kernel
        def k(x: sl.{type}, y: sl.{type}) -> tuple[sl.{type}, sl.{type}, sl.{type}]:
            return x % y, x // y, x * y + math.sqrt(x) / y
        @sl.program
        def program(xs: sl.Stream[sl.{type}]):
            return sl.cross(xs, xs).map(k)
    """).program
    limits = np.finfo(f"f{int(type[1:]) // 8}")
    edges = [limits.max, limits.smallest_subnormal, 3 * limits.smallest_subnormal, 7.0, 1 / 3]
    values = np.array(AWKWARD_FLOATS + edges, limits.dtype)
    exe = sl.compile(program, "cuda")
    assert plain(exe(values)) == plain(sl.compile(program, "interp")(values))
    # An operation with no rounding mode is one that the driver may contract or approximate.
    operations = set(
        re.findall(r"\b(?:add|sub|mul|div|sqrt|fma|mad|rcp)\.\S*f\d\d", exe.emit("ptx"))
    )
    assert operations == {f"{op}.rn.{type}" for op in ("add", "sub", "mul", "div", "sqrt")}


@pytest.mark.parametrize("shift", ["<<", ">>"])
def test_a_long_shift_looks_at_all_of_its_count(card, shift):
    exe = sl.compile(program_of(f"def k(x: sl.u64) -> sl.u64:\n    return x {shift} x"), "cuda")
    assert exe([2**32 + 1]).tolist() == [0]
    # The stand-in does not run the PTX itself, whose shifts take a count of 32 bits.
    assert re.search(r"setp\.[lg]t\.u64\s.*, 6[34];", exe.emit("ptx"))
    assert "ld.global.b64" in exe.emit("ptx")


def test_outputs_keep_their_order_and_grow_as_needed(card, on_host):
    filter = program_of("def k(x: sl.i32) -> Iterator[sl.i32]:\n    if x % 3:\n        yield x")
    assert as_native(filter, range(5000))[:3] == [1, 2, 4]
    many = program_of("""
        def k(x: sl.i32) -> Iterator[sl.Array[sl.u8]]:
            for n in range(x):
                yield sl.scratch(sl.u8, n % 7)
    """)
    assert len(as_native(many, range(150))) == 149 * 75
    assert not on_host


def test_strided_arguments_are_packed(card):
    program = program_of("def k(a: sl.Array[sl.i32]) -> sl.Array[sl.i32]:\n    return a")
    rows = sl.Ragged(np.arange(90, dtype="i4")[::2], range(10))
    assert as_native(program, rows[::-2])[-1] == [0]


def test_a_fault_in_a_later_part_names_its_record(card, on_host, monkeypatch):
    monkeypatch.setattr(parts, "_MOST_BYTES", 4000)
    xs = np.ones(8000, "i4")
    xs[[6001, 7500]] = 0
    assert "record 6001: integer division by zero" in as_native(program_of(INVERSE), xs)
    assert on_host == [1000]


def test_a_kernel_that_never_ends_can_be_cancelled(card):
    program = program_of("""
        def k(x: sl.i32) -> sl.i32:
            while x:
                x = x * 3 | 1
            return x
    """)
    runner, cancellation = CardTask(task_of(program), Options()), Cancellation()
    assert runner([np.zeros(3, "i4")], [], cancellation).tolist() == [0, 0, 0]
    threading.Timer(0.05, cancellation.cancel).start()
    with pytest.raises(Cancelled):
        runner([np.ones(100, "i4")], [], cancellation)
    assert runner([np.zeros(1, "i4")], [], Cancellation()).tolist() == [0]


def test_stopping_a_kernel_allocates_nothing_that_would_wait_for_it(stand_in, monkeypatch):
    def allocate(*arguments):
        assert not stand_in.launches
        return StandIn.cuMemHostAlloc(stand_in, *arguments)

    runner = CardTask(task_of(program_of(INVERSE)), Options())
    (cancellation := Cancellation()).cancel()
    monkeypatch.setattr(stand_in, "cuMemHostAlloc", allocate)
    monkeypatch.setattr(Stream, "is_busy", mock.Mock(side_effect=[True, True, False]))
    with pytest.raises(Cancelled):
        runner([np.ones(100, "i4")], [], cancellation)
    assert stand_in.uploads[-1].size == 8
    stand_in.finish()


@pytest.mark.parametrize("refusals", [1, 2, 99])
def test_a_launch_that_the_driver_refuses_is_not_taken_for_done(stand_in, refusals):
    stand_in.refusals = refusals
    as_native(program_of(INVERSE), range(1, 9))


def test_a_table_goes_with_the_batch_if_there_is_no_room_to_keep_it(stand_in, on_host):
    stand_in.memory = 1 << 20
    program = program_of("def k(x: sl.i32, a: sl.Array[sl.i32]) -> sl.i32:\n    return a[x]")
    as_native(program, np.zeros(40_000, "i4"), [7])
    stand_in.memory = cards.cards()[0].streams[0].size + 1000  # as if another process took the rest
    as_native(program, range(50), np.arange(5000))
    assert not on_host


def test_one_part_is_started_before_the_last_is_fetched(stand_in, monkeypatch):
    monkeypatch.setattr(parts, "_MOST_BYTES", 4000)
    as_native(program_of(INVERSE), range(1, 4001))
    (one, first), (two, second), (three, fetched) = stand_in.events[:3]
    assert (one, two, three) == ("launch", "launch", "wait") and second is not first is fetched
    assert len(stand_in.launches) == 4


def test_batches_are_cut_to_fit_the_free_memory(stand_in, on_host):
    stand_in.memory = 100_000
    as_native(program_of(INVERSE), range(1, 30_000))
    assert len(stand_in.launches) == 8 and not on_host


def test_scratch_goes_in_shared_memory_once_it_is_known_to_fit(stand_in):
    exe = sl.compile(program_of(TABLE_OF), "cuda")
    found = [exe([size] * 40)[0] for size in (12, 12, 12_000, 12_000)]
    assert found == [10, 10, 0, 0]
    shared = [launch.shared for launch in stand_in.launches]
    assert shared[:2] == [0, 15 * 4 * 32] and shared[-1] == 0  # with a quarter to spare


@pytest.mark.parametrize(("size", "left"), [(5000, []), (100_000, []), (1_000_000, [70])])
def test_large_scratch_takes_fewer_blocks_then_a_block_each_then_the_host(
    stand_in, on_host, size, left
):
    stand_in.memory = 2 << 20
    as_native(program_of(TABLE_OF), [size] + [9] * 69)
    assert on_host == left and (left or stand_in.launches[-1].blocks < 3)


def test_a_table_that_is_larger_than_the_card_stays_on_the_host(stand_in, on_host):
    stand_in.memory = 100_000
    program = program_of("def k(x: sl.i32, a: sl.Array[sl.i32]) -> sl.i32:\n    return a[x]")
    as_native(program, range(500), np.arange(50_000))
    assert on_host == [500]


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_balanced_gives_the_host_the_share_that_is_set(card, on_host, share):
    settings = {"nodes": 1, "strategy": "balanced", "machine": {"host_share": share}}
    as_native(program_of(INVERSE), range(1, 4001), **settings)
    assert sum(on_host) == 4000 * share


def test_balanced_learns_the_share_and_uses_every_card(stand_in, on_host, monkeypatch):
    # On a clock of the test's own, a batch takes the host one second and a card twenty.
    clock, finish = threading.local(), CardTask._finish

    def tick(seconds=1):
        clock.now = getattr(clock, "now", 0) + seconds
        return clock.now

    monkeypatch.setattr(host, "time", SimpleNamespace(perf_counter=tick))
    monkeypatch.setattr(CardTask, "_finish", lambda *args: tick(19) and finish(*args))
    stand_in.cards = 2
    exe = sl.compile(program_of(TABLE_OF), "cuda", strategy="balanced")
    with mock.patch.object(host, "available_cores", lambda: 3):
        for _ in range(4):
            assert exe([12] * 21_000).tolist() == [10] * 21_000
    # At first it takes a card for 20 cores.
    assert on_host[0] == 1000 and on_host[-1] > 2000
    assert {launch.card for launch in stand_in.launches} == {0, 1}


def test_the_hosts_threads_report_the_first_fault(monkeypatch):
    monkeypatch.setattr(host, "available_cores", lambda: 4)
    program, xs = program_of(INVERSE), np.ones(1000, "i4")
    xs[[700, 900]] = 0
    runner = host.HostTask(task_of(program), Options())
    assert outcome(run_task, runner, program, [xs]) == interpreted(program, [xs])


def test_arrays_that_outgrow_shared_memory_stop_one_launch_between_them(stand_in):
    program = program_of("""
        def k(x: sl.i32) -> sl.i32:
            for turn in range(1, 3):
                a = sl.scratch(sl.i32, x)
                a[x // 2] = turn
                b = sl.scratch(sl.i32, x + a[x // 3])
                x += b[x // 5] + a[x // 7]
            return x
    """)
    exe = sl.compile(program, "cuda")
    assert [exe([size] * 40)[0] for size in (8, 8, 16)] == [8, 8, 16]
    assert [launch.shared > 0 for launch in stand_in.launches] == [False, True, True, False]


def test_a_few_short_records_with_parallel_loops_get_a_warp_each(stand_in):
    program = program_of("""
        def k(a: sl.Array[sl.i32]) -> sl.i32:
            total = 0
            for i in sl.parallel(1000):
                total += a[i % len(a)]
            return total
    """)
    assert as_native(program, [[1, 2]] * 20) == [1500] * 20
    (launch,) = stand_in.launches
    assert launch.blocks * launch.threads > 4 * 32
